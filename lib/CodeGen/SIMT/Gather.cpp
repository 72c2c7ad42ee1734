#include "Gather.h"

#include "conv/CodeGen/Feeding.h"
#include "conv/CodeGen/Ptx.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace conv::simt {

/// The bit of `Run::outside` that is always set, and that an unwanted step asks for.
constexpr int64_t kNoTap = 31;

static bool isFlatAlong(const Nest &nest, const View &view, const Walk &walk) {
  for (size_t digit = 1; digit < walk.axes.size(); ++digit)
    if (nest[walk.axes[digit]].limit ||
        view.strideOf(walk.axes[digit - 1]) != view.strideOf(walk.axes[digit]) * walk.counts[digit])
      return false;
  return true;
}

Gather::Gather(Kernel &k, const SimtSchedule &schedule, const Task &task, size_t input)
    : k(k), schedule(schedule), task(task), input(input), view(k.nest.inputs[input]),
      runBytes(schedule.operands.at(input).width * bytesOf(view.type)), slab(schedule.reduction),
      isFlat(isFlatAlong(k.nest, view, slab)),
      isWithinRow(schedule.sideOf(input).counts.back() % schedule.sideOf(input).size == 0),
      movesByWave(k.target.family->bufferFormat != 0 && !schedule.hasWholeSteps &&
                  schedule.sharesPlace(input, k.target.family->waveSize)) {
  slab.counts.front() = slab.counts.front() / schedule.slabs;
  slab.size /= schedule.slabs;
  sortBounds();
  // Where a run lies: along the side, among the slabs, and within the step's share of one.
  auto coordinatesOf = [&](int64_t thread, int64_t run) {
    auto [side, depth] = schedule.spotOf(input, thread, run);
    return std::array{side, schedule.slabOf(depth)[0], schedule.slabOf(depth)[1]};
  };
  std::array<Index, 3> own;
  for (size_t i = 0; i < own.size(); ++i)
    own.at(i) = ofThisThread(k, [&](int64_t thread) { return coordinatesOf(thread, 0).at(i); });
  if (movesByWave)
    own[2] = amd::uniform(k, own[2]);
  for (int64_t run = 0; run < schedule.runsOf(input); ++run) {
    std::array shift = coordinatesOf(0, run);
    runs.push_back(runAt(own[0] + shift[0], own[1] + shift[1], own[2] + shift[2]));
  }
}

bool Gather::differsByLane(AxisId axis) const {
  const Walk &side = schedule.sideOf(input);
  if (llvm::is_contained(side.axes, axis))
    return !isWithinRow || axis == side.inner();
  return axis == slab.axes.front() && schedule.slabs > 1;
}

/// A mask of taps pays where a thread's runs lie at several places of the side.
void Gather::sortBounds() {
  bool masksPay = schedule.spotOf(input, 0, schedule.runsOf(input) - 1)[0] != 0;
  int64_t bits = 1;
  for (const Dimension &dim : view.dims) {
    if (k.nest.rangeOf(dim.index).isWithin(dim.extent))
      continue;
    std::vector<AxisId> moving = slab.axes;
    std::erase_if(moving, [&](AxisId axis) { return !dim.index.uses(axis); });
    if (moving.empty()) {
      fixedBounds.push_back(&dim);
      continue;
    }
    auto differs = [&](auto term) { return differsByLane(term.first); };
    if (movesByWave && std::ranges::none_of(dim.index.terms, differs)) {
      waveBounds.push_back(&dim);
      continue;
    }
    AxisId axis = moving.front();
    Size taps = k.nest.rangeOf(axis).high + 1;
    bool hasFixedPart = schedule.hasWholeSteps ? axis == slab.inner() : schedule.slabs > 1;
    bool isTap = masksPay && moving.size() == 1 && !hasFixedPart && taps.isConstant() &&
                 (tapStrides.contains(axis) || bits * taps <= kNoTap);
    (isTap ? tapBounds : movingBounds).push_back(&dim);
    if (isTap && tapStrides.try_emplace(axis, bits).second)
      bits *= taps.typical();
  }
}

Point Gather::sidePoint(Index side) const {
  const TiledWalk &walk = schedule.sideOf(input);
  if (!isWithinRow)
    return k.placed(task.point, walk, task.tile.at(input) * walk.size + side);
  Point point = k.placed(task.point, walk, task.tile.at(input), walk.size);
  point[walk.inner()] = point[walk.inner()] + side;
  return point;
}

