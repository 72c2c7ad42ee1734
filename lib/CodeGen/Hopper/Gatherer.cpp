#include "Gatherer.h"

#include "conv/CodeGen/Ptx.h"
#include "conv/Problem/Error.h"

namespace conv::hopper {

/// The unit of the first round that this thread takes.
static Grid<Index> firstUnitOf(Index thread, const GatherPart &part) {
  Grid<Index> unit;
  Grid<int64_t> weight{1, 1};
  int64_t faster = 1;
  for (auto [isAlong, count] : part.digits) {
    unit[isAlong] = unit[isAlong] + thread / faster % count * weight[isAlong];
    weight[isAlong] *= count;
    faster *= count;
  }
  return unit;
}

Gatherer::Gatherer(const Pipeline &pipeline, size_t input, const Task &task, Index step)
    : pipeline(pipeline), k(pipeline.k), schedule(pipeline.schedule),
      operand(schedule.operands.at(input)), gather(present(operand.gather)), input(input),
      task(task), step(step), slide(schedule.slideOf(input)) {
  for (int64_t copy = 0; copy < operand.copies; ++copy) {
    fetch(gather.body, /*isHalo=*/false, copy);
    if (gather.halo)
      fetch(present(gather.halo), /*isHalo=*/true, copy);
  }
}

/// Divides only the digits of the position that can reach another row of the walk. The others are
/// added to the inner axis, so that neighbouring loads share their divisions and an address.
Point Gatherer::placedIn(const Point &point, bool isAlong, const Place &place,
                         int64_t element) const {
  bool isSide = isAlong == operand.liesAlongSide;
  const TiledWalk &walk = isSide ? schedule.sideOf(input) : schedule.reduction;
  Index tile = isSide ? task.tile.at(input) : pipeline.tileOf(step);
  const Axis &inner = k.nest[walk.inner()];
  auto fromRun = [&](int64_t run, Index number, Index rest) {
    Point at = k.placed(point, walk, number, run);
    at[walk.inner()] = at[walk.inner()] + rest;
    if (inner.extent % run != 0)
      at.isValid = at.isValid & (at[walk.inner()] < inner.extent);
    return at;
  };
  if (isSide && slide.isAlongSide) {
    int64_t line = operand.lineLength, taps = slide.taps;
    return fromRun(line, tile * (walk.size / line) + place.position() / line * taps,
                   place.position() % line + element);
  }
  auto divides = [&](int64_t run) {
    return walk.axes.size() > 1 && !inner.limit && walk.size % run == 0 &&
           walk.counts.back() % run == 0;
  };
  if (divides(walk.size))
    return fromRun(walk.size, tile, place.position() + element);
  if (divides(place.span))
    return fromRun(place.span, tile * (walk.size / place.span) + place.first / place.span,
                   place.thread * place.unit + element);
  if (divides(place.unit))
    return fromRun(place.unit,
                   tile * (walk.size / place.unit) + place.thread + place.first / place.unit,
                   element);
  return k.placed(point, walk, tile * walk.size + place.position() + element);
}

/// A patch runs on past the last pixel of a row, where only the view's own bounds count.
Point Gatherer::placedInPatch(Point point, Index line) const {
  const TiledWalk &walk = slide.isAlongSide ? schedule.reduction : schedule.sideOf(input);
  Index tile = slide.isAlongSide ? pipeline.tileOf(step) : task.tile.at(input);
  if (walk.axes.size() == 1) {
    point[walk.inner()] = tile * walk.size + line;
    return point;
  }
  if (slide.staysInRow) {
    point = k.placed(point, walk, tile, walk.size);
    point[walk.inner()] = point[walk.inner()] + line;
    return point;
  }
  Walk rows = walk;
  rows.axes.pop_back();
  rows.counts.pop_back();
  Index position = tile * walk.size + line;
  point = k.placed(point, rows, position / walk.counts.back());
  point[walk.inner()] = position % walk.counts.back();
  return point;
}

void Gatherer::fetch(const GatherPart &part, bool isHalo, int64_t copy) {
  Grid<Index> first = firstUnitOf(k.thread % kWarpgroupSize, part);
  auto placeOf = [&](bool isAlong, int64_t round) {
    int64_t span = part.threads(isAlong) * part.unit[isAlong];
    return Place{round * span, span, first[isAlong], part.unit[isAlong]};
  };
  for (int64_t round = 0; round < part.rounds(); ++round) {
    Place across = placeOf(false, round / part.rounds(true));
    Place along = placeOf(true, round % part.rounds(true));
    Index line = across.position();
    Condition isUsed = (line < part.size.across) & (along.position() < part.size.along);
    line = isHalo ? line + Index::select(line < gather.lead, 0, gather.body.size.across)
                  : line + gather.lead;
    // Eight lanes store at once, and the swizzle spreads them over the banks only if their lines
    // differ modulo 8.
    Index turn = across.thread * across.unit / 8 % across.unit;
    Unit &unit = units.emplace_back(Unit{copy, {line, along.position()}, turn, isUsed, {}});

    Point start =
        slide.taps > 1 ? placedInPatch(task.point, line) : placedIn(task.point, false, across, 0);
    start.isValid = start.isValid & isUsed;
    for (int64_t element = 0; element < (gather.transposes ? along.unit : 1); ++element) {
      Point point = placedIn(start, true, along, element);
      if (slide.taps > 1)
        point[slide.axis] = slide.firstTap();
      else if (operand.copies > 1)
        point[present(schedule.slide).axis] = copy;
      unit.loaded.push_back(k.loadRun(k.nest.inputs[input], point, part.unit[!gather.transposes]));
    }
  }
}

Value Gatherer::addressOf(const Unit &unit, Index line, Index stage) const {
  Index row = unit.position.across + line, place = unit.position.along;
  Index panel = place / operand.lineLength + unit.copy * operand.panels;
  Index offset = panel * operand.panelBytes() + swizzled(operand, row, place % operand.lineLength);
  return k.advance(k.local, offset + pipeline.offsetOf(input, step, stage));
}

void Gatherer::deposit(Index stage) const {
  for (const Unit &unit : units) {
    Values lines = gather.transposes ? ptx::transposed(k, unit.loaded, unit.turn) : unit.loaded;
    k.when(unit.isUsed, [&] {
      for (auto [line, run] : llvm::enumerate(lines)) {
        bool rounds = operand.type == ElementType::F32 && !schedule.triples();
        Value stored = rounds ? ptx::roundForWgmma(k, run) : run;
        Value address = addressOf(unit, unit.turn ^ static_cast<int64_t>(line), stage);
        k.store(address, stored);
        if (operand.hasRemainders)
          k.store(k.advance(address, operand.remaindersOffset()), ptx::pastTf32(k, run));
      }
    });
  }
}

} // namespace conv::hopper
