#include "Realigner.h"

#include "conv/CodeGen/Ptx.h"
#include "conv/Schedule/Hopper.h"

namespace conv::hopper {

Realigner::Realigner(Kernel &k, const TiledWalk &columns, Index firstColumn, RowPoint rowPoint,
                     StagedByte stagedAt)
    : k(k), columns(columns), firstColumn(std::move(firstColumn)), lane(k.thread % 32),
      rowPoint(rowPoint), stagedAt(stagedAt), bytes(bytesOf(k.nest.output.type)) {
  Index place = k.placed(Point(k.nest), columns, this->firstColumn)[columns.inner()];
  isInOneRun = place + (columns.size - 1) < k.nest[columns.inner()].extent;
}

Realigner::Row Realigner::rowNumbered(Index row) const {
  const View &output = k.nest.output;
  Point point = k.placed(rowPoint(row), columns, firstColumn);
  return {k.isInBounds(output, point), k.pointerTo(output, point),
          point.offsetIn(output) % (kSectorBytes / bytes) * bytes};
}

/// The 16 bytes from `byte` on, which is as well aligned as the rows of the output are.
Value Realigner::loadVector(Index row, Index byte) const {
  int64_t aligned = bytes * runWidth(k.nest, k.nest.output, columns, kFullAlignment / bytes);
  bool splitsWords = aligned < 4;
  int64_t each = std::max<int64_t>(aligned / 4, 1);
  Value start = stagedAt(row, splitsWords ? byte / 4 * 4 : byte);
  Values words;
  for (int64_t word = 0; word < (splitsWords ? 5 : 4); word += each) {
    Value loaded = k.load(k.advance(start, word * 4), k.vectorOf(ElementType::I32, each));
    for (int64_t within = 0; within < each; ++within)
      words.push_back(k.element(loaded, within));
  }
  for (int64_t word = 0; splitsWords && word < 4; ++word)
    words[word] = ptx::wordFrom(k, words[word], words[word + 1], byte / 2 % 2);
  return k.pack(llvm::ArrayRef(words).take_front(4));
}

/// Stores the whole sectors that end among the staged bytes.
void Realigner::storeSectors(int64_t firstByte, int64_t stagedBytes) const {
  int64_t lanesPerRow = stagedBytes / kFullAlignment;
  Index place = lane % lanesPerRow * kFullAlignment;
  for (int64_t firstRow = 0; firstRow < 16; firstRow += 32 / lanesPerRow) {
    Index number = lane / lanesPerRow + firstRow;
    Row row = rowNumbered(number);
    Condition isWhole = row.lead < (place + firstByte) / kSectorBytes * kSectorBytes + 1;
    Value vector = loadVector(number, place - row.lead);
    ptx::storeIf(k, row.isStored & isWhole, k.advance(row.start, place - row.lead + firstByte),
                 vector);
  }
}

/// Stores the part of a sector that each row starts or ends with.
void Realigner::storeEnd(bool isLast, int64_t firstByte) const {
  int64_t lanesPerRow = kSectorBytes / bytes;
  Index place = lane % lanesPerRow * bytes;
  k.loop(16 * lanesPerRow / 32, [&](Index round) {
    Index number = lane / lanesPerRow + round * (32 / lanesPerRow);
    Row row = rowNumbered(number);
    Index byte = place - row.lead + (isLast ? columns.size * bytes : 0);
    Condition isInEnd = isLast ? place < row.lead : (Index(0) < row.lead) & (row.lead < place + 1);
    Value element = k.load(stagedAt(number, byte - firstByte), k.vectorOf(k.nest.output.type, 1));
    ptx::storeIf(k, row.isStored & isInEnd, k.advance(row.start, byte), element);
  });
}

void Realigner::flush(int64_t first, int64_t count, llvm::function_ref<void()> flushPlainly) const {
  bool isLast = first + count == columns.size;
  k.branch(
      isInOneRun,
      [&] {
        if (first == 0)
          storeEnd(/*isLast=*/false, 0);
        storeSectors(first * bytes, count * bytes);
        if (isLast) {
          storeEnd(/*isLast=*/true, first * bytes);
          return Values();
        }
        // The last staged sector becomes the spare one, for the columns that follow.
        Index half = lane % 2 * kFullAlignment - kSectorBytes;
        Value carried =
            k.load(stagedAt(lane / 2, half + count * bytes), k.vectorOf(ElementType::I32, 4));
        ptx::syncWarp(k);
        k.store(stagedAt(lane / 2, half), carried);
        return Values();
      },
      [&] {
        flushPlainly();
        return Values();
      });
}

} // namespace conv::hopper
