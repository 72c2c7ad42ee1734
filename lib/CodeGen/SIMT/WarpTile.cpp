#include "WarpTile.h"

#include "SharedTile.h"
#include "conv/CodeGen/Gpu.h"

namespace conv::simt {

WarpTile::WarpTile(Kernel &k, const SimtSchedule &schedule)
    : k(k), schedule(schedule), fragment(schedule.fragment), instruction(*fragment.instruction),
      turns{schedule.warpSide(0) / fragment.instructionSide(0),
            schedule.warpSide(1) / fragment.instructionSide(1)},
      valuesEach(instruction.engine == Engine::Mfma ? 1 : instruction.sums.elements),
      laneRows(turns[0] * std::ssize(fragment.offsets[0])),
      laneColumns(turns[1] * std::ssize(fragment.offsets[1])) {}

Values WarpTile::zeros() const {
  mlir::Type type = k.typeOf(k.nest.sumType());
  if (valuesEach != instruction.sums.elements)
    type = k.vectorOf(k.nest.sumType(), instruction.sums.elements);
  return Values(turns[0] * turns[1] * valuesEach, k.zero(type));
}

Index WarpTile::firstPlace(size_t input) const {
  return ofThisThread(k, [&](int64_t thread) {
    return fragment.placeOfSum(thread % instruction.lanes, 0).at(input) * fragment.sideSpread;
  });
}

Value WarpTile::operandOf(size_t input, llvm::ArrayRef<Value> fragments, int64_t turn,
                          int64_t deep) const {
  const Layout &layout = fragment.layoutOf(input);
  int64_t side = fragment.instructionSide(input), perFragment = fragment.sides.at(input) / side;
  int64_t first = input == 0 ? 0 : schedule.warpSide(0) / fragment.sides[0];
  Value registers = fragments[first + turn / perFragment];
  turn %= perFragment;
  int64_t perWord = 4 / bytesOf(instruction.type), count = layout.elements / perWord;
  if (instruction.feed != Feed::Matrices)
    return k.slice(registers, (turn + deep) * count, count);
  Values words;
  for (int64_t word = 0; word < count; ++word) {
    auto [along, within] = layout.placeOf(0, word * perWord);
    Cell halves{(turn * side + along) / 8,
                (deep * instruction.depth + within) * 2 / fragment.depth};
    words.push_back(k.element(registers, perFragment == 1 ? halves[0] + 2 * halves[1]
                                                          : 2 * halves[0] + halves[1]));
  }
  return k.pack(words);
}

/// Instructions that add to the same sums are as far apart as can be, so that none waits.
void WarpTile::multiply(llvm::ArrayRef<Value> fragments, Values &sums) const {
  for (int64_t deep = 0; deep < fragment.depth / instruction.depth; ++deep) {
    std::array<Values, 2> operands;
    for (size_t input : {0, 1})
      for (int64_t turn = 0; turn < turns.at(input); ++turn)
        operands.at(input).push_back(operandOf(input, fragments, turn, deep));
    for (int64_t i = 0; i < turns[0]; ++i)
      for (int64_t j = 0; j < turns[1]; ++j) {
        std::array pair{operands[0][i], operands[1][j]};
        auto held = llvm::MutableArrayRef(sums).slice((i * turns[1] + j) * valuesEach, valuesEach);
        llvm::copy(gpu::multiply(k, instruction, pair.at(fragment.exchanges),
                                 pair.at(!fragment.exchanges), llvm::ArrayRef<Value>(held)),
                   held.begin());
      }
  }
}

Values WarpTile::arranged(llvm::ArrayRef<Value> sums) const {
  Values matrix(laneRows * laneColumns);
  for (int64_t number = 0; number < turns[0] * turns[1]; ++number)
    for (int64_t element = 0; element < instruction.sums.elements; ++element) {
      auto rankOf = [&](size_t input, int64_t turn) {
        const Extents &offsets = fragment.offsets.at(input);
        return turn * std::ssize(offsets) +
               (llvm::find(offsets, fragment.placeOfSum(0, element).at(input)) - offsets.begin());
      };
      matrix[rankOf(0, number / turns[1]) * laneColumns + rankOf(1, number % turns[1])] =
          valuesEach == instruction.sums.elements ? sums[number * valuesEach + element]
                                                  : k.element(sums[number], element);
    }
  return matrix;
}

} // namespace conv::simt
