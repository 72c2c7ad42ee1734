// One input's tile in the stages of shared memory: the accesses to it, and the way of loaded runs
// into it.
#pragma once

#include "conv/CodeGen/Kernel.h"
#include "conv/Schedule/SharedLayout.h"

namespace conv::simt {

/// `valueOf` the thread that runs. That must be the exclusive or of its values for each bit.
Index ofThisThread(Kernel &k, llvm::function_ref<int64_t(int64_t)> valueOf);
/// The type in which `bytes` bytes are kept in registers, whatever they hold.
mlir::Type wordsOf(Code &code, int64_t bytes);

/// The addresses of one pattern of accesses. Most differ only by a constant.
class SharedAccess {
public:
  SharedAccess(Kernel &k, const SharedLayout &layout, int64_t start,
               llvm::function_ref<Cell(int64_t)> placeOfThread);

  /// The thread's place, moved by `shift`, in the stage that starts at byte `stage`.
  Value at(Index stage, Cell shift) const;

private:
  Kernel &k;
  const SharedLayout &layout;
  int64_t start;
  Index own;
};

class SharedTile {
public:
  SharedTile(Kernel &k, const SimtSchedule &schedule, size_t input);
  SharedTile(const SharedTile &) = delete;
  SharedTile &operator=(const SharedTile &) = delete;

  /// Where the thread's `run`th run starts.
  Value homeOf(int64_t run, Index stage) const;
  /// Writes the thread's runs of one step, as `Gather::load` gave them.
  void deposit(mlir::ValueRange runs, Index stage) const;
  /// The words of this lane's part of the warp's fragment that starts at `corner`.
  Value readFragment(Index stage, Cell corner) const;

private:
  /// A loaded run, in the type of shared memory.
  Value converted(Value run) const;

  Kernel &k;
  const SimtSchedule &schedule;
  size_t input;
  const SimtOperand &operand;
  SharedLayout layout;
  SharedAccess writes, reads;
};

} // namespace conv::simt
