#include "conv/Schedule/Hopper.h"

#include "conv/Problem/Float8.h"
#include "conv/Schedule/TailFit.h"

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

/// The walk that the lines of `input` step through.
static TiledWalk &acrossLines(HopperSchedule &schedule, size_t input) {
  return schedule.operands.at(input).liesAlongSide ? schedule.reduction : schedule.sideOf(input);
}

/// Taps along a side must each be one whole line, and no wgmma may straddle two patches.
static bool fillsPanels(const HopperSchedule &schedule, const Slide &slide) {
  const TiledWalk &side = schedule.sideOf(slide.input);
  if (!side.counts.back().isConstant())
    return false;
  int64_t line = side.counts.back(), span = slide.taps * line;
  return schedule.operands.at(1 - slide.input).liesAlongSide && slide.shift > 0 &&
         side.axes[side.axes.size() - 2] == slide.axis && line >= schedule.wgmmaDepth &&
         64 % line == 0 &&
         (side.size == span ||
          (slide.input == 0 && side.size % span == 0 && span % kWgmmaRows == 0));
}

/// Finds the tap axis that moves an input along the same dimension as its pixels do.
static std::optional<Slide> findSlide(const Nest &nest, HopperSchedule &schedule) {
  constexpr int64_t kMostTaps = 16, kWidestHalo = 96;
  for (size_t input : {0, 1}) {
    bool alongSide = schedule.operands.at(input).liesAlongSide;
    const Walk &along = alongSide ? schedule.sideOf(input) : schedule.reduction;
    for (const Dimension &dim : nest.inputs[input].dims)
      for (auto [axis, shift] : dim.index.terms) {
        if (!nest[axis].extent.isConstant())
          continue;
        Slide slide{input, axis, nest[axis].extent, shift, alongSide};
        if (dim.index.coefficient(acrossLines(schedule, input).inner()) == 1 &&
            nest[axis].role == nest[along.inner()].role && axis != along.inner() &&
            !nest[axis].limit && slide.taps <= kMostTaps && slide.halo() <= kWidestHalo &&
            (!alongSide || fillsPanels(schedule, slide)))
          return slide;
      }
  }
  return std::nullopt;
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
    dim.index = dim.index.substituted(slide.axis, slide.shift < 0 ? slide.taps - 1 : 0);
    // The zeros before one row can be the zeros after the row before it.
    Size reach = length + slide.halo();
    SizeRange start = nest.rangeOf(dim.index.substituted(pixels.inner(), 0));
    Size shared = leastOf(leastOf(-start.high, slide.halo()), start.low + reach - dim.extent);
    length = reach - mostOf(shared, 0);
  }
  // Rows of pixels that are stored as vectors stay aligned, where that costs little.
  if (nest.output.strideOf(pixels.inner()) == 1)
    for (int64_t width : {2, 4, 8})
      if (nest[pixels.inner()].extent % width == 0 &&
          roundUp(length.typical(), width) * 20 <= length.typical() * 21)
        pixels.padInnerTo(width);
}

/// Fits boxes to the walks. If `wraps`, a walk that no line follows is one box across its rows.
static bool matchLoads(const Nest &nest, HopperSchedule &schedule, bool wraps) {
  std::vector<View> views = nest.inputs;
  if (schedule.slide)
    applySlide(nest, schedule, *schedule.slide, views[schedule.slide->input]);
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
  bool linesAreDeep = !schedule.operands[0].liesAlongSide || !schedule.operands[1].liesAlongSide;
  std::optional<int64_t> deepRun = cut(schedule.reduction, linesAreDeep, schedule.wgmmaDepth);

  for (size_t input : {0, 1}) {
    HopperOperand &operand = schedule.operands.at(input);
    TiledWalk &side = schedule.sideOf(input);
    std::optional<int64_t> sideRun = cut(side, operand.liesAlongSide, 8);
    if (!sideRun || !deepRun)
      return false;
    bool alongSide = operand.liesAlongSide;
    const TiledWalk &along = alongSide ? side : schedule.reduction;
    const TiledWalk &across = alongSide ? schedule.reduction : side;
    Slide slide = schedule.slideOf(input);
    operand.lineLength = alongSide ? *sideRun : *deepRun;
    operand.boxLines = (alongSide ? *deepRun : *sideRun) + slide.halo();
    operand.panels = along.size / operand.lineLength / (alongSide ? slide.taps : 1);
    operand.panelLines = across.size + slide.halo();
    operand.copies = slide.taps > 1 ? 1 : schedule.taps();
    std::optional<TmaLoad> load =
        matchTmaLoad(nest, views.at(input),
                     {along.inner(), operand.lineLength, across, operand.boxLines,
                      wraps && !(alongSide && linesAreDeep)});
    if (!load)
      return false;
    operand.load = std::move(*load);
  }
  return true;
}

