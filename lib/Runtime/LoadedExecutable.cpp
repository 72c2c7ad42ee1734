// One call of an executable: the checks on its buffers, and its launches.
#include "Numerics.h"
#include "conv/Problem/Log.h"

#include <array>
#include <atomic>
#include <bit>

namespace conv {

/// A tensor whose extents are arguments is packed, but for the dimensions that it is broadcast
/// along. The thread keeps the list, so that a call allocates nothing.
static std::span<const Footprint> footprintsAt(const SizeValues &valueOf,
                                               const Executable &executable,
                                               const std::vector<Footprint> &typical) {
  thread_local std::vector<Footprint> footprints;
  footprints.resize(std::max(footprints.size(), typical.size()), typical.back());
  std::ranges::copy(typical, footprints.begin());
  auto footprint = footprints.begin();
  for (const Tensor &tensor : executable.parameters) {
    int64_t bytes = bytesOf(tensor.type);
    for (size_t dim = 0; dim < tensor.generalExtents.size(); ++dim) {
      int64_t extent = valueOf(tensor.generalExtents[dim]);
      bytes = saturatingMultiply(bytes,
                                 tensor.strides[dim] == 0 ? std::min<int64_t>(extent, 1) : extent);
    }
    if (tensor.isGeneral())
      footprint->cover(bytes);
    ++footprint;
  }
  footprint->cover(valueOf(executable.workspaceBytes));
  return {footprints.data(), typical.size()};
}

static std::atomic<uint64_t> loadedSoFar;

LoadedExecutable::LoadedExecutable(Executable compiled, Device &device)
    : executable(std::move(compiled)), device(device), number(++loadedSoFar) {
  for (const Tensor &tensor : executable.parameters)
    exactFootprints.emplace_back(tensor);
  exactFootprints.emplace_back(Tensor{ElementType::I8, {executable.workspaceBytes.typical()}, {1}});
}

void LoadedExecutable::checkBuffers(std::span<void *const> parameters, void *workspace,
                                    std::span<const Footprint> footprints) const {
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

void LoadedExecutable::launchAll(std::span<void *const> parameters, void *workspace, void *stream,
                                 const CallValues &values) const {
  SizeValues valueOf(values.sizes);
  std::span<const double> factors = values.factors.empty() ? executable.factors : values.factors;
  Allocation scratch = executable.scratchBytes > 0 ? allocateScratch(stream) : nullptr;
  std::byte *kept = nullptr;
  auto addressOf = [&](int64_t place) -> void * {
    if (std::byte *address = kept)
      for (const KeptPart &part : executable.kept) {
        if (part.place == place)
          return address;
        address += part.bytes;
      }
    int64_t pastScratch = place - std::ssize(parameters) - 1;
    if (pastScratch > 0)
      return static_cast<std::byte *>(workspace) + pastScratch * kWorkspaceUnit;
    return pastScratch == 0 ? scratch.get() : pastScratch == -1 ? workspace : parameters[place];
  };
  auto start = [&](size_t index, int64_t turn) {
    const Launch &next = executable.launches[index];
    std::array<void *, kMostLaunchBuffers + kMostLaunchArguments> words;
    void **word = std::ranges::transform(next.buffers, words.data(), addressOf).out;
    for (const KernelArgument &argument : next.arguments)
      *word++ = std::bit_cast<void *>(argument.wordFor(valueOf, factors));
    launch(index, words.data(), turn, stream, valueOf);
  };
  KeptFilter *keeper = executable.filterFingerprint != 0 ? &ownFilter : values.kept;
  if (keeper && !executable.kept.empty()) {
    auto prepare = [&](std::byte *memory) {
      kept = memory;
      for (const KeptPart &part : executable.kept)
        start(part.launch, 0);
    };
    int64_t bytes = 0;
    for (const KeptPart &part : executable.kept)
      bytes += part.bytes;
    kept = keeper->memoryFor(number, bytes, device, stream, std::ref(prepare));
  }
  auto isDone = [&](int64_t index) {
    return kept && std::ranges::count(executable.kept, index, &KeptPart::launch) > 0;
  };
  int64_t first = 0;
  for (const Loop &loop : executable.loops) {
    for (int64_t turn = 0; turn < loop.turns; ++turn)
      for (int64_t index = 0; index < loop.launches; ++index)
        if (!isDone(first + index))
          start(first + index, turn);
    first += loop.launches;
  }
}

void LoadedExecutable::run(std::span<void *const> parameters, void *workspace, void *stream,
                           const CallValues &values) const {
  if (parameters.size() != executable.parameters.size())
    refuse("the executable takes ", executable.parameters.size(), " buffers, not ",
           parameters.size());
  SizeValues valueOf(values.sizes);
  if (!values.areChecked)
    executable.checkSizes(values.sizes);
  if (!values.factors.empty())
    executable.checkFactors(values.factors);
  if (executable.hasSizes())
    checkBuffers(parameters, workspace, footprintsAt(valueOf, executable, exactFootprints));
  else
    checkBuffers(parameters, workspace, exactFootprints);
  const Environment &environment = Environment::get();
  if (environment.logsCommands) {
    std::istringstream lines(executable.commandFor(values));
    for (std::string line; std::getline(lines, line);)
      writeLog("command", "MIOpenDriver ", line);
  }
  auto scan = [&](std::string_view part, int64_t place) {
    device.synchronize(stream);
    checkNumerics(device, executable.parameters[place].at(valueOf), parameters[place],
                  concat("buffer ", place, ", ", part, ","));
  };
  if (environment.numericsMask != 0)
    for (int64_t place = 0; place < executable.arguments; ++place)
      scan("an input", place);
  launchAll(parameters, workspace, stream, values);
  if (environment.numericsMask != 0)
    for (int64_t place : executable.results)
      scan("a result", place);
}

} // namespace conv
