// Running MIOpen's own driver, to compare with it.
#pragma once

#include <optional>
#include <string>

namespace conv {

/// On the path, or where ROCm installs it.
std::optional<std::string> findMiopenDriver();

/// The time of its kernels for a driver line of one direction. Nothing if it refuses the line,
/// fails, or is not done within `seconds`.
std::optional<double> timeByMiopenDriver(const std::string &program, const std::string &line,
                                         double seconds);

} // namespace conv
