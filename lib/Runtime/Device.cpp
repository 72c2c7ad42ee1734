#include "Backends.h"
#include "conv/Problem/Error.h"

namespace conv {

std::shared_ptr<Device> Device::open(std::string_view target, int ordinal) {
  if (target == "cuda" || (target.empty() && hasCudaDevice()))
    return openCudaDevice("", ordinal);
  if (target.empty())
    return openCpuDevice("cpu");
  switch (Target::parse(target).vendor) {
  case Vendor::Cpu:
    return openCpuDevice(target);
  case Vendor::Nvidia:
    return openCudaDevice(target, ordinal);
  case Vendor::Amd:
    break;
  }
  throw Error(Status::NotImplemented, "cannot run on ", target, ": there is no AMD back end");
}

} // namespace conv