int64_t HopperSchedule::barrierOffset() const {
  return transposeOffset() + (transposesOutput ? consumers * 4 * kTransposeBytesPerWarp : 0);
}

static int64_t registersAtLaunch(const HopperSchedule &schedule) {
  return std::min<int64_t>(65536 / (schedule.threads() * schedule.resident) / 8 * 8, 248);
}

int64_t HopperSchedule::consumerRegisters() const {
  int64_t share =
      (registersAtLaunch(*this) * (consumers + 1) - kProducerRegisters) / consumers / 8 * 8;
  return std::min<int64_t>(share, 248);
}

constexpr int64_t kRegistersBesideSums = 36;

bool HopperSchedule::movesRegisters(const Nest &nest) const {
  constexpr int64_t kRegistersPerEpilogueOperand = 16;
  int64_t needed = registersForSums() + kRegistersBesideSums +
                   kRegistersPerEpilogueOperand * std::ssize(nest.epilogueOperands) +
                   (nest.tail ? registersOf(*nest.tail) : 0);
  return std::min(needed, consumerRegisters()) > registersAtLaunch(*this);
}

/// Gives the ring as many stages as shared memory has room for.
static void allotStages(HopperSchedule &schedule) {
  constexpr int64_t kSharedPerUnit = 228 << 10, kReservedPerBlock = 1024, kMostStages = 8;
  schedule.stages = kMostStages;
  while (schedule.stages > 0 &&
         schedule.sharedBytes() > kSharedPerUnit / schedule.resident - kReservedPerBlock)
    --schedule.stages;
  schedule.operands[1].offset = schedule.roomFor(schedule.operands[0]);
}

/// A block meets the same tile of the shorter input in each task, if the blocks are a multiple of
/// those tiles. It keeps that tile if few blocks and stages are lost by it.
static void tryKeeping(const Nest &nest, HopperSchedule &schedule) {
  constexpr int64_t kAmpleStages = 4, kLargestTile = 1 << 12;
  size_t input = schedule.shorterInput();
  Size period = schedule.sideOf(input).tiles() * nest.volumeOf(Role::Batch);
  if (!period.isConstant() || !schedule.reduction.length().isConstant() ||
      period > schedule.slots || schedule.tasks(nest).typical() < 2 * schedule.slots ||
      nest.volumeOf(Role::Phase) * nest.volumeOf(Role::Split) != 1 ||
      schedule.reduction.length() > kLargestTile)
    return;
  HopperSchedule keeping = schedule;
  keeping.operands.at(input).isKept = true;
  keeping.slots -= keeping.slots % period;
  allotStages(keeping);
  auto waves = [&](const HopperSchedule &it) {
    return ceilDiv(it.tasks(nest).typical(), it.slots);
  };
  if (keeping.stages >= std::min(schedule.stages, kAmpleStages) &&
      waves(keeping) * 25 <= waves(schedule) * 26)
    schedule = keeping;
}

/// Chooses the warpgroups and the stages, and says whether the tile fits.
static bool allotResources(const Nest &nest, HopperSchedule &schedule) {
  int64_t slabs = schedule.rows.size / kWgmmaRows;
  schedule.consumers = slabs == 3 ? 3 : std::min<int64_t>(slabs, 2);
  // The assembler wants each single wgmma to fit the registers that the kernel starts with.
  constexpr int64_t kRegistersBesideOneWgmma = 26;
  auto sumsFit = [&] {
    int64_t perSlab = schedule.columns.size / 2;
    return schedule.registersForSums() + kRegistersBesideSums <= schedule.consumerRegisters() &&
           perSlab + kRegistersBesideOneWgmma <= registersAtLaunch(schedule);
  };
  if (!sumsFit())
    schedule.consumers = 1;

  schedule.transposesOutput = bytesOf(nest.output.type) <= 2 && schedule.columns.size % 16 == 0 &&
                              nest.output.strideOf(schedule.columns.inner()) == 1;
  allotStages(schedule);
  if (!sumsFit() || schedule.stages < (schedule.resident > 1 ? 2 : 3))
    return false;
  tryKeeping(nest, schedule);
  return true;
}