Gather::Run Gather::runAt(Index side, Index slabNumber, Index place) const {
  Run run{sidePoint(side), place};
  if (schedule.hasWholeSteps)
    run.fixed[slab.inner()] = std::exchange(run.place, 0);
  else
    run.fixed[slab.axes.front()] = slabNumber * slab.counts.front();
  run.offset = offsetAlong(schedule.sideOf(input), run.fixed) + offsetAlong(slab, run.fixed);
  if (isFlat)
    run.offset = run.offset + run.place * view.strideOf(slab.inner());
  for (const Dimension *dim : fixedBounds)
    run.fixed.isValid = run.fixed.isValid & run.fixed.evaluate(dim->index).isWithin(dim->extent);
  if (!tapBounds.empty())
    run.outside = tapsOutside(run.fixed);
  return run;
}

Value Gather::tapsOutside(const Point &fixed) const {
  Value outside = k.select(fixed.isValid, k.integer(int64_t{1} << kNoTap, 32), k.integer(-1, 32));
  for (const Dimension *dim : tapBounds)
    for (auto [axis, stride] : tapStrides) {
      int64_t taps = k.nest.rangeOf(axis).high + 1;
      for (int64_t tap = 0; dim->index.uses(axis) && tap < taps; ++tap) {
        int64_t bits = 0;
        for (int64_t bit = 0; bit < kNoTap; ++bit)
          bits |= bit / stride % taps == tap ? int64_t{1} << bit : 0;
        Index index = fixed.evaluate(dim->index) + tap * dim->index.coefficient(axis);
        Value added = k.select(index.isWithin(dim->extent), k.integer(0, 32), k.integer(bits, 32));
        outside = mlir::arith::OrIOp::create(k.b, outside, added);
      }
    }
  return outside;
}

Index Gather::offsetAlong(const Walk &walk, const Point &point) const {
  Index offset = 0;
  for (AxisId axis : walk.axes)
    offset = offset + point[axis] * view.strideOf(axis);
  return offset;
}

/// It is invalid only past the end of the reduction, in a step that the task has.
Point Gather::movingPart(const Run &run, Index step) const {
  Point moving = schedule.hasWholeSteps ? k.placed(task.point, slab, step, slab.size)
                                        : k.placed(task.point, slab, step * slab.size + run.place);
  Index length = k.lengthOf(slab, task.point);
  if (schedule.hasWholeSteps || (length.isConstant() && length.constantPart() % slab.size == 0))
    moving.isValid = true;
  return moving;
}

Point Gather::joined(const Run &run, const Point &moving) const {
  Point point = run.fixed;
  for (AxisId axis : slab.axes)
    point[axis] = point[axis] + moving[axis];
  point.isValid = point.isValid & moving.isValid;
  return point;
}

Point Gather::pointOf(int64_t run, Index step) const {
  Point point = joined(runs[run], movingPart(runs[run], step));
  point.isValid = point.isValid & (step < task.endStep);
  return point;
}

Value Gather::originOf(Index step) const {
  if (isFlat)
    return k.advance(k.pointerTo(view, task.point), step * slab.size * view.strideOf(slab.inner()),
                     bytesOf(view.type));
  return k.pointerTo(view, schedule.hasWholeSteps ? movingPart(runs.front(), step) : task.point);
}

Index Gather::offsetOf(const Run &run, const Point &moving) const {
  return isFlat || schedule.hasWholeSteps ? run.offset : run.offset + offsetAlong(slab, moving);
}

Value Gather::tapOf(const Point &moving) const {
  Index tap = 0;
  for (auto [axis, stride] : tapStrides)
    tap = tap + moving[axis] * stride;
  // Past the end, the outermost axis may count further than a word shifts.
  return (tap % (kNoTap + 1)).get(k, 32);
}

Condition Gather::isWaveInside(const Run &run, const Point &moving, Condition isWanted) const {
  Condition inside = movesByWave ? isWanted & moving.isValid : isWanted;
  for (const Dimension *dim : waveBounds)
    inside = inside & joined(run, moving).evaluate(dim->index).isWithin(dim->extent);
  return inside;
}

Condition Gather::isLaneInside(const Run &run, const Point &moving) const {
  Condition inside = movesByWave ? Condition() : moving.isValid;
  if (!run.outside)
    inside = inside & run.fixed.isValid;
  for (const Dimension *dim : movingBounds)
    inside = inside & joined(run, moving).evaluate(dim->index).isWithin(dim->extent);
  return inside;
}

