// Between conv ops and calls, and the modules that need no calls.
#include "conv/Dialect/Conv/Hosting.h"
#include "conv/Passes.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace conv {

#define GEN_PASS_DEF_OUTLINEPASS
#include "conv/Passes.h.inc"

CallOp createCall(OpBuilder &b, ConvOp op, Value destination) {
  return createCall(b, op, op->getOperands(), destination);
}

CallOp createCall(OpBuilder &b, ConvOp op, ValueRange inputs, Value destination) {
  Type result = isa<MemRefType>(destination.getType()) ? Type() : destination.getType();
  auto call = CallOp::create(b, op.getLoc(), result, inputs, destination,
                             /*source=*/nullptr, /*bodiesCount=*/1);
  ImplicitLocOpBuilder inside(op.getLoc(), op.getContext());
  Block *body = inside.createBlock(&call.getBodies().front(), {}, op->getOperandTypes(),
                                   SmallVector(op->getNumOperands(), op.getLoc()));
  Operation *copy = inside.clone(*op);
  copy->setOperands(body->getArguments());
  YieldOp::create(inside, copy->getResult(0));
  return call;
}

static void inlineCall(CallOp call) {
  ImplicitLocOpBuilder b(call.getLoc(), call);
  Block &body = call.getBody();
  bool isOnBuffers = call.hasPureBufferSemantics();
  IRMapping values;
  for (auto [argument, input] : llvm::zip(body.getArguments(), call.getInputs()))
    values.map(argument, isOnBuffers
                             ? bufferization::ToTensorOp::create(b, argument.getType(), input,
                                                                 /*restrict=*/true)
                             : input);
  for (Operation &op : body.without_terminator())
    b.clone(op, values);
  Value result = values.lookup(body.getTerminator()->getOperand(0));
  if (isOnBuffers)
    bufferization::MaterializeInDestinationOp::create(b, Type(), result, call.getDestination(),
                                                      /*restrict=*/false, /*writable=*/true);
  else
    call.getResult().replaceAllUsesWith(result);
  eraseCall(call);
}

void inlineCalls(Operation *root) {
  upgradeCalls(root);
  root->walk(inlineCall);
}

void eraseCall(CallOp call) {
  Operation *destination = call.getDestination().getDefiningOp();
  call.erase();
  if (isa_and_present<tensor::EmptyOp>(destination) && destination->use_empty())
    destination->erase();
}

bool isKnownAhead(CallOp call) {
  return llvm::all_of(call->getOperandTypes(), [](Type type) {
    auto buffer = dyn_cast<MemRefType>(type);
    return cast<ShapedType>(type).hasStaticShape() && (!buffer || buffer.getLayout().isIdentity());
  });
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
    upgradeCalls(getOperation());
    if (failed(replaceConvOps(getOperation(), outline)))
      signalPassFailure();
  }
};
} // namespace

} // namespace conv
