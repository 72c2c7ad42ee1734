#include "Backends.h"
#include "conv/Problem/Error.h"

#include <array>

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

static void checkPointer(const void *pointer, int64_t alignment, const auto &...name) {
  if (!pointer)
    refuse(name..., " is null");
  if (reinterpret_cast<uintptr_t>(pointer) % alignment != 0)
    refuse(name..., " is at ", pointer, ", but was compiled for an alignment of ", alignment,
           " bytes");
}

void LoadedExecutable::run(std::span<void *const> parameters, void *workspace, void *stream) const {
  if (parameters.size() != executable.parameters.size())
    refuse("the executable takes ", executable.parameters.size(), " buffers, not ",
           parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i)
    if (const Tensor &tensor = executable.parameters[i]; tensor.elements() > 0)
      checkPointer(parameters[i], tensor.alignment, "buffer ", i);
  for (int64_t result : executable.results)
    if (executable.parameters[result].elements() > 0 &&
        std::ranges::count(parameters, parameters[result]) > 1)
      refuse("buffer ", result, " is a result, but another buffer has the same address");
  if (executable.workspaceBytes > 0)
    checkPointer(workspace, kFullAlignment, "the workspace");

  Allocation scratch = executable.scratchBytes > 0 ? allocateScratch(stream) : nullptr;
  auto start = [&](size_t index, int64_t turn) {
    std::array<void *, kMostLaunchBuffers> buffers{};
    size_t count = 0;
    for (size_t place : executable.launches[index].buffers)
      buffers.at(count++) = place < parameters.size()    ? parameters[place]
                            : place == parameters.size() ? workspace
                                                         : scratch.get();
    launch(index, buffers.data(), turn, stream);
  };
  size_t first = 0;
  for (const Loop &loop : executable.loops) {
    for (int64_t turn = 0; turn < loop.turns; ++turn)
      for (int64_t index = 0; index < loop.launches; ++index)
        start(first + index, turn);
    first += loop.launches;
  }
}

} // namespace conv
