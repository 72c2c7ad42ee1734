#include "Backends.h"
#include "conv/Problem/Error.h"

namespace conv {

std::shared_ptr<Device> Device::open(std::string_view target, int ordinal) {
  if (target == "cuda" || (target.empty() && hasCudaDevice()))
    return openCudaDevice("", ordinal);
  if (target == "hip" || (target.empty() && hasHipDevice()))
    return openHipDevice("", ordinal);
  Vendor vendor = target.empty() ? Vendor::Cpu : Target::parse(target).vendor;
  if (vendor == Vendor::Cpu)
    return openCpuDevice(target.empty() ? "cpu" : target);
  return vendor == Vendor::Amd ? openHipDevice(target, ordinal) : openCudaDevice(target, ordinal);
}

} // namespace conv
