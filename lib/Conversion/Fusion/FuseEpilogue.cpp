#include "../Raising/Neighbours.h"
#include "IdleBroadcasts.h"
#include "Producers.h"
#include "ScalarBody.h"
#include "Tail.h"
#include "conv/Dialect/Conv/Problems.h"
#include "conv/Passes.h"
#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;
using linalg::LinalgOp;

namespace conv {

#define GEN_PASS_DEF_FUSEEPILOGUEPASS
#include "conv/Passes.h.inc"

namespace {

class Fusion {
public:
  explicit Fusion(ConvOp op) : op(op), extras(op.getExtras().size()) {
    layouts[op->getResult(0)] = resultOf(op).layout;
  }

  void run() {
    SmallVector<Operation *> tail = tailOf(
        op, [&](Operation *user) { return isa<LinalgOp>(user) && accepts(cast<LinalgOp>(user)); },
        [&](Operation *last) { return mayStore(last->getResultTypes()[0]); });
    if (tail.empty())
      return;
    Value last = tail.back()->getResult(0);
    op->moveAfter(tail.back());
    YieldOp yield = yieldOf(op);
    ImplicitLocOpBuilder b(op.getLoc(), yield);
    scalars[op->getResult(0)] = narrowedElement(b, yield.getValue(), op->getResult(0));
    for (Operation *link : tail)
      absorb(b, cast<LinalgOp>(link), /*isStored=*/link == tail.back());
    Value result = scalars.at(last);
    if (result.getType().isInteger(8))
      result = arith::ExtSIOp::create(b, b.getI32Type(), result);
    yield->setOperand(0, result);

    setResult(op, {cast<RankedTensorType>(last.getType()), layouts.at(last)});
    last.replaceAllUsesWith(op->getResult(0));
    for (Operation *link : llvm::reverse(tail))
      link->erase();
  }

private:
  bool mayStore(Type result) {
    return isPlainTensor(result) &&
           givesResult(elementTypeOf(getElementTypeOrSelf(op->getOperand(0))),
                       elementTypeOf(getElementTypeOrSelf(result)));
  }

  /// Gives each loop the letter of the dimension of the convolution's result that it runs along. A
  /// dimension of extent 1 may be indexed by zero, and then takes a loop that runs once.
  std::optional<std::string> nameLoops(LinalgOp link) {
    std::string letters(link.getNumLoops(), '?'), all = resultOf(op).layout;
    for (OpOperand &operand : link->getOpOperands()) {
      if (!layouts.contains(operand.get()) || !link.payloadUsesValueFromOperand(&operand))
        continue;
      for (auto [letter, index] :
           llvm::zip(layouts.at(operand.get()), link.getMatchingIndexingMap(&operand).getResults()))
        if (auto loop = dyn_cast<AffineDimExpr>(index))
          if (char known = std::exchange(letters[loop.getPosition()], letter);
              known != '?' && known != letter)
            return std::nullopt;
    }
    for (auto [letter, range] : llvm::zip(letters, link.getStaticLoopRanges()))
      if (size_t unused = all.find_first_not_of(letters); letter == '?' && range == 1 &&
                                                          unused != std::string::npos &&
                                                          resultOf(op).extent(all[unused]) == 1)
        letter = all[unused];
    return std::ranges::is_permutation(letters, all) ? std::optional(letters) : std::nullopt;
  }

  /// '0' stands for a dimension that is indexed by zero.
  std::string layoutOf(LinalgOp link, OpOperand &operand) const {
    std::string layout;
    for (AffineExpr index : link.getMatchingIndexingMap(&operand).getResults())
      layout += isa<AffineDimExpr>(index) ? loops.at(link)[cast<AffineDimExpr>(index).getPosition()]
                                          : '0';
    return layout;
  }

  bool accepts(LinalgOp link) {
    OpOperand &init = *link.getDpsInitOperand(0);
    if (!link.hasPureTensorSemantics() || !link.getMatchingIndexingMap(&init).isPermutation() ||
        !fitsEpilogue(*link.getBlock()))
      return false;
    for (OpOperand &operand : link->getOpOperands()) {
      Value value = operand.get();
      if (!link.payloadUsesValueFromOperand(&operand) || uniformValueOf(value))
        continue;
      if (!isIndexedPlainly(link, operand) ||
          (!layouts.contains(value) && (!isPlainTensor(value.getType()) || ++extras > kMostExtras)))
        return false;
    }
    std::optional<std::string> letters = nameLoops(link);
    if (!letters)
      return false;
    loops[link] = *letters;
    layouts[link->getResult(0)] = layoutOf(link, init);
    return true;
  }

