// The kinds of device.
#pragma once

#include "conv/Runtime/Device.h"

namespace conv {

std::shared_ptr<Device> openCpuDevice(std::string_view target);

bool hasCudaDevice();
/// An empty `target` means the card's own.
std::shared_ptr<Device> openCudaDevice(std::string_view target, int ordinal);

} // namespace conv
