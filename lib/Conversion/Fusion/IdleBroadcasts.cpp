#include "IdleBroadcasts.h"

#include "../Raising/KnownExtents.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace conv {

/// Whether `branch` tests that `source` has the extent 1 along `dim`.
static bool testsForUnit(scf::IfOp branch, Value source, int64_t dim, KnownExtents &known) {
  auto test = branch.getCondition().getDefiningOp<arith::CmpIOp>();
  return test && test.getPredicate() == arith::CmpIPredicate::eq &&
         matchPattern(test.getRhs(), m_One()) &&
         known.constant(known.ofNumber(test.getLhs()) - known.of(source, dim)) == 0;
}

static bool isIdleBroadcast(scf::IfOp branch) {
  if (branch.getNumResults() != 1 || !isMemoryEffectFree(branch))
    return false;
  Value source = branch.elseYield().getOperand(0), copied = branch.thenYield().getOperand(0);
  if (auto cast = copied.getDefiningOp<tensor::CastOp>())
    copied = cast.getSource();
  auto copy = copied.getDefiningOp<linalg::GenericOp>();
  if (!copy || copy->getNumOperands() != 2 || copy->getOperand(0) != source ||
      source.getParentBlock() == branch.elseBlock() ||
      copy.getBody()->getTerminator()->getOperand(0) != copy.getBody()->getArgument(0))
    return false;
  AffineMap from = copy.getIndexingMapsArray().front(), to = copy.getIndexingMapsArray().back();
  if (!to.isIdentity() || from.getNumResults() != to.getNumResults())
    return false;
  KnownExtents known(branch.getContext());
  return llvm::all_of(llvm::seq(to.getNumResults()), [&](unsigned dim) {
    return from.getResult(dim) == to.getResult(dim) ||
           (testsForUnit(branch, source, dim, known) &&
            known.constant(known.of(copied, dim) - known.of(source, dim)) == 0);
  });
}

void dropIdleBroadcasts(Operation *root) {
  root->walk([](scf::IfOp branch) {
    if (!isIdleBroadcast(branch))
      return;
    branch->replaceAllUsesWith(branch.elseYield().getOperands());
    branch.erase();
  });
}

} // namespace conv
