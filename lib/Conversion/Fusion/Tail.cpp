#include "Tail.h"

using namespace mlir;

namespace conv {

/// An epilogue is repeated for every register of a tile.
constexpr size_t kLongestTail = 24;

SmallVector<Operation *> tailOf(Operation *head, function_ref<bool(Operation *)> accepts,
                                function_ref<bool(Operation *)> mayEnd) {
  SmallVector<Operation *> tail;
  llvm::SmallPtrSet<Operation *, 4> waiting(head->user_begin(), head->user_end());
  size_t length = 0;
  for (Operation *op = head->getNextNode(); op && !waiting.empty(); op = op->getNextNode()) {
    if (!waiting.erase(op))
      continue;
    if (tail.size() == kLongestTail || op->getNumResults() != 1 || !accepts(op))
      break;
    tail.push_back(op);
    if (waiting.empty() && mayEnd(op))
      length = tail.size();
    waiting.insert(op->user_begin(), op->user_end());
  }
  tail.truncate(length);
  return tail;
}

} // namespace conv
