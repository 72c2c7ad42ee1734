// What has been measured for one problem on one device.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace conv {

enum class Outcome : uint8_t {
  Right,
  /// Not checked, since a right config of its solver is faster and needs no more workspace.
  Slower,
  Wrong,
  /// MIOpen's time for its own kernel. It stands for whichever config the cost model likes best.
  Hint,
};

struct Measurement {
  std::string solver, config;
  Outcome outcome = Outcome::Right;
  double timeUs = 0;
  int64_t workspaceBytes = 0;

  bool operator==(const Measurement &) const = default;
};

using Record = std::vector<Measurement>;

} // namespace conv
