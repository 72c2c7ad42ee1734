#include "WgmmaFormulations.h"

#include "Solvers.h"
#include "conv/Plan/Regrouping.h"
#include "conv/Schedule/Hopper.h"

#include <numeric>

namespace conv {

/// The taps that one patch serves, where a row has too many for it.
constexpr int64_t kSlidingTaps = 8;
/// Under fewer, a band of 32 pixels is nearly all zeros.
constexpr int64_t kFewestBandedTaps = 7;

/// The group counts that make merged groups as wide as a line of 16 to 64 channels.
static Extents usefulMerges(const Problem &problem) {
  int64_t groups = problem.conv.groups;
  int64_t channels = std::max(problem.w.extents[1], problem.w.extents[0] / groups);
  Extents counts;
  for (int64_t count = 2; count * channels <= 64 && count <= groups; ++count)
    if (groups % count == 0 && (count == groups || count * channels % 16 == 0))
      counts.push_back(count);
  return counts;
}

/// Lays `input` out as wgmma takes it. Where it cannot transpose, that is along the reduction.
static void align(Staging &staging, Operand input) {
  Direction direction = staging.problem.direction;
  bool sumsChannels = direction == Direction::Forward ||
                      (direction == Direction::BackwardData && input == Operand::Y);
  if (sumsChannels || wgmmaTransposes(staging.problem.inputType()))
    staging.alignChannelsLast(input);
  else
    staging.alignOutermostLast(input);
}

/// Gathered images are transposed to lines of channels, and the filter follows them.
static Staging withFilterAligned(Staging staging) {
  if (staging.problem.direction == Direction::BackwardWeights)
    staging.sumChannelsLast();
  else if (staging.problem.direction == Direction::Forward)
    staging.alignChannelsLast(Operand::W);
  else
    staging.alignOutermostLast(Operand::W);
  return staging;
}

static bool copiesAnything(const Staging &plain, const Staging &staged) {
  return staged.gather || staged.plan.launches.size() > plain.plan.launches.size();
}

/// Few filters leave the tensor cores waiting for the image, so pixels join them as columns.
static void addBands(std::vector<WgmmaFormulation> &forms, const WgmmaFormulation &base) {
  constexpr int64_t kNarrow = 16, kWide = 96, kWideForLongFilters = 128, kMostZerosPerTap = 5;
  std::vector<WindowAxes> windows = windowsOf(base.nest);
  int64_t filters = base.nest.volumeOf(Role::Column).typical();
  for (size_t outwards = 0; outwards < std::min<size_t>(windows.size(), 2); ++outwards) {
    const WindowAxes &window = windows[windows.size() - 1 - outwards];
    // The taps along the width slide for nothing, unless they are all that fills a line.
    if (!canBand(base.nest, window) ||
        (outwards == 0 && windows.size() > 1 && channelAxisOf(base.nest, Role::Reduction)))
      continue;
    int64_t taps = base.nest[window.tap].extent;
    int64_t widest = taps >= kWideForLongFilters ? kWideForLongFilters : kWide;
    for (int64_t count = 2; count * filters <= widest && count <= kMostZerosPerTap * taps;
         count *= 2) {
      if (count * filters <= kNarrow || count >= 2 * base.nest[window.pixel].extent.typical() ||
          (outwards > 0 && !channelAxisOf(base.nest, Role::Reduction)))
        continue;
      WgmmaFormulation &form = forms.emplace_back(base);
      band(form, {{window, count}});
      form.suffix += concat(outwards > 0 ? "-stack" : "-band", count);
    }
  }
}

/// In a volume, the pixels of a few planes join those of a few rows.
static void addBoxes(std::vector<WgmmaFormulation> &forms, const WgmmaFormulation &base) {
  constexpr int64_t kWide = 96, kPlanes = 4;
  std::vector<WindowAxes> windows = windowsOf(base.nest);
  auto stacks = [&](const WindowAxes &window) {
    return canBand(base.nest, window) && base.nest[window.pixel].extent.typical() > kPlanes / 2;
  };
  if (windows.size() < 3 || !stacks(windows[0]) || !stacks(windows[1]) ||
      !channelAxisOf(base.nest, Role::Reduction))
    return;
  for (int64_t rows : {2, 4, 8})
    if (kPlanes * rows * base.nest.volumeOf(Role::Column).typical() <= kWide) {
      WgmmaFormulation &form = forms.emplace_back(base);
      band(form, {{windows[0], kPlanes}, {windows[1], rows}});
      form.suffix += concat("-stack", kPlanes, "x", rows);
    }
}

/// A patch slides under a few taps at a time, so a long row of them is taken in parts.
static std::optional<WgmmaFormulation> withTapsInParts(const WgmmaFormulation &whole,
                                                       bool sumsWeights, Math math) {
  std::vector<WindowAxes> windows = windowsOf(whole.nest);
  if (windows.empty() || !channelAxisOf(whole.nest, sumsWeights ? Role::Column : Role::Reduction))
    return std::nullopt;
  AxisId tap = windows.back().tap;
  int64_t taps = whole.nest[tap].extent;
  if (taps <= 2 * kSlidingTaps || (math.isLocal && taps % kSlidingTaps != 0))
    return std::nullopt;
  WgmmaFormulation form = whole;
  splitAxis(form.nest, tap, kSlidingTaps);
  form.suffix += "-parts";
  form.mustSlide = true;
  return form;
}

/// A lone filter of a lone channel has no rows at all, so pixels become its rows.
static void addDiagonals(std::vector<WgmmaFormulation> &forms, WgmmaFormulation form) {
  constexpr int64_t kBand = 32;
  std::vector<WindowAxes> windows = windowsOf(form.nest);
  if (windows.empty() || form.nest.volumeOf(Role::Row) != 1 ||
      channelAxisOf(form.nest, Role::Column))
    return;
  WindowAxes window = windows.back();
  if (form.nest[window.tap].extent < kFewestBandedTaps ||
      form.nest.inputs[1].dims[window.dim].index.coefficient(window.tap) != 1)
    return;
  bool hasRows = windows.size() > 1;
  sumDiagonals(form, window, kBand);
  form.suffix += "-diagonals";
  windows = windowsOf(form.nest);
  if (hasRows && !windows.empty())
    splitAxis(form.nest, windows.back().tap, kSlidingTaps);
  forms.push_back(std::move(form));
}

/// Few filters are joined by the taps of the outer axes. A patch slides under one line of channels,
/// so more are taken in blocks.
static void addRegroupedGradients(std::vector<WgmmaFormulation> &forms, WgmmaFormulation form) {
  constexpr int64_t kFewFilters = 96;
  ElementType type = form.nest.inputs[0].type;
  std::vector<WindowAxes> windows = windowsOf(form.nest);
  if (windows.empty())
    return;
  auto addBlocks = [&](WgmmaFormulation blocked) {
    std::optional<AxisId> channel = channelAxisOf(blocked.nest, Role::Column);
    int64_t channels = channel ? blocked.nest[*channel].extent.typical() : 1;
    int64_t block = std::gcd(channels, 4 * wgmmaDepthOf(type));
    if (!channel || block == channels || block < 16 ||
        !(wgmmaTransposes(type) || threadsTranspose(type)))
      return;
    splitAxis(blocked.nest, *channel, block);
    blocked.suffix += "-block";
    blocked.mustSlide = true;
    forms.push_back(std::move(blocked));
  };
  addBlocks(form);
  std::string suffix = form.suffix;
  for (size_t moved = 1; moved < windows.size(); ++moved) {
    if (form.nest.volumeOf(Role::Row).typical() > kFewFilters)
      break;
    moveTaps(form.nest, windows[windows.size() - 1 - moved]);
    form.suffix = concat(suffix, "-shift", moved);
    forms.push_back(form);
    addBlocks(form);
  }
}

/// Adds the forms of `staging` that widen its product.
static void addWidened(std::vector<WgmmaFormulation> &forms, const std::string &suffix,
                       const Staging &staging, bool mayGather, Math math) {
  WgmmaFormulation base{staging.formulation(suffix, Phases::Apart), mayGather};
  if (staging.problem.direction == Direction::BackwardWeights) {
    addRegroupedGradients(forms, base);
  } else if (!math.isLocal) {
    addBands(forms, base);
    addBoxes(forms, base);
  }
}

/// A copy pads its rows with zeros. To read those too keeps the loads wide at any width.
static void readWholeLines(Nest &nest) {
  for (View &view : nest.inputs)
    for (Dimension &dim : view.dims)
      if (view.address.buffer == kWorkspaceBuffer && dim.stride == 1 && !dim.extent.isConstant())
        dim.extent = roundUp(dim.extent, kFullAlignment / bytesOf(view.type));
}

/// A depthwise layer is a product along its rows of pixels, which must be contiguous.
static void addDepthwise(std::vector<WgmmaFormulation> &forms, const Staging &plain, Math math) {
  const Problem &problem = plain.problem;
  bool isGradient = problem.direction == Direction::BackwardWeights;
  if (problem.w.extents[1] != 1 || problem.w.extents[0] != problem.conv.groups)
    return;
  if (isGradient)
    addDiagonals(forms, {plain.formulation("", Phases::Apart), true});
  if (problem.x.strides.back() == 1 || problem.w.extents.back() < kFewestBandedTaps)
    return;
  Staging planar = plain;
  for (Operand input : inputsOf(problem.direction))
    if (input != Operand::W)
      planar.alignChannelsFirst(input);
  size_t first = forms.size();
  if (isGradient) {
    addDiagonals(forms, {planar.formulation("-planes", Phases::Apart), true});
  } else {
    planar.writeInOrder(channelsFirst(problem.x.rank()));
    addWidened(forms, "-planes", planar, /*mayGather=*/true, math);
  }
  for (WgmmaFormulation &form : std::span(forms).subspan(first))
    readWholeLines(form.nest);
}

/// The phases along the width become neighbouring columns, so that a lane's two sums are neighbours
/// in a row of pixels. Few channels may be joined by the phases of further axes.
static void addWoven(std::vector<WgmmaFormulation> &forms, const std::string &suffix,
                     const Staging &staging, bool mayGather, Math math) {
  constexpr int64_t kWide = 256;
  const std::vector<Window> &windows = staging.problem.conv.windows;
  for (size_t count = 1; count <= windows.size(); ++count) {
    if (windows[windows.size() - count].stride == 1)
      return;
    WgmmaFormulation form{
        {concat(suffix, "-weave", count), staging.plan, wovenNestOf(staging.problem, count)},
        mayGather};
    if (forbidsAbsentTaps(math, staging, form.nest) ||
        (count > 1 && form.nest.volumeOf(Role::Column).typical() > kWide))
      return;
    materializeFilter(form);
    forms.push_back(std::move(form));
  }
}

/// The zeros that pad a filter are only dropped from its gradient, and multiply nothing.
static bool mayPadFilter(const Staging &plain, Math math) {
  return !math.isLocal || plain.problem.direction == Direction::BackwardWeights;
}

static void addFolded(std::vector<WgmmaFormulation> &forms, const Staging &plain, Math math) {
  auto add = [&](const std::string &suffix, const auto &fold) {
    Staging folded = plain;
    if (plain.problem.direction == Direction::BackwardWeights)
      folded.alignChannelsLast(Operand::Y);
    fold(folded);
    for (Formulation &form : formulate(suffix, folded, math))
      forms.push_back({std::move(form), false});
  };
  if (plain.canFoldWidth())
    add("-fold", [](Staging &it) { it.foldWidth(kFullAlignment); });
  if (plain.canFoldStrides() && (mayPadFilter(plain, math) || plain.stridesFoldEvenly()))
    add("-depth", [](Staging &it) { it.foldStrides(); });
}

std::vector<WgmmaFormulation> wgmmaFormulations(const Problem &problem, Math math) {
  std::vector<WgmmaFormulation> forms;
  auto add = [&](const std::string &suffix, const Staging &staging, bool mayGather = false) {
    for (Formulation &form : formulate(suffix, staging, math))
      forms.push_back({std::move(form), mayGather});
  };
  const Staging plain(problem);
  bool sumsWeights = problem.direction == Direction::BackwardWeights;
  // The weight gradient moves last, since a split extends the last buffer of the workspace.
  auto aligned = [&](std::optional<Operand> except = std::nullopt) {
    Staging staging = plain;
    for (Operand input : inputsOf(plain.problem.direction))
      if (input != except)
        align(staging, input);
    return staging;
  };

  add("", plain, /*mayGather=*/true);
  Staging repacked = aligned(), imagesOnly = aligned(Operand::W),
          filterOnly = withFilterAligned(plain);
  if (sumsWeights)
    repacked.sumChannelsLast();
  if (!repacked.plan.launches.empty() || repacked.gather)
    add("-repack", repacked);
  if (copiesAnything(plain, imagesOnly) && copiesAnything(plain, filterOnly))
    add("-filter", filterOnly, /*mayGather=*/true);

  // A band copies the filter itself.
  bool movesFilter = sumsWeights && filterOnly.gather;
  addWidened(forms, movesFilter ? "-filter" : "", movesFilter ? filterOnly : plain,
             /*mayGather=*/true, math);
  if (copiesAnything(plain, imagesOnly))
    addWidened(forms, "-repack", sumsWeights ? repacked : imagesOnly, /*mayGather=*/false, math);
  addDepthwise(forms, plain, math);
  for (size_t form = 0, count = forms.size(); form < count; ++form)
    if (std::optional<WgmmaFormulation> parted = withTapsInParts(forms[form], sumsWeights, math))
      forms.push_back(std::move(*parted));

  // The phases of a stride would each store single elements into rows of pixels.
  const PlacedProblem &normal = plain.problem;
  if (normal.direction == Direction::BackwardData && normal.x.strides[1] != 1 &&
      normal.conv.windows.back().stride > 1) {
    repacked.writeInOrder(channelsLast(normal.x.rank()));
    add("-unpack", repacked);
    addWoven(forms, "", plain, /*mayGather=*/true, math);
    if (copiesAnything(plain, imagesOnly))
      addWoven(forms, "-repack", imagesOnly, /*mayGather=*/false, math);
  }
  addFolded(forms, plain, math);
  for (int64_t count : mayPadFilter(plain, math) ? usefulMerges(plain.problem) : Extents()) {
    Staging merged = aligned(Operand::W);
    merged.mergeGroups(count);
    add(concat("-merge", count), merged);
  }
  return forms;
}

} // namespace conv
