// `conv.call`, and the pass that makes one of each conv op.
#include "conv/Dialect/Conv/Hosting.h"
#include "conv/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace conv {

#define GEN_PASS_DEF_OUTLINEPASS
#include "conv/Passes.h.inc"

void CallOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : (*this)->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
  }
}

LogicalResult CallOp::verify() {
  if (!hasPureTensorSemantics() && !hasPureBufferSemantics())
    return emitOpError("takes tensors or memrefs, but not both");
  return success();
}

CallOp createCall(OpBuilder &b, ConvOp op, Value destination) {
  ImplicitLocOpBuilder apart(op.getLoc(), op.getContext());
  OwningOpRef<func::FuncOp> function = func::FuncOp::create(
      apart, "layer", apart.getFunctionType(op->getOperandTypes(), op->getResultTypes()));
  apart.setInsertionPointToStart(function->addEntryBlock());
  Operation *copy = apart.clone(*op);
  copy->setOperands(function->getArguments());
  func::ReturnOp::create(apart, copy->getResults());

  // With fresh flags, the tool's own options for printing would reach the text.
  std::string source;
  llvm::raw_string_ostream stream(source);
  function->print(stream, OpPrintingFlags().enableDebugInfo(false).printGenericOpForm(false));
  return CallOp::create(b, op.getLoc(), op->getResultTypes(), op->getOperands(), destination,
                        source);
}

static bool isStaticTensor(Type type) {
  return isa<RankedTensorType>(type) && cast<ShapedType>(type).hasStaticShape();
}

/// Shape inference leaves a cast between a refined result and the return.
static bool isReturnedCast(Operation &op) {
  return isa<tensor::CastOp>(op) && llvm::all_of(op.getUsers(), llvm::IsaPred<func::ReturnOp>);
}

static bool standsAlone(func::FuncOp function) {
  if (!function.getBody().hasOneBlock() ||
      !llvm::all_of(function.getArgumentTypes(), isStaticTensor))
    return false;
  DenseSet<Value> results;
  for (Value result : function.front().getTerminator()->getOperands()) {
    if (auto cast = result.getDefiningOp<tensor::CastOp>())
      result = cast.getSource();
    if (!result.getDefiningOp<ConvOp>() || !results.insert(result).second)
      return false;
  }
  return llvm::all_of(function.front().without_terminator(), [](Operation &op) {
    return isa<ConvOp>(op) ? isStaticTensor(op.getResultTypes()[0]) : isReturnedCast(op);
  });
}

bool standsAlone(ModuleOp module) {
  return llvm::all_of(module.getOps(), [](Operation &op) {
    return isa<func::FuncOp>(op) && standsAlone(cast<func::FuncOp>(op));
  });
}

namespace {
struct Outline final : impl::OutlinePassBase<Outline> {
  void runOnOperation() override {
    auto outline = [](ConvOp op, ArrayRef<OpFoldResult> extents) {
      OpBuilder b(op);
      Value destination = tensor::EmptyOp::create(b, op.getLoc(), op->getResultTypes()[0],
                                                  decomposeMixedValues(extents).second);
      return createCall(b, op, destination)->getResult(0);
    };
    if (failed(replaceConvOps(getOperation(), outline)))
      signalPassFailure();
  }
};
} // namespace

} // namespace conv
