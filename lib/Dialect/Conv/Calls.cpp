// Between conv ops and calls, and the modules that need no calls.
#include "conv/Dialect/Conv/Hosting.h"
#include "conv/Dialect/Conv/Maps.h"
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

/// A copy of `op` that gives only its result `number`.
static Operation *cloneFor(ImplicitLocOpBuilder &b, Operation *op, unsigned number) {
  auto map = dyn_cast<MapOp>(op);
  if (!map)
    return b.clone(*op);
  auto copy = MapOp::create(b, map.getResult(number).getType(), map.getInputs(),
                            map.getInputLayouts(), b.getArrayAttr(map.getResultLayouts()[number]),
                            b.getArrayAttr(map.getResultKinds()[number]), /*placement=*/nullptr);
  IRMapping values;
  map.getBody().cloneInto(&copy.getBody(), values);
  Operation *yield = copy.getBody().front().getTerminator();
  Value kept = yield->getOperand(number);
  yield->setOperands(kept);
  return copy;
}

static CallOp createCallFor(OpBuilder &b, OpResult value, ValueRange inputs, Value destination) {
  Operation *op = value.getOwner();
  Type result = isa<MemRefType>(destination.getType()) ? Type() : destination.getType();
  auto call = CallOp::create(b, op->getLoc(), result, inputs, destination,
                             /*source=*/nullptr, /*bodiesCount=*/1);
  ImplicitLocOpBuilder inside(op->getLoc(), op->getContext());
  Block *body = inside.createBlock(&call.getBodies().front(), {}, op->getOperandTypes(),
                                   SmallVector(op->getNumOperands(), op->getLoc()));
  Operation *copy = cloneFor(inside, op, value.getResultNumber());
  copy->removeAttr(kPlacement);
  copy->setOperands(body->getArguments());
  YieldOp::create(inside, copy->getResult(0));
  return call;
}

CallOp createCall(OpBuilder &b, ConvOp op, ValueRange inputs, Value destination) {
  return createCallFor(b, op->getResult(0), inputs, destination);
}

CallOp createCall(OpBuilder &b, OpResult result, Value destination) {
  return createCallFor(b, result, result.getOwner()->getOperands(), destination);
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
    if (!isTensorOp(result.getDefiningOp()) || !results.insert(result).second)
      return false;
  }
  return llvm::all_of(function.front().without_terminator(), [](Operation &op) {
    return isTensorOp(&op) ? isStaticTensor(op.getResultTypes()[0]) : isReturnedCast(op);
  });
}

bool standsAlone(ModuleOp module) {
  return llvm::all_of(module.getOps(), [](Operation &op) {
    return isa<func::FuncOp>(op) && standsAlone(cast<func::FuncOp>(op));
  });
}

/// A call has one destination, so each result of a map gets its own.
static void outlineMap(Operation *op) {
  if (!isa<MapOp, ViewOp>(op) || isa<CallOp>(op->getParentOp()))
    return;
  OpBuilder b(op);
  for (OpResult result : op->getResults())
    if (!result.use_empty()) {
      Value destination = tensor::EmptyOp::create(b, op->getLoc(), result.getType(), ValueRange());
      result.replaceAllUsesWith(createCall(b, result, destination).getResult());
    }
  op->erase();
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
    getOperation()->walk(outlineMap);
    if (failed(replaceConvOps(getOperation(), outline)))
      signalPassFailure();
  }
};
} // namespace

} // namespace conv
