#include "conv/Schedule/HopperFusion.h"

#include "conv/Problem/Error.h"

namespace conv {

/// The registers that a consumer has in use whatever it does.
constexpr int64_t kForAddresses = 38;

HopperTail::HopperTail(const Nest &nest, const HopperSchedule &schedule, const View &plane)
    : width(runWidth(nest, nest.output, schedule.columns, 8)),
      rowsPerUnit(schedule.rows.size / schedule.consumers) {
  int64_t words = sumWordsOf(present(nest.tail));
  if (!schedule.transposesOutput || !isHalf(nest.output.type) || width < 4)
    objection = "the tile does not store 16-bit rows in runs of 8 bytes";
  else if (int64_t most = kTransposeBytesPerWarp / 4 / kTransposedColumns; words > most)
    objection = concat("its sums take ", words, " values for each channel, and ", most, " fit");
  else
    shareOutRows(nest, schedule, plane);
  if (objection.empty())
    fitRegisters(nest, schedule);
  if (carriesSums)
    units = tilesToNextTask.value_or(0) * schedule.consumers;
}

void HopperTail::shareOutRows(const Nest &nest, const HopperSchedule &schedule, const View &plane) {
  const TiledWalk &rows = schedule.rows;
  int64_t period = schedule.columns.tiles() * nest.volumeOf(Role::Batch);
  // Blocks that share their columns go through the period in pairs.
  int64_t paired = period * (schedule.operands[1].isMulticast ? 2 : 1);
  if ((schedule.shorterInput() == 1 || period == 1) && schedule.slots % paired == 0)
    tilesToNextTask = schedule.slots / period;
  tilesPerSum = rows.tiles();
  units = tilesPerSum * schedule.consumers;

  auto isKept = [&](AxisId axis) { return plane.uses(axis); };
  if (std::any_of(rows.axes.begin() + 1, rows.axes.end(), isKept)) {
    objection = "it sums along the columns of the tile";
  } else if (isKept(rows.axes.front())) {
    int64_t perImage = rows.length() / rows.counts.front();
    if (perImage % rowsPerUnit != 0)
      objection =
          concat("a warpgroup's ", rowsPerUnit, " rows would straddle images of ", perImage);
    units = perImage / rowsPerUnit;
    if (perImage % rows.size != 0)
      return;
    tilesPerSum = perImage / rows.size;
  }
  carriesSums =
      sumWordsOf(present(nest.tail)) > 0 && tilesToNextTask && tilesPerSum > *tilesToNextTask;
}

/// Sums that are carried take their registers all the time, and the others only those that the
/// tile's sums leave free.
void HopperTail::fitRegisters(const Nest &nest, const HopperSchedule &schedule) {
  constexpr int64_t kPerRow = 3, kPerImage = 16, kFreedFirst = 32, kMostAhead = 3;
  const Tail &tail = present(nest.tail);
  int64_t words = sumWordsOf(tail) - std::ranges::count(tail.kinds, StoreKind::Count);
  images = std::ranges::count_if(tail.loads, [&](const View &view) {
    return std::ranges::any_of(schedule.rows.axes, [&](AxisId axis) { return view.uses(axis); });
  });
  int64_t groups = ceilDiv(schedule.columns.size, kTransposedColumns);
  int64_t pieces = groups * rowsPerUnit / kWgmmaRows;
  int64_t room = schedule.consumerRegisters - schedule.registersForSums() - kForAddresses -
                 4 * std::ssize(nest.epilogueOperands);
  auto fits = [&] {
    int64_t working = kPerImage + width * (std::ssize(tail.loads) - images + words + 2);
    int64_t before = kPerImage * images * std::max<int64_t>(piecesAhead, 1);
    int64_t after = kPerImage * images * std::min(piecesAhead + 1, pieces) + working - kFreedFirst;
    int64_t rows = schedule.rows.axes.size() > 1 && pieces > 1 ? rowsPerUnit / 2 / width : 0;
    return std::max(before, after) + kPerRow * rows + (carriesSums ? words * groups * width : 0) <=
           room;
  };
  int64_t widest = width, furthest = images > 0 ? std::min(pieces, ceilDiv(kMostAhead, images)) : 0;
  for (bool carries : {carriesSums, false})
    for (int64_t nearest : {std::min<int64_t>(furthest, 1), int64_t{0}})
      for (width = widest; width >= 4; width /= 2)
        for (piecesAhead = furthest; piecesAhead >= nearest; --piecesAhead)
          if (carriesSums = carries; fits())
            return;
  objection = "the tile leaves it too few registers";
}

std::string objectionToRewriting(const Nest &nest, const HopperSchedule &schedule) {
  size_t input = present(nest.prologue).input;
  const View &view = nest.inputs[input];
  const HopperOperand &operand = schedule.operands.at(input);
  int64_t width = kFullAlignment / bytesOf(view.type);
  const Walk &along = operand.liesAlongSide ? schedule.sideOf(input) : schedule.reduction;
  if (operand.gather)
    return "the tile gathers that input";
  if (operand.isKept || operand.copies > 1 || schedule.slideOf(input).isAlongSide)
    return "the tile keeps that input, or has a panel of it for each tap";
  if (!isHalf(view.type) || runWidth(nest, view, along, width) != width)
    return "the tile does not load that input in whole runs of eight 16-bit elements";
  if (schedule.consumerRegisters - schedule.registersForSums() <
      kForAddresses + kRewritingRegisters)
    return "the tile leaves it too few registers";
  return "";
}

} // namespace conv