  Value elementOf(ImplicitLocOpBuilder &b, LinalgOp link, OpOperand &operand) {
    Value value = operand.get();
    if (!link.payloadUsesValueFromOperand(&operand))
      return nullptr;
    if (scalars.contains(value))
      return scalars.at(value);
    if (TypedAttr constant = uniformValueOf(value))
      return createWidenedConstant(b, constant);
    ImplicitLocOpBuilder outside(link.getLoc(), op);
    LaidOut extra = withoutUnits(outside, {value, layoutOf(link, operand)}, loops.at(link));
    return narrowedElement(b, epilogueArgumentFor(op, extra), value);
  }

  void absorb(ImplicitLocOpBuilder &b, LinalgOp link, bool isStored) {
    SmallVector<Value> arguments;
    for (OpOperand *operand : link.getOpOperandsMatchingBBargs())
      arguments.push_back(elementOf(b, link, *operand));
    b.setLoc(link.getLoc());
    Value result = copyBody(b, *link.getBlock(), arguments, isStored);
    scalars[link->getResult(0)] = result;
  }

  ConvOp op;
  size_t extras;
  DenseMap<Operation *, std::string> loops;
  /// Of the results of the convolution and of its tail: the layout, and the value in the epilogue.
  DenseMap<Value, std::string> layouts;
  DenseMap<Value, Value> scalars;
};

} // namespace

/// The batch may be dynamic.
static bool isStaticButForOne(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.getNumDynamicDims() <= 1;
}

/// Upstream knows what TOSA's elementwise ops mean, so a tail of them becomes linalg first.
static LogicalResult lowerTosaTail(ConvOp op, Operation *root) {
  auto isElementwise = [](Operation *user) {
    return (user->hasTrait<OpTrait::tosa::TosaElementwiseOperator>() ||
            isa<tosa::RescaleOp, tosa::ClampOp, tosa::SigmoidOp, tosa::TanhOp, tosa::ErfOp,
                tosa::CastOp, tosa::MulOp, tosa::NegateOp>(user)) &&
           llvm::all_of(llvm::concat<Type>(user->getOperandTypes(), user->getResultTypes()),
                        isStaticButForOne);
  };
  SmallVector<Operation *> tail = tailOf(op, isElementwise, [](Operation *) { return true; });
  if (tail.empty())
    return success();
  TypeConverter sameTypes;
  sameTypes.addConversion([](Type type) { return type; });
  RewritePatternSet patterns(op.getContext());
  tosa::populateTosaToLinalgConversionPatterns(sameTypes, &patterns);
  tosa::populateTosaRescaleToArithConversionPatterns(&patterns);
  ConversionTarget target(*op.getContext());
  target.markUnknownOpDynamicallyLegal([](Operation *built) -> std::optional<bool> {
    return isa<tosa::TosaDialect>(built->getDialect()) ? std::nullopt : std::optional(true);
  });
  if (failed(applyPartialConversion(tail, target, std::move(patterns))))
    return failure();
  if (!resultOf(op).type().hasStaticShape()) {
    dropIdleBroadcasts(root);
    tidyUp(root);
  }
  return success();
}

/// A solver that an op names may not apply to anything else, and nothing follows an op in a call.
static SmallVector<ConvOp> fusableOpsIn(Operation *root) {
  SmallVector<ConvOp> ops;
  root->walk([&](ConvOp op) {
    if (!op.getSolver() && !resultOf(op).type().getEncoding() && !isa<CallOp>(op->getParentOp()))
      ops.push_back(op);
  });
  return ops;
}

namespace {
struct FuseEpilogue final : impl::FuseEpiloguePassBase<FuseEpilogue> {
  void runOnOperation() override {
    if (fusableOpsIn(getOperation()).empty())
      return;
    dropIdleBroadcasts(getOperation());
    // This may erase a dead loop, and the ops in it.
    tidyUp(getOperation());
    for (ConvOp op : fusableOpsIn(getOperation())) {
      foldNeighbours(op);
      if (failed(lowerTosaTail(op, getOperation())))
        return signalPassFailure();
      Fusion(op).run();
      foldNeighbours(op);
    }
    tidyUp(getOperation());
    llvm::for_each(fusableOpsIn(getOperation()), fuseProducers);
    tidyUp(getOperation());
  }
};
} // namespace

} // namespace conv
