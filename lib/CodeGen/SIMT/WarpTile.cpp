#include "WarpTile.h"

#include "conv/CodeGen/Ptx.h"

namespace conv {

Value sharedAt(Kernel &k, const SimtSchedule &schedule, size_t input, Index stage, Index side,
               Index deep) {
  const SimtOperand &operand = schedule.operands.at(input);
  Index line = operand.liesAlongSide ? deep : side, within = operand.liesAlongSide ? side : deep;
  return k.advance(k.local, stage * schedule.stageBytes + line * operand.pitch +
                                within * bytesOf(schedule.sharedType()) + operand.offset);
}

WarpTile::WarpTile(Kernel &k, const SimtSchedule &schedule)
    : k(k), schedule(schedule), fragment(schedule.fragment), instruction(*fragment.instruction),
      lane(k.thread % instruction.lanes),
      extent{schedule.rows.size / schedule.warpRows, schedule.columns.size / schedule.warpColumns},
      start{k.thread / instruction.lanes / schedule.warpColumns * extent[0],
            k.thread / instruction.lanes % schedule.warpColumns * extent[1]},
      turns{extent[0] / fragment.instructionSide(0), extent[1] / fragment.instructionSide(1)},
      laneRows(turns[0] * std::ssize(fragment.offsets[0])),
      laneColumns(turns[1] * std::ssize(fragment.offsets[1])) {}

/// Bits of the lane whose steps double from one to the next are taken together.
Index WarpTile::ofThisLane(llvm::function_ref<int64_t(int64_t)> coordinateOf,
                           int64_t spread) const {
  Index sum = 0;
  for (int64_t low = 1, high = 2; low < instruction.lanes; low = high, high *= 2) {
    int64_t step = coordinateOf(low);
    while (high < instruction.lanes && coordinateOf(high) == step * high / low)
      high *= 2;
    if (step != 0)
      sum = sum + lane / low % (high / low) * (step * spread);
  }
  return sum;
}

Index WarpTile::placeOf(size_t input, int64_t number) const {
  Index within = ofThisLane([&](int64_t it) { return fragment.placeOfSum(it, 0).at(input); },
                            fragment.sideSpread);
  return start.at(input) + within + fragment.offsetOf(input, number);
}

std::vector<Values> WarpTile::loadFragments(size_t input, Index stage, int64_t deep) {
  bool loadsMatrices = instruction.feed == Feed::Matrices;
  bool transposes = schedule.operands.at(input).liesAlongSide;
  const Layout &layout = fragment.layoutOf(input);
  Index side, depth;
  if (loadsMatrices) {
    // Each lane names a line of one of four matrices, of which the side's halves vary first.
    side = transposes ? lane / 8 % 2 * 8 : lane % 16;
    depth = lane / 16 * (fragment.depth / 2) + (transposes ? lane % 8 : 0);
  } else {
    side = ofThisLane([&](int64_t it) { return layout.placeOf(it, 0)[0]; }, fragment.sideSpread);
    depth = ofThisLane([&](int64_t it) { return layout.placeOf(it, 0)[1]; }, fragment.depthSpread);
  }
  mlir::VectorType type =
      k.vectorOf(instruction.type, layout.elements * fragment.sideSpread * fragment.depthSpread);
  std::vector<Values> fragments;
  for (int64_t first = 0; first < extent.at(input); first += fragment.sides.at(input)) {
    Value pointer =
        sharedAt(k, schedule, input, stage, start.at(input) + side + first, depth + deep);
    fragments.push_back(loadsMatrices ? ptx::loadMatrices(k, pointer, transposes)
                                      : Values{k.load(pointer, type)});
  }
  return fragments;
}

Value WarpTile::operandOf(size_t input, const std::vector<Values> &fragments, int64_t turn,
                          int64_t level) {
  const Layout &layout = fragment.layoutOf(input);
  int64_t side = fragment.instructionSide(input), perFragment = fragment.sides.at(input) / side;
  const Values &registers = fragments[turn / perFragment];
  turn %= perFragment;
  if (instruction.feed != Feed::Matrices)
    return layout.elements == 1 ? k.element(registers[0], turn + level)
                                : k.slice(registers[0], level * layout.elements, layout.elements);
  Values words;
  for (int64_t element = 0; element < layout.elements; element += 4 / bytesOf(instruction.type)) {
    auto [along, deep] = layout.placeOf(0, element);
    int64_t half = (turn * side + along) / 8;
    words.push_back(registers[half + (level * instruction.depth + deep) * 2 / fragment.depth * 2]);
  }
  return k.pack(words);
}

void WarpTile::multiply(Index stage, Values &sums) {
  // Where each sum of the first instruction is kept.
  Extents kept;
  for (int64_t element = 0; element < instruction.sums.elements; ++element) {
    auto rankOf = [&](size_t input) {
      const Extents &offsets = fragment.offsets.at(input);
      return llvm::find(offsets, fragment.placeOfSum(0, element).at(input)) - offsets.begin();
    };
    kept.push_back(rankOf(0) * laneColumns + rankOf(1));
  }
  for (int64_t deep = 0; deep < schedule.reduction.size; deep += fragment.depth) {
    std::array fragments{loadFragments(0, stage, deep), loadFragments(1, stage, deep)};
    for (int64_t i = 0; i < turns[0]; ++i)
      for (int64_t j = 0; j < turns[1]; ++j) {
        Value *first = &sums[i * laneRows / turns[0] * laneColumns + j * laneColumns / turns[1]];
        Values held = llvm::map_to_vector(kept, [&](int64_t place) { return first[place]; });
        for (int64_t level = 0; level < fragment.depth / instruction.depth; ++level) {
          auto operand = [&](size_t input) {
            return operandOf(input, fragments.at(input), input == 0 ? i : j, level);
          };
          Value a = operand(fragment.exchanges), b = operand(!fragment.exchanges);
          held = gpu::multiply(k, instruction, a, b, held);
        }
        for (auto [place, sum] : llvm::zip(kept, held))
          first[place] = sum;
      }
  }
}

} // namespace conv