Condition Gather::isInside(const Run &run, const Point &moving, Condition isWanted) const {
  using namespace mlir::arith;
  Condition inside = isWaveInside(run, moving, isWanted);
  if (run.outside) {
    Value tap = k.select(inside, tapOf(moving), k.integer(kNoTap, 32));
    Value hit = AndIOp::create(k.b, run.outside, ShLIOp::create(k.b, k.integer(1, 32), tap));
    inside = {k, CmpIOp::create(k.b, CmpIPredicate::eq, hit, k.integer(0, 32))};
  }
  return inside & isLaneInside(run, moving);
}

/// Nothing, if the offsets of a block's threads can lie further apart than a buffer reaches.
std::optional<Values> Gather::loadFromBuffer(Index step) const {
  using namespace mlir::arith;
  std::vector<Point> moving;
  std::vector<Index> offsets;
  offsets.reserve(runs.size());
  for (const Run &run : runs)
    offsets.push_back(offsetOf(run, moving.emplace_back(movingPart(run, step))));
  Size lowest = offsets.front().range().low;
  for (const Index &offset : offsets)
    lowest = leastOf(lowest, offset.range().low);
  int64_t bytes = bytesOf(view.type);
  for (const Index &offset : offsets)
    if (Index((offset.range().high - lowest) * bytes + runBytes).bits() > 32)
      return std::nullopt;
  Value start = k.advance(originOf(step), lowest, bytes);
  Condition isWanted = step < task.endStep;
  Values loaded;
  // Runs that lie a constant apart share one register.
  for (auto [run, point, offset] : llvm::zip(runs, moving, offsets)) {
    Value buffer = amd::describeBuffer(k, start, isWaveInside(run, point, isWanted));
    Value own = ((offset - offset.range().low) * bytes).get(k, 32);
    if (run.outside) {
      // The tap's bit becomes the offset's top one, in two instructions.
      Value toTop = SubIOp::create(k.b, k.integer(31, 32), tapOf(point));
      Value shifted = ShLIOp::create(k.b, run.outside, toTop);
      own = OrIOp::create(k.b, own, AndIOp::create(k.b, shifted, k.integer(amd::kBufferBytes, 32)));
    }
    loaded.push_back(amd::loadIf(k, isLaneInside(run, point), buffer, own,
                                 (offset.range().low - lowest) * bytes, wordsOf(k, runBytes)));
  }
  return loaded;
}

Values Gather::load(Index step) const {
  Condition isWanted = step < task.endStep;
  mlir::Type words = wordsOf(k, runBytes);
  if (isWanted.isNever())
    return Values(runs.size(), k.zero(words));
  bool isMade = k.nest.prologue && k.nest.prologue->input == input;
  if (k.target.family->bufferFormat != 0 && !isMade)
    if (std::optional<Values> loaded = loadFromBuffer(step))
      return *loaded;
  int64_t width = schedule.operands.at(input).width;
  Value origin = originOf(step);
  Values loaded;
  for (auto [number, run] : llvm::enumerate(runs)) {
    Point moving = movingPart(run, step);
    Condition inside = isInside(run, moving, isWanted);
    Value pointer = k.advance(origin, offsetOf(run, moving), bytesOf(view.type));
    Value value = isMade || k.target.isAmd() ? k.loadRun(view, pointOf(number, step), width)
                  : inside.isAlways()        ? k.load(pointer, words)
                  : inside.isNever()
                      ? k.zero(words)
                      : ptx::loadIf(k, inside, pointer, k.vectorOf(view.type, width));
    loaded.push_back(k.reinterpret(value, words));
  }
  return loaded;
}

void Gather::copy(Index step, const SharedTile &tile, Index stage, int64_t part,
                  int64_t parts) const {
  Condition isWanted = step < task.endStep;
  if (isWanted.isNever())
    return;
  Value origin = originOf(step);
  int64_t count = std::ssize(runs);
  for (int64_t i = ceilDiv(part * count, parts); i < ceilDiv((part + 1) * count, parts); ++i) {
    Point moving = movingPart(runs[i], step);
    Condition inside = isInside(runs[i], moving, isWanted);
    Value source = ptx::advanceAtOnce(k, origin, offsetOf(runs[i], moving), bytesOf(view.type));
    ptx::copyIf(k, inside, tile.homeOf(i, stage), source, runBytes);
  }
}

} // namespace conv::simt
