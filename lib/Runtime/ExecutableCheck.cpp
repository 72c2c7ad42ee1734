// What the runtime takes for granted about an executable, checked when one is read from a file.
#include "conv/Problem/Error.h"
#include "conv/Problem/Target.h"
#include "conv/Runtime/Executable.h"

namespace conv {

static bool isKnown(ElementType type) {
  return findElementType(&ElementRow::type, type) != nullptr;
}

static void expect(bool holds, std::string_view part) {
  if (!holds)
    refuse("the executable is malformed in its ", part);
}

static bool areWithin(const Extents &values, int64_t end) {
  return std::ranges::all_of(values, [&](int64_t value) { return value >= 0 && value < end; });
}

static void checkLaunch(const Launch &launch, const Executable &executable) {
  constexpr size_t kMostMapRank = 5;
  const PrebuiltCall &call = launch.call;
  expect(!call.code.empty() || areWithin({launch.entryOffset}, std::ssize(executable.binary)),
         "entry points");
  expect(call.code.empty() ||
             (call.arguments.size() <= kMostLaunchBuffers * sizeof(void *) &&
              call.shape.size() == 6 && areWithin(call.slots, std::ssize(call.arguments)) &&
              call.slots.size() == launch.buffers.size() &&
              call.offsets.size() == call.slots.size()),
         "prebuilt calls");
  expect(areWithin({launch.blocks.typical(), launch.threads, launch.localBytes}, kSaturated),
         "launches");
  expect(launch.buffers.size() <= kMostLaunchBuffers &&
             areWithin(launch.buffers, std::ssize(executable.parameters) + 2 +
                                           executable.workspaceBytes.typical() / kWorkspaceUnit),
         "launches' buffers");
  expect(launch.arguments.size() <= kMostLaunchArguments, "launches' arguments");
  for (const KernelArgument &it : launch.arguments)
    expect(it.isFactor()
               ? it.value.isConstant() && areWithin({it.value}, std::ssize(executable.factors))
               : it.kind <= KernelArgument::Kind::Shift,
           "launches' arguments");
  for (const TensorMap &map : launch.maps)
    expect(isKnown(map.type) && areWithin({map.buffer}, std::ssize(launch.buffers)) &&
               map.strides.size() + 1 == map.extents.size() && !map.box.empty() &&
               std::max({map.extents.size(), map.box.size(), map.steps.size(),
                         map.lowerCorner.size(), map.upperCorner.size()}) <= kMostMapRank,
           "tensor maps");
}

void Executable::check() const {
  Target::parse(target);
  for (const Tensor &parameter : parameters) {
    expect(isKnown(parameter.type) && areWithin(parameter.extents, kSaturated), "parameters");
    parameter.checkStorage();
    expect(!parameter.isGeneral() || (typicalOf(parameter.generalExtents) == parameter.extents &&
                                      typicalOf(parameter.generalStrides) == parameter.strides),
           "parameters");
  }
  expect(areWithin({arguments}, std::ssize(parameters) + 1) &&
             areWithin(results, std::ssize(parameters)),
         "arguments and results");
  expect(areWithin({workspaceBytes.typical(), scratchBytes}, kSaturated), "workspace");
  for (const Launch &launch : launches)
    checkLaunch(launch, *this);
  for (const KeptPart &part : kept)
    expect(areWithin({part.launch}, std::ssize(launches)) && part.place >= std::ssize(parameters) &&
               part.bytes > 0 && part.bytes <= workspaceBytes.typical() &&
               part.bytes % kWorkspaceUnit == 0,
           "kept parts");
  int64_t covered = 0;
  for (const Loop &loop : loops) {
    expect(areWithin({loop.launches, loop.turns}, kSaturated), "loops");
    covered = saturatingAdd(covered, loop.launches);
  }
  expect(covered == std::ssize(launches), "loops");
  expect(sizeRanges.size() <= 4 && (factors.empty() || factors.size() == 2), "sizes and factors");
  for (const Executable &variant : variants) {
    expect(hasSizes() && variant.sizeRanges.size() == sizeRanges.size(), "variants");
    variant.check();
  }
}

} // namespace conv
