#include "Backends.h"
#include "conv/Problem/Log.h"

#include <mutex>

namespace conv {

static std::shared_ptr<Device> openDefaultDevice(int ordinal) {
  for (auto [isPresent, open] :
       {std::pair(&hasCudaDevice, &openCudaDevice), std::pair(&hasHipDevice, &openHipDevice)})
    try {
      if (isPresent())
        return open("", ordinal);
    } catch (const UnservedCard &error) {
      static std::once_flag once;
      std::call_once(once, [&] {
        logAt(LogLevel::Warning, "the default target leaves a GPU unused: ", error.what());
      });
    }
  return openCpuDevice("cpu");
}

std::shared_ptr<Device> Device::open(std::string_view target, int ordinal) {
  if (target.empty())
    return openDefaultDevice(ordinal);
  if (target == "cuda" || target == "hip")
    return (target == "cuda" ? openCudaDevice : openHipDevice)("", ordinal);
  Vendor vendor = Target::parse(target).vendor;
  if (vendor == Vendor::Cpu)
    return openCpuDevice(target);
  return vendor == Vendor::Amd ? openHipDevice(target, ordinal) : openCudaDevice(target, ordinal);
}

} // namespace conv
