#include "conv/JIT/Manifest.h"

#include "conv/Problem/Error.h"
#include "conv/Problem/Target.h"
#include "conv/Runtime/TensorMapEncoding.h"

#include <cstring>

namespace conv {

static Executable exactAt(const Executable &compiled, std::span<const int64_t> sizes) {
  if (compiled.hasSizes() && sizes.empty())
    refuse("the executable takes the batch and the image as arguments, but a manifest is for one "
           "size of each");
  if (compiled.takes(sizes))
    return compiled.at(sizes);
  for (const Executable &variant : compiled.variants)
    if (variant.takes(sizes))
      return variant.at(sizes);
  const Executable &widest = compiled.variants.empty() ? compiled : compiled.variants.back();
  widest.checkSizes(sizes);
  return widest.at(sizes);
}

Manifest::Manifest(const Executable &compiled, std::span<const int64_t> sizes)
    : executable(exactAt(compiled, sizes)),
      scratchOffset(roundUp(int64_t{executable.workspaceBytes}, kWorkspaceUnit)) {
  int64_t bytes = executable.scratchBytes > 0 ? scratchOffset + executable.scratchBytes
                                              : int64_t{executable.workspaceBytes};
  workspace = Tensor::packed(ElementType::I8, {bytes}, {0});
  for (const Tensor &parameter : executable.parameters)
    addBuffer(parameter);
  addBuffer(workspace);

  constexpr int64_t kMostLaunches = 1 << 20;
  size_t first = 0;
  for (const Loop &loop : executable.loops) {
    if (saturatingMultiply(loop.turns, loop.launches) > kMostLaunches - std::ssize(launches))
      refuse("a manifest lists at most ", kMostLaunches, " launches; choose another solver");
    for (int64_t step = 0; step < loop.turns * loop.launches; ++step)
      addLaunch(executable.launches[first + step % loop.launches], step / loop.launches);
    first += loop.launches;
  }
}

void Manifest::addBuffer(const Tensor &tensor) {
  const Extents &results = executable.results;
  auto result = std::ranges::find(results, std::ssize(buffers));
  Interval reach = tensor.reach();
  // The names of types are literals, which end in a zero.
  buffers.push_back(
      {.type = nameOf(tensor.type).data(), // NOLINT(*-stringview-data-usage)
       .rank = tensor.rank(),
       .extents = tensor.extents.data(),
       .strides = tensor.strides.data(),
       .alignment = tensor.alignment,
       .bytes = tensor.elements() > 0 ? (reach.high - reach.low + 1) * bytesOf(tensor.type) : 0,
       .isArgument = std::ssize(buffers) < executable.arguments,
       .result = result == results.end() ? -1 : result - results.begin()});
}

int64_t Manifest::binaryOf(const Launch &launch) {
  const std::string &code = launch.call.code.empty() ? executable.binary : launch.call.code;
  auto known = std::ranges::find_if(binaries, [&](const ConvBinary &binary) {
    return code == std::string_view(binary.bytes, binary.count);
  });
  if (known != binaries.end())
    return known - binaries.begin();
  Target target = Target::parse(executable.target);
  const char *onGpu = target.isAmd() ? "hsaco" : "ptx";
  binaries.push_back({target.isGpu() ? onGpu : "bin", code.c_str(), code.size()});
  return std::ssize(binaries) - 1;
}

std::string Manifest::fileOf(size_t binary) const {
  return concat("kernels", binary > 0 ? concat('-', binary) : "", '.', binaries.at(binary).format);
}

/// `place` is numbered as in `Launch::buffers`.
ConvArgument Manifest::addressOf(int64_t place, int64_t offset) const {
  int64_t last = std::ssize(executable.parameters), pastScratch = place - last - 1;
  if (pastScratch >= 0)
    offset += pastScratch == 0 ? scratchOffset : pastScratch * kWorkspaceUnit;
  return {.kind = ConvArgumentAddress, .buffer = std::min(place, last), .offset = offset};
}

std::vector<ConvArgument> Manifest::generatedArguments(const Launch &launch, int64_t turn) {
  std::vector<ConvArgument> list;
  for (const TensorMap &map : launch.maps) {
    ConvArgument &argument = list.emplace_back(addressOf(launch.buffers[map.buffer], map.offset));
    argument.kind = ConvArgumentTensorMap;
    argument.map = &maps.emplace_back(encodingOf(map, SizeValues()));
  }
  for (int64_t place : launch.buffers)
    list.push_back(addressOf(place, 0));
  list.push_back({.kind = ConvArgumentI64, .value = turn});
  for (const KernelArgument &argument : launch.arguments)
    list.push_back(
        {.kind = ConvArgumentI64, .value = argument.wordFor(SizeValues(), executable.factors)});
  return list;
}

std::vector<ConvArgument> Manifest::prebuiltArguments(const Launch &launch) const {
  const PrebuiltCall &call = launch.call;
  std::vector<ConvArgument> list;
  for (int64_t position = 0; position + 4 <= std::ssize(call.arguments);) {
    size_t slot = std::ranges::find(call.slots, position) - call.slots.begin();
    bool isAddress = slot < call.slots.size();
    int32_t word = 0;
    std::memcpy(&word, &call.arguments[position], sizeof word);
    list.push_back(isAddress ? addressOf(launch.buffers[slot], call.offsets[slot])
                             : ConvArgument{.kind = ConvArgumentI32, .value = word});
    position += isAddress ? 8 : 4;
  }
  return list;
}

void Manifest::addLaunch(const Launch &launch, int64_t turn) {
  bool isPrebuilt = !launch.call.code.empty();
  Extents shape =
      isPrebuilt ? launch.call.shape : Extents{int64_t{launch.blocks}, 1, 1, launch.threads, 1, 1};
  launches.push_back({.kernel = launch.kernel.c_str(),
                      .binary = binaryOf(launch),
                      .entry = launch.entryOffset,
                      .grid = {shape[0], shape[1], shape[2]},
                      .block = {shape[3], shape[4], shape[5]},
                      .sharedBytes = launch.localBytes});
  arguments.push_back(isPrebuilt ? prebuiltArguments(launch) : generatedArguments(launch, turn));
}

} // namespace conv
