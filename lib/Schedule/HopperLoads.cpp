// Fitting boxes of TMA, gathers and slides to the inputs of a Hopper schedule.
#include "HopperLoads.h"

#include <numeric>
#include <ranges>

namespace conv {

/// The longest of `most`, half of it, ... `least` that divides the tile and pads the inner axis by
/// little.
static std::optional<int64_t> chooseRun(const TiledWalk &walk, int64_t least, int64_t most) {
  int64_t inner = walk.counts.back().typical();
  for (int64_t run = most; run >= least; run /= 2)
    if (walk.size % run == 0 &&
        (walk.axes.size() == 1 || inner % run == 0 ||
         roundUp(inner, run) * 7 <= roundUp(inner, least) * 8) &&
        run < 2 * roundUp(inner, least))
      return run;
  return std::nullopt;
}

/// Whether `input` can be multiplied as TMA loads it, in lines along its side.
static bool mayLieAlongSide(ElementType type, size_t input) {
  return wgmmaTransposes(type) || (input == 0 && threadsTranspose(type));
}

/// The walk that the lines of `input` step through.
static TiledWalk &acrossLines(HopperSchedule &schedule, size_t input) {
  return schedule.operands.at(input).liesAlongSide ? schedule.reduction : schedule.sideOf(input);
}

static TiledWalk &alongLines(HopperSchedule &schedule, size_t input) {
  return schedule.operands.at(input).liesAlongSide ? schedule.sideOf(input) : schedule.reduction;
}

static void shapePanels(HopperSchedule &schedule, size_t input, int64_t lineLength) {
  HopperOperand &operand = schedule.operands.at(input);
  Slide slide = schedule.slideOf(input);
  operand.lineLength = lineLength;
  operand.panels =
      alongLines(schedule, input).size / lineLength / (operand.liesAlongSide ? slide.taps : 1);
  operand.panelLines = acrossLines(schedule, input).size + slide.halo();
  operand.copies = slide.taps > 1 ? 1 : schedule.taps();
}

static void moveToEnd(Walk &walk, AxisId axis) {
  auto digit = std::ranges::find(walk.axes, axis) - walk.axes.begin();
  std::rotate(walk.axes.begin() + digit, walk.axes.begin() + digit + 1, walk.axes.end());
  std::rotate(walk.counts.begin() + digit, walk.counts.begin() + digit + 1, walk.counts.end());
}

/// Taps along a side must each be one whole line, and no wgmma may straddle two patches. If some
/// axis makes such lines, the side's walk comes to end in the taps and that axis.
static bool fillPanels(const Nest &nest, const Tile &tile, HopperSchedule &schedule,
                       const Slide &slide) {
  TiledWalk &side = schedule.sideOf(slide.input);
  size_t other = 1 - slide.input;
  bool isGathered = tile.gathers.at(slide.input);
  ElementType type = nest.inputs[0].type;
  bool isHeld = !wgmmaTransposes(type);
  if (slide.shift < 0 || !mayLieAlongSide(type, slide.input) || (isHeld && isGathered) ||
      !(isGathered || tile.gathers.at(other) || schedule.operands.at(other).liesAlongSide))
    return false;
  auto fills = [&](AxisId axis) {
    if (axis == slide.axis || !nest[axis].extent.isConstant())
      return false;
    int64_t line = nest[axis].extent, span = slide.taps * line;
    return line >= schedule.wgmmaDepth && 4 * schedule.wgmmaDepth % line == 0 &&
           (side.size == span ||
            (slide.input == 0 && side.size % span == 0 && (isHeld || span % kWgmmaRows == 0)));
  };
  std::vector<AxisId> lines = isGathered ? side.axes : std::vector{side.inner()};
  auto line = std::find_if(lines.rbegin(), lines.rend(), fills);
  if (line == lines.rend())
    return false;
  moveToEnd(side, slide.axis);
  moveToEnd(side, *line);
  return true;
}

static bool movesOneDimension(const View &view, AxisId axis) {
  return std::ranges::count_if(view.dims, [&](auto &dim) { return dim.index.uses(axis); }) == 1;
}

/// Finds the tap axis that moves `input` along the same dimension as its pixels do.
static std::optional<Slide> findSlide(const Nest &nest, const Tile &tile, HopperSchedule &schedule,
                                      size_t input, bool alongSide) {
  constexpr int64_t kMostTaps = 32, kWidestHalo = 96;
  const View &view = nest.inputs[input];
  const Walk &along = alongSide ? schedule.sideOf(input) : schedule.reduction;
  AxisId pixel = (alongSide ? schedule.reduction : schedule.sideOf(input)).inner();
  for (const Dimension &dim : view.dims)
    for (auto [axis, shift] : std::views::reverse(dim.index.terms)) {
      if (dim.index.coefficient(pixel) != 1 || !nest[axis].extent.isConstant() ||
          nest[axis].role != nest[along.inner()].role || nest[axis].limit || nest[pixel].limit ||
          !movesOneDimension(view, axis) || !movesOneDimension(view, pixel))
        continue;
      Slide slide{input, axis, nest[axis].extent, shift, alongSide};
      if (slide.taps <= kMostTaps && slide.halo() <= kWidestHalo &&
          (alongSide ? fillPanels(nest, tile, schedule, slide) : axis != along.inner()))
        return slide;
    }
  return std::nullopt;
}

/// A gathered input can lie either way, so its slide decides.
static bool chooseSlide(const Nest &nest, const Tile &tile, HopperSchedule &schedule) {
  for (size_t input : {0, 1})
    for (bool alongSide : {false, true}) {
      HopperOperand &operand = schedule.operands.at(input);
      if (!tile.gathers.at(input) && operand.liesAlongSide != alongSide)
        continue;
      schedule.slide = findSlide(nest, tile, schedule, input, alongSide);
      if (!schedule.slide)
        continue;
      operand.liesAlongSide = alongSide;
      const TiledWalk &pixels = acrossLines(schedule, input);
      schedule.slide->staysInRow =
          tile.gathers.at(input) &&
          (pixels.axes.size() == 1 || pixels.counts.back() % pixels.size == 0);
      return true;
    }
  return false;
}

/// Takes the taps out of the reduction, lengthens each row of pixels by what they reach past its
/// end, and makes `patch` the view of the first tap.
static void applySlide(const Nest &nest, HopperSchedule &schedule, const Slide &slide,
                       View &patch) {
  if (Walk &reduction = schedule.reduction; !slide.isAlongSide) {
    auto digit = std::ranges::find(reduction.axes, slide.axis) - reduction.axes.begin();
    reduction.axes.erase(reduction.axes.begin() + digit);
    reduction.counts.erase(reduction.counts.begin() + digit);
  }
  Walk &pixels = acrossLines(schedule, slide.input);
  Size &length = pixels.counts.back();
  for (Dimension &dim : patch.dims) {
    if (!dim.index.uses(slide.axis))
      continue;
    dim.index = dim.index.substituted(slide.axis, slide.firstTap());
    if (slide.staysInRow)
      continue;
    // The zeros before one row can be the zeros after the row before it.
    Size reach = length + slide.halo();
    SizeRange start = nest.rangeOf(dim.index.substituted(pixels.inner(), 0));
    Size shared = leastOf(leastOf(-start.high, slide.halo()), start.low + reach - dim.extent);
    length = reach - mostOf(shared, 0);
  }
  // Rows of pixels that are stored as vectors stay aligned, where that costs little.
  if (nest.output.strideOf(pixels.inner()) == 1 && !slide.staysInRow)
    for (int64_t width : {2, 4, 8})
      if (nest[pixels.inner()].extent % width == 0 &&
          roundUp(length.typical(), width) * 20 <= length.typical() * 21)
        pixels.padInnerTo(width);
}

/// Fits boxes to the walks. If `wraps`, a walk that no line follows is one box across its rows.
static bool matchBoxes(const Nest &nest, const Tile &tile, HopperSchedule &schedule,
                       const std::vector<View> &views, bool wraps) {
  auto cut = [&](TiledWalk &walk, bool holdsLines, int64_t least) -> std::optional<int64_t> {
    if (!holdsLines && wraps)
      return walk.size;
    // A line is 32 to 128 bytes.
    int64_t depth = schedule.wgmmaDepth;
    std::optional<int64_t> run =
        holdsLines ? chooseRun(walk, depth, 4 * depth) : chooseRun(walk, least, 64);
    walk.padInnerTo(run.value_or(1));
    return run;
  };
  auto hasDeepLines = [&](size_t input) {
    return !tile.gathers.at(input) && !schedule.operands.at(input).liesAlongSide;
  };
  bool linesAreDeep = hasDeepLines(0) || hasDeepLines(1);
  std::optional<int64_t> deepRun = cut(schedule.reduction, linesAreDeep, schedule.wgmmaDepth);

  for (size_t input : {0, 1}) {
    if (tile.gathers.at(input))
      continue;
    HopperOperand &operand = schedule.operands.at(input);
    bool alongSide = operand.liesAlongSide;
    TiledWalk &side = schedule.sideOf(input);
    std::optional<int64_t> sideRun = cut(side, alongSide, 8);
    Slide slide = schedule.slideOf(input);
    if (!sideRun || !deepRun || (alongSide && !mayLieAlongSide(operand.type, input)) ||
        (slide.taps > 1 && !wraps))
      return false;
    shapePanels(schedule, input, alongSide ? *sideRun : *deepRun);
    operand.boxLines = (alongSide ? *deepRun : *sideRun) + slide.halo();
    std::optional<TmaLoad> load = matchTmaLoad(
        nest, views.at(input),
        {alongLines(schedule, input).inner(), operand.lineLength, acrossLines(schedule, input),
         operand.boxLines, wraps && !(alongSide && linesAreDeep)});
    if (!load)
      return false;
    operand.load = std::move(*load);
  }
  return true;
}

/// The most pixels that one load of a patch takes, and the lines before the first such load. The
/// rows of pixels are padded to whole loads, where that costs little.
static void alignPatch(HopperSchedule &schedule, size_t input, const View &patch,
                       GatherRequest &request) {
  constexpr int64_t kMostWaste = 12;
  TiledWalk &pixels = acrossLines(schedule, input);
  int64_t width = std::gcd(kWidestTransposed, patch.alignment / request.elementBytes), pad = 0;
  auto divide = [&](const Size &it) { width = std::gcd(width, it.knownDivisor()); };
  for (const Dimension &dim : patch.dims) {
    if (!dim.index.uses(pixels.inner())) {
      divide(dim.stride);
      continue;
    }
    pad = -dim.index.constant;
    divide(dim.extent);
    for (auto [axis, coefficient] : dim.index.terms)
      divide(axis == pixels.inner() ? 0 : coefficient);
    // A load that runs on into the next row must give the zeros before that row.
    bool endsInZeros = pad >= 0 && dim.index.terms.size() == 1 &&
                       isKnownAtMost(dim.extent + pad, pixels.counts.back());
    if (dim.stride != 1 || !(pad == 0 || endsInZeros || schedule.slideOf(input).staysInRow))
      width = 1;
  }
  int64_t count = pixels.counts.back().typical();
  while (width > 1 && ((roundUp(count, width) - count) * kMostWaste > count ||
                       pad - floorDiv(pad, width) * width > request.halo))
    width /= 2;
  if (pixels.axes.size() > 1 && pixels.counts.back() % width != 0)
    pixels.padInnerTo(width);
  request.width = width;
  request.lead = pad - floorDiv(pad, width) * width;
}

/// The bytes, up to a cache line's, that the start of each tile's part of a row is a multiple of.
static int64_t alignmentOfRuns(const Nest &nest, const View &view, const TiledWalk &walk,
                               const GatherRequest &request) {
  int64_t elements = std::gcd(128 / request.elementBytes, walk.size);
  elements = std::gcd(elements, view.startOffset().typical() + request.lead);
  for (AxisId axis : nest.allAxes())
    if (axis != walk.inner())
      elements = std::gcd(elements, view.strideOf(axis).typical());
  return elements * request.elementBytes;
}

/// Counts the positions that a thread works out in each step, and the registers of those that it
/// keeps. Lines run along the reduction if the gather `isDeep`.
static void countPlaces(Gather &gather, const TiledWalk &side, const TiledWalk &reduction,
                        bool isDeep) {
  const GatherPart &body = gather.body;
  if (reduction.axes.size() > 1 && (reduction.tiles() != 1 || body.threads(isDeep) > 1) &&
      reduction.counts.back() % (body.threads(isDeep) * body.unit[isDeep]) != 0)
    gather.places = body.rounds(isDeep) *
                    (reduction.counts.back() % body.unit[isDeep] != 0 && isDeep && gather.transposes
                         ? body.unit.along
                         : 1);
  // A thread keeps the address and the bounds of each of its pixels for a whole task.
  constexpr int64_t kPixelsForFree = 8, kRegistersPerPixel = 6;
  if (side.axes.size() > 1 && side.counts.back() % side.size != 0 &&
      side.length().typical() > reduction.length().typical()) {
    // Where the width is an argument, a row may end anywhere in a unit, and each pixel takes its
    // own divisions in each task.
    bool isOpen = !side.counts.back().isConstant();
    bool isCut = isOpen && side.counts.back() % body.unit[!isDeep] != 0;
    int64_t pixels = body.rounds(!isDeep) * (isCut ? body.unit[!isDeep] : 1);
    gather.registers += kRegistersPerPixel * std::max<int64_t>(pixels - kPixelsForFree, 0);
    if (isOpen)
      gather.places += pixels * std::ssize(side.axes) / reduction.tiles().typical();
  }
}

static void fitGather(const Nest &nest, HopperSchedule &schedule, size_t input, const View &view) {
  HopperOperand &operand = schedule.operands.at(input);
  const TiledWalk &side = schedule.sideOf(input), &reduction = schedule.reduction;
  Slide slide = schedule.slideOf(input);
  bool readsAlongSide = sectorsPerWarp(view, side) < sectorsPerWarp(view, reduction);
  const TiledWalk &read = readsAlongSide ? side : reduction;
  GatherRequest request{.halo = slide.halo(), .elementBytes = operand.elementBytes()};
  // A patch reaches further than the view of its first tap says.
  request.width = runWidth(nest, nest.inputs[input], read,
                           std::gcd(read.size, kFullAlignment / request.elementBytes));
  // Narrow loads are transposed, if wgmma lets them, since the stores are then wide.
  if (slide.taps == 1)
    operand.liesAlongSide = wgmmaTransposes(operand.type) && side.size % schedule.wgmmaDepth == 0 &&
                            (readsAlongSide ? request.width >= 4 : request.width == 1);
  request.transposes = readsAlongSide != operand.liesAlongSide;
  if (request.transposes && slide.taps > 1)
    alignPatch(schedule, input, view, request);
  else if (request.transposes)
    request.width = std::min(request.width, kWidestTransposed);
  else if (slide.isAlongSide)
    request.width = std::gcd(request.width, side.counts.back().typical());

  shapePanels(schedule, input,
              slide.isAlongSide
                  ? side.counts.back().typical()
                  : std::gcd(alongLines(schedule, input).size, 4 * schedule.wgmmaDepth));
  request.size = {acrossLines(schedule, input).size, operand.panels * operand.lineLength};
  // Positions of the side are worked out once for a task, and those of the reduction in each step.
  bool stepsAreCheap = reduction.axes.size() == 1 || reduction.tiles() == 1 ||
                       reduction.counts.back() % reduction.size == 0;
  request.spreadsAlong = stepsAreCheap == operand.liesAlongSide;
  operand.gather = planGather(request);
  int64_t alignment = read.counts.back() == nest[read.inner()].extent
                          ? alignmentOfRuns(nest, view, read, request)
                          : request.width * request.elementBytes;
  countPlaces(*operand.gather, side, reduction, /*isDeep=*/!operand.liesAlongSide);
  operand.gather->hasOpenStride =
      std::ranges::any_of((readsAlongSide ? reduction : side).axes,
                          [&](AxisId axis) { return !view.strideOf(axis).isConstant(); });
  operand.gather->rereads = std::ranges::any_of(view.dims, [&](const Dimension &dim) {
    return dim.stride == 1 && dim.index.terms.size() > 1 && dim.index.uses(read.inner()) &&
           slide.taps == 1 && request.width == 1;
  });
  operand.gather->requests = requestsOf(*operand.gather, view, read, alignment);
}

HopperSchedule walksOf(const Nest &nest, const Tile &tile) {
  HopperSchedule schedule;
  schedule.rows = {Walk::through(nest, nest.axesOf(Role::Row), nest.inputs[0]), tile.rows};
  schedule.columns = {Walk::through(nest, nest.axesOf(Role::Column), nest.inputs[1]), tile.columns};
  schedule.reduction = {reductionWalk(nest), tile.depth};
  schedule.wgmmaDepth = wgmmaDepthOf(nest.inputs[0].type);
  for (size_t input : {0, 1}) {
    schedule.operands.at(input).type = nest.inputs[input].type;
    schedule.operands.at(input).liesAlongSide = isContiguousAlongSide(nest, input);
  }
  return schedule;
}

bool fitLoads(const Nest &nest, const Tile &tile, HopperSchedule &schedule) {
  if (tile.slides && !chooseSlide(nest, tile, schedule))
    return false;
  std::vector<View> views = nest.inputs;
  if (schedule.slide)
    applySlide(nest, schedule, *schedule.slide, views[schedule.slide->input]);
  if (!tile.gathers[0] || !tile.gathers[1]) {
    HopperSchedule wrapping = schedule;
    if (matchBoxes(nest, tile, wrapping, views, /*wraps=*/true))
      schedule = std::move(wrapping);
    else if (!matchBoxes(nest, tile, schedule, views, /*wraps=*/false))
      return false;
  }
  // A patch may pad the walk that both inputs take, so it goes first.
  size_t first = schedule.slide ? schedule.slide->input : 0;
  for (size_t input : {first, 1 - first})
    if (tile.gathers.at(input))
      fitGather(nest, schedule, input, views[input]);
  return true;
}

bool suitsTma(const Nest &nest, size_t input, bool wraps) {
  Tile tile{Engine::Wgmma, kWgmmaRows, kWgmmaRows, wgmmaDepthOf(nest.inputs[0].type)};
  tile.gathers.at(1 - input) = true;
  HopperSchedule schedule = walksOf(nest, tile);
  return matchBoxes(nest, tile, schedule, nest.inputs, wraps);
}

} // namespace conv
