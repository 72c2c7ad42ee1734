#include "Comparisons.h"

#include "conv/Dialect/Kernel/Launches.h"

using namespace mlir;

namespace conv {

static bool mayOverlap(const View &first, const View &second, ArrayRef<Value> buffers) {
  auto placeOf = [&](const View &view) {
    kernel::Place place = kernel::placeOf(buffers[view.address.buffer]);
    return std::pair(place.buffer, place.offset + view.address.offset);
  };
  // Strides may be negative, but not in the workspace, where alone offsets differ.
  auto endsBefore = [&](const View &a, const View &b) {
    Size bytes = a.bytes();
    return isKnownAtMost(placeOf(a).second + (bytes.typical() < 1 ? Size(1) : bytes),
                         placeOf(b).second);
  };
  return placeOf(first).first == placeOf(second).first && !endsBefore(first, second) &&
         !endsBefore(second, first);
}

static bool areIndependent(kernel::NestOp first, kernel::NestOp second) {
  SmallVector<Value> buffers;
  std::array nests{kernel::readNest(first, buffers).nest, kernel::readNest(second, buffers).nest};
  // The second of a pair counts on the first to wait, and a launch whose result is kept may not
  // run.
  bool areApart = first->getParentOp() == second->getParentOp() && !first->hasAttr(kernel::kKept) &&
                  !second->hasAttr(kernel::kKept);
  for (size_t writer : {0, 1})
    nests.at(1 - writer).forEachView([&](const View &view) {
      for (const View *written : nests.at(writer).writtenViews())
        areApart &= !mayOverlap(view, *written, buffers);
    });
  return areApart;
}

std::vector<Pairing> pairUp(ArrayRef<kernel::NestOp> ops) {
  std::vector pairings(ops.size(), Pairing::None);
  for (size_t i = 1; i < ops.size(); ++i)
    if (pairings[i - 1] == Pairing::None && areIndependent(ops[i - 1], ops[i])) {
      pairings[i - 1] = Pairing::First;
      pairings[i] = Pairing::Second;
    }
  return pairings;
}

bool haveOneKernel(kernel::NestOp first, kernel::NestOp second) {
  // For each view: what it says, and the first operand that has its buffer.
  auto viewsOf = [](kernel::NestOp op) {
    SmallVector<Value> buffers;
    return llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      auto view = operand.getDefiningOp<kernel::ViewOp>();
      buffers.push_back(view.getBuffer());
      return std::tuple(view->getAttrDictionary(), operand.getType(),
                        llvm::find(buffers, buffers.back()) - buffers.begin());
    });
  };
  auto areEquivalent = [](Region &a, Region &b) {
    return OperationEquivalence::isRegionEquivalentTo(&a, &b,
                                                      OperationEquivalence::IgnoreLocations);
  };
  return first->getName() == second->getName() &&
         first->getAttrDictionary() == second->getAttrDictionary() &&
         viewsOf(first) == viewsOf(second) &&
         llvm::equal(first->getRegions(), second->getRegions(), areEquivalent);
}

} // namespace conv