std::optional<HopperSchedule> HopperSchedule::of(const Nest &nest, const Tile &tile,
                                                 const Target &target) {
  HopperSchedule plain;
  plain.slots = tile.resident * target.computeUnits;
  plain.resident = tile.resident;
  plain.rows = {Walk::through(nest, nest.axesOf(Role::Row), nest.inputs[0]), tile.rows};
  plain.columns = {Walk::through(nest, nest.axesOf(Role::Column), nest.inputs[1]), tile.columns};
  plain.reduction = {reductionWalk(nest), tile.depth};
  ElementType type = nest.inputs[0].type;
  plain.wgmmaDepth = wgmmaDepthOf(type);
  for (size_t input : {0, 1}) {
    plain.operands.at(input).liesAlongSide = isContiguousAlongSide(nest, input);
    if (plain.operands.at(input).liesAlongSide && !wgmmaTransposes(type))
      return std::nullopt;
  }
  if (tile.slides) {
    plain.slide = findSlide(nest, plain);
    if (!plain.slide)
      return std::nullopt;
  }
  if (int64_t count = plain.instructionsPerSlab(); isFloat8(type))
    plain.chain = ceilDiv(count, ceilDiv(count * plain.wgmmaDepth, kLongestFloat8Chain));
  for (bool wraps : {true, false}) {
    HopperSchedule schedule = plain;
    if ((wraps || !tile.slides) && matchLoads(nest, schedule, wraps))
      return allotResources(nest, schedule) ? std::optional(schedule) : std::nullopt;
  }
  return std::nullopt;
}

/// The `sizes` that waste little on `extent`, and the least that covers it in one tile.
static Extents fittingSizes(int64_t extent, const Extents &sizes) {
  Extents fitting;
  for (int64_t size : sizes) {
    bool covers = size >= extent;
    // Narrow tiles reload the other input too often, unless the extent itself is narrow.
    bool isWideEnough = size >= 32 || size * 2 > extent;
    if (covers || (isWideEnough && roundUp(extent, size) * 3 <= extent * 4))
      fitting.push_back(size);
    if (covers && size >= 16)
      break;
  }
  return fitting.empty() ? Extents{sizes.back()} : fitting;
}

std::vector<Tile> hopperTiles(const Nest &nest) {
  int64_t unit = wgmmaDepthOf(nest.inputs[0].type);
  // Rows of a side that TMA reads in lines are padded to whole lines.
  auto paddedVolume = [&](Role role, size_t input) {
    Walk walk = Walk::through(nest, nest.axesOf(role), nest.inputs[input]);
    walk.padInnerTo(isContiguousAlongSide(nest, input) ? unit : 1);
    return walk.length().typical();
  };
  Extents heights = fittingSizes(paddedVolume(Role::Row, 0), {64, 128, 192, 256});
  Extents widths =
      fittingSizes(paddedVolume(Role::Column, 1), {8, 16, 32, 48, 64, 96, 128, 160, 192, 256});
  int64_t inner = reductionWalk(nest).counts.back().typical();
  Extents depths{2 * unit, 4 * unit, 8 * unit};
  if (inner <= unit)
    depths.push_back(unit);
  if (inner % (4 * unit) != 0 && ceilDiv(inner, unit) % 3 == 0)
    depths.push_back((inner % (6 * unit) == 0 ? 6 : 3) * unit);

  std::vector<Tile> tiles;
  for (int64_t rows : heights)
    for (int64_t columns : widths)
      for (int64_t depth : depths)
        for (bool slides : {false, true})
          for (int64_t resident : {1, 2})
            if (rows * columns * resident <= 48 << 10)
              tiles.push_back({Engine::Wgmma, rows, columns, depth, slides, resident});
  return tiles;
}

} // namespace conv
