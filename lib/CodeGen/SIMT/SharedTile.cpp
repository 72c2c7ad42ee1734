#include "SharedTile.h"

#include "conv/CodeGen/Feeding.h"
#include "conv/CodeGen/Ptx.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <bit>
#include <map>

namespace conv::simt {

/// The bits of the result that lie equally far from their bit of the thread move together. The
/// range ends at all the bits that can be set.
Index ofThisThread(Kernel &k, llvm::function_ref<int64_t(int64_t)> valueOf) {
  using namespace mlir::arith;
  std::map<int, int64_t> movedBy;
  int64_t reach = 0;
  for (int from = 0; k.thread.range().high >> from != 0; ++from) {
    auto value = static_cast<uint64_t>(valueOf(int64_t{1} << from));
    reach |= value;
    for (; value != 0; value &= value - 1)
      movedBy[std::countr_zero(value) - from] |= int64_t{1} << from;
  }
  Value result = k.integer(0, 32);
  for (auto [distance, bits] : movedBy) {
    Value part = AndIOp::create(k.b, k.thread.get(k, 32), k.integer(bits, 32));
    Value count = k.integer(std::abs(distance), 32);
    part =
        distance < 0 ? Value(ShRUIOp::create(k.b, part, count)) : ShLIOp::create(k.b, part, count);
    result = XOrIOp::create(k.b, result, part);
  }
  return {k, result, {0, reach}};
}

mlir::Type wordsOf(Code &code, int64_t bytes) {
  if (bytes > 4)
    return code.vectorOf(ElementType::I32, bytes / 4);
  return code.b.getIntegerType(8 * bytes);
}

SharedAccess::SharedAccess(Kernel &k, const SharedLayout &layout, int64_t start,
                           llvm::function_ref<Cell(int64_t)> placeOfThread)
    : k(k), layout(layout), start(start),
      own(ofThisThread(k, [&](int64_t thread) { return layout.offsetOf(placeOfThread(thread)); })) {
}

/// Only the bits that both parts set need an exclusive or. They lie below those of a stage's start.
Value SharedAccess::at(Index stage, Cell shift) const {
  int64_t offset = layout.offsetOf(shift), flipped = offset & own.range().high;
  Index base = own + (stage.isConstant() ? 0 : stage);
  if (flipped != 0)
    base = {k, mlir::arith::XOrIOp::create(k.b, base.get(k, 32), k.integer(flipped, 32)),
            base.range()};
  return k.advance(k.local, base + (stage.isConstant() ? stage : 0) + (start + offset - flipped));
}

SharedTile::SharedTile(Kernel &k, const SimtSchedule &schedule, size_t input)
    : k(k), schedule(schedule), input(input), operand(schedule.operands.at(input)),
      layout(schedule, input, *k.target.family),
      writes(k, layout, operand.offset,
             [&](int64_t thread) { return schedule.spotOf(input, thread, 0); }),
      reads(k, layout, operand.offset, [&](int64_t thread) {
        int64_t lane = thread % schedule.fragment.instruction->lanes;
        auto [side, depth] = schedule.fragment.readOf(input, lane, operand.liesAlongSide);
        return Cell{schedule.warpStart(input, thread) + side, depth};
      }) {}

Value SharedTile::homeOf(int64_t run, Index stage) const {
  return writes.at(stage, schedule.spotOf(input, 0, run));
}

Value SharedTile::converted(Value run) const {
  ElementType type = k.nest.inputs[input].type;
  if (schedule.sharedType() != type)
    run = k.narrow(k.widen(k.reinterpret(run, k.vectorOf(type, operand.width)), type),
                   schedule.sharedType());
  if (schedule.fragment.instruction->rounds)
    run = ptx::roundToTf32(k, k.reinterpret(run, k.vectorOf(type, operand.width)));
  return run;
}

/// Transposes two words of two elements each, or four of four.
static Values transposedWords(Code &code, llvm::ArrayRef<Value> words) {
  if (words.size() == 2) {
    Value low = gpu::pickBytes(code, words[0], words[1], {0, 1, 4, 5});
    return {low, gpu::pickBytes(code, words[0], words[1], {2, 3, 6, 7})};
  }
  Values result;
  for (std::array picks : {std::array{0, 4, 1, 5}, std::array{2, 6, 3, 7}}) {
    Value upper = gpu::pickBytes(code, words[0], words[1], picks);
    Value lower = gpu::pickBytes(code, words[2], words[3], picks);
    result.append(transposedWords(code, {upper, lower}));
  }
  return result;
}

/// The columns of `runs`, each of which has `width` elements of `bytes` bytes.
static Values columnsOf(Code &code, llvm::ArrayRef<Value> runs, int64_t width, int64_t bytes) {
  // Where both sides have whole words, one instruction places two elements.
  int64_t together = std::min(width, std::ssize(runs)) * bytes >= 4 ? 4 / bytes : 1;
  auto type = mlir::VectorType::get(width / together, code.b.getIntegerType(8 * bytes * together));
  std::vector<Values> columns(width);
  for (; !runs.empty(); runs = runs.drop_front(together))
    for (int64_t first = 0; first < width; first += together) {
      Values square = llvm::map_to_vector(runs.take_front(together), [&](Value run) {
        return code.element(code.reinterpret(run, type), first / together);
      });
      for (auto [column, part] :
           llvm::enumerate(together > 1 ? transposedWords(code, square) : square))
        columns[first + column].push_back(part);
    }
  return llvm::map_to_vector(columns, [&](const Values &parts) { return code.pack(parts); });
}

void SharedTile::deposit(mlir::ValueRange runs, Index stage) const {
  for (int64_t first = 0; first < std::ssize(runs); first += operand.stack) {
    Values pieces = llvm::map_to_vector(runs.slice(first, operand.stack),
                                        [&](Value run) { return converted(run); });
    if (operand.isTransposed())
      pieces = columnsOf(k, pieces, operand.width, bytesOf(schedule.sharedType()));
    Cell spot = schedule.spotOf(input, 0, first);
    for (Value piece : pieces) {
      k.store(writes.at(stage, spot), piece);
      ++spot.at(operand.readsAlongSide ? 0 : 1);
    }
  }
}

Value SharedTile::readFragment(Index stage, Cell corner) const {
  const Fragment &fragment = schedule.fragment;
  if (fragment.instruction->feed == Feed::Matrices)
    return k.pack(ptx::loadMatrices(k, reads.at(stage, corner), operand.liesAlongSide));
  int64_t bytes = fragment.readBytes(operand.liesAlongSide);
  bool transposes = operand.liesAlongSide && fragment.instruction->feed == Feed::DepthVectors;
  Values words;
  for (int64_t done = 0; done < fragment.laneBytes(input); done += bytes) {
    Value pointer = reads.at(stage, {corner[0], corner[1] + done / bytesOf(schedule.sharedType())});
    Value read = transposes ? amd::loadTransposed(k, pointer) : k.load(pointer, wordsOf(k, bytes));
    if (bytes == fragment.laneBytes(input))
      return read;
    for (int64_t word = 0; word < bytes / 4; ++word)
      words.push_back(k.element(read, word));
  }
  return k.pack(words);
}

} // namespace conv::simt
