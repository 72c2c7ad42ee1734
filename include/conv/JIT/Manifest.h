// An executable as a host sees it that launches the kernels itself. Loops are written out, and the
// scratch is a part of the workspace.
#pragma once

#include "conv-c/Export.h"
#include "conv/Runtime/Executable.h"

#include <deque>

namespace conv {

class Manifest {
public:
  /// Refuses `sizes` unless the executable takes them. One with exact shapes takes none.
  explicit Manifest(const Executable &compiled, std::span<const int64_t> sizes = {});
  /// Its members point into each other.
  Manifest(const Manifest &) = delete;
  Manifest &operator=(const Manifest &) = delete;

  /// The format of docs/export.md.
  std::string json() const;
  /// What the JSON calls a binary: "kernels.ptx".
  std::string fileOf(size_t binary) const;

  const Executable executable;
  std::vector<ConvBufferInfo> buffers;
  std::vector<ConvBinary> binaries;
  std::vector<ConvLaunch> launches;
  /// Of each launch.
  std::vector<std::vector<ConvArgument>> arguments;

private:
  void addBuffer(const Tensor &tensor);
  int64_t binaryOf(const Launch &launch);
  ConvArgument addressOf(int64_t place, int64_t offset) const;
  std::vector<ConvArgument> generatedArguments(const Launch &launch, int64_t turn);
  std::vector<ConvArgument> prebuiltArguments(const Launch &launch) const;
  void addLaunch(const Launch &launch, int64_t turn);

  int64_t scratchOffset;
  Tensor workspace;
  std::deque<ConvTensorMap> maps;
};

} // namespace conv
