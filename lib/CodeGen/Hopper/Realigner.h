// Stores a warp's 16 staged rows where they start inside a sector, as those of an odd length do.
// Each row is cut where its own sectors start, so only its two ends in the tile fill parts of one.
#pragma once

#include "conv/CodeGen/Kernel.h"

namespace conv::hopper {

class Realigner {
public:
  using RowPoint = llvm::function_ref<Point(Index)>;
  /// Gives the address of a byte of a staged row. A sector's worth before the first is spare.
  using StagedByte = llvm::function_ref<Value(Index, Index)>;

  Realigner(Kernel &k, const TiledWalk &columns, Index firstColumn, RowPoint rowPoint,
            StagedByte stagedAt);

  /// Stores the `count` staged columns, which are the tile's from `first` on. A tile that does not
  /// lie within one run of the output is left to `flushPlainly`.
  void flush(int64_t first, int64_t count, llvm::function_ref<void()> flushPlainly) const;

private:
  struct Row {
    Condition isStored;
    /// The tile's first element, and the bytes before that in its sector.
    Value start;
    Index lead;
  };

  Row rowNumbered(Index row) const;
  Value loadVector(Index row, Index byte) const;
  void storeSectors(int64_t firstByte, int64_t stagedBytes) const;
  void storeEnd(bool isLast, int64_t firstByte) const;

  Kernel &k;
  const TiledWalk &columns;
  Index firstColumn, lane;
  RowPoint rowPoint;
  StagedByte stagedAt;
  int64_t bytes;
  Condition isInOneRun;
};

} // namespace conv::hopper
