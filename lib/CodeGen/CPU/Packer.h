// Brings the inputs of a CPU contraction's task to where its register tiles read them.
#pragma once

#include "Prefetcher.h"

namespace conv {

/// The arrays in a thread's scratch memory, in words. Runs are stored as whole vectors, so each
/// line has a vector to spare, which also keeps lines from sharing cache sets.
struct Scratch {
  int64_t panelColumns, panels, deepPitch, rowPitch, columnPitch;
  /// The first input is at the start.
  int64_t second, untransposed, zeros, starts, sums, addresses, addressCount;

  Scratch(const CpuSchedule &schedule, int64_t lanes);

  int64_t bytes() const {
    return addresses * int64_t{sizeof(float)} + Prefetcher::bytesFor(addressCount);
  }
};

class Packer {
public:
  Packer(Kernel &k, const CpuSchedule &schedule, const TaskWalker &walker);

  void packStep(Index step);
  void packStrip(Index step, Index strip);

  Value scratchAt(Index offset) { return k.advance(k.local, offset, sizeof(float)); }
  /// Depths count words. Where rows are packed strip by strip, `row` counts from the strip's first.
  Value firstAt(Index row, Index deep);
  Value secondAt(Index column, Index deep);
  /// What the sums of a vector of columns start from in this step.
  Value startOfSums(Index column);
  Index wordsIn(Index positions) const {
    return (positions + (schedule.perWord - 1)) / schedule.perWord;
  }
  /// An input's stretch where it lies, or a line of zeros if it is padding.
  Value inPlace(size_t input, const Point &side, const TaskWalker::Stretch &stretch);

  const Scratch scratch;

private:
  /// Gives the address of a word, by its place on the input's side and its depth.
  using Destination = llvm::function_ref<Value(Index, Index)>;

  /// Packs `count` rows or columns from `first` on, or the whole step if its lines lie along a
  /// side.
  void packAlongDepth(size_t input, Index step, Index first, Index count, Destination destination);
  void packAlongSide(size_t input, Index step, Destination destination);
  Value asWords(Value stored, ElementType type);
  bool hasExcess() const { return schedule.perWord > 1 && isInteger(k.nest.sumType()); }
  void sumExcess(Index step);
  void transposeStretches(Index step, Index column);
  void packAndTranspose(Index step, Index column);
  void storeTransposed(const Values &lines, Index column, Index deep);

  Kernel &k;
  const CpuSchedule &schedule;
  const TaskWalker &walker;
  int64_t lanes;
  mlir::VectorType vector;
};

} // namespace conv
