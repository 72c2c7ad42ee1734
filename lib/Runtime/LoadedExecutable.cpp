// One call of an executable: the checks on its buffers, and its launches.
#include "Numerics.h"
#include "conv/Problem/Log.h"

#include <array>

namespace conv {

LoadedExecutable::LoadedExecutable(Executable compiled, Device &device)
    : executable(std::move(compiled)), device(device) {
  for (const Tensor &tensor : executable.parameters)
    footprints.emplace_back(tensor);
  footprints.emplace_back(Tensor::packed(ElementType::I8, {executable.workspaceBytes}, {0}));
}

void LoadedExecutable::checkBuffers(std::span<void *const> parameters, void *workspace) const {
  auto nameOf = [&](size_t i) {
    return i < parameters.size() ? concat("buffer ", i) : "the workspace";
  };
  auto pointerOf = [&](size_t i) { return i < parameters.size() ? parameters[i] : workspace; };
  auto addressOf = [&](size_t i) { return reinterpret_cast<intptr_t>(pointerOf(i)); };
  auto isEmpty = [&](size_t i) { return footprints[i].isEmpty(); };
  auto checkApart = [&](size_t written) {
    for (size_t other = 0; other < footprints.size(); ++other)
      if (other != written &&
          footprints[written].overlaps(pointerOf(written), footprints[other], pointerOf(other)))
        refuse(nameOf(written), " is written, but overlaps ", nameOf(other));
  };

  for (size_t i = 0; i < footprints.size(); ++i) {
    if (!isEmpty(i) && !pointerOf(i))
      refuse(nameOf(i), " is null");
    if (!isEmpty(i) && addressOf(i) % footprints[i].alignment != 0)
      refuse(nameOf(i), " is at ", pointerOf(i), ", but was compiled for an alignment of ",
             footprints[i].alignment, " bytes");
  }
  std::ranges::for_each(executable.results, checkApart);
  checkApart(parameters.size());
}

void LoadedExecutable::launchAll(std::span<void *const> parameters, void *workspace,
                                 void *stream) const {
  Allocation scratch = executable.scratchBytes > 0 ? allocateScratch(stream) : nullptr;
  auto addressOf = [&](int64_t place) -> void * {
    int64_t pastScratch = place - std::ssize(parameters) - 1;
    if (pastScratch > 0)
      return static_cast<std::byte *>(workspace) + pastScratch * kWorkspaceUnit;
    return pastScratch == 0 ? scratch.get() : pastScratch == -1 ? workspace : parameters[place];
  };
  auto start = [&](size_t index, int64_t turn) {
    std::array<void *, kMostLaunchBuffers> buffers{};
    std::ranges::transform(executable.launches[index].buffers, buffers.begin(), addressOf);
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

void LoadedExecutable::run(std::span<void *const> parameters, void *workspace, void *stream) const {
  if (parameters.size() != executable.parameters.size())
    refuse("the executable takes ", executable.parameters.size(), " buffers, not ",
           parameters.size());
  checkBuffers(parameters, workspace);
  const Environment &environment = Environment::get();
  if (environment.logsCommands) {
    std::istringstream lines(executable.command);
    for (std::string line; std::getline(lines, line);)
      writeLog("command", "MIOpenDriver ", line);
  }
  auto scan = [&](std::string_view part, int64_t place) {
    device.synchronize(stream);
    checkNumerics(device, executable.parameters[place], parameters[place],
                  concat("buffer ", place, ", ", part, ","));
  };
  if (environment.numericsMask != 0)
    for (int64_t place = 0; place < executable.arguments; ++place)
      scan("an input", place);
  launchAll(parameters, workspace, stream);
  if (environment.numericsMask != 0)
    for (int64_t place : executable.results)
      scan("a result", place);
}

} // namespace conv
