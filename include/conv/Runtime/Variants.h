// The few executables that together run one function at any size, and the choice among them.
#pragma once

#include "conv/Runtime/Device.h"

namespace conv {

/// Any number of threads may share one. It must not outlive its device.
class Variants {
public:
  virtual ~Variants() = default;

  /// The same sizes always give the same code, whatever was run before. Refuses sizes out of range.
  virtual const LoadedExecutable &codeFor(std::span<const int64_t> sizes) const = 0;
  /// All of them, as one file holds them.
  virtual Executable whole() const = 0;
  /// Those that are loaded by now.
  virtual std::vector<const LoadedExecutable *> loaded() const = 0;
};

std::unique_ptr<Variants> loadVariants(Device &device, Executable whole);

} // namespace conv
