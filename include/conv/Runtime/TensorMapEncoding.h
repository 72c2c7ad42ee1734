// A tensor map in the terms of CUDA's driver, for our runtime and for hosts that launch without it.
#pragma once

#include "conv-c/Export.h"
#include "conv/Runtime/Executable.h"

namespace conv {

/// Drivers up to this version set a bit of an encoded map that makes TMA fault on a small tensor.
constexpr int kLastDriverThatMarksSmallMaps = 13010;
constexpr size_t kSmallMapWord = 1;
constexpr uint64_t kSmallMapBit = uint64_t{1} << 21;

ConvTensorMap encodingOf(const TensorMap &map, const SizeValues &valueOf);

} // namespace conv
