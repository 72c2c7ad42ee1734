#include "Producers.h"

#include "../Raising/Neighbours.h"
#include "ScalarBody.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using linalg::LinalgOp;

namespace conv {

bool isPlainTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && !tensor.getEncoding() && findElementType(tensor.getElementType());
}

bool isIndexedPlainly(LinalgOp loops, OpOperand &operand) {
  AffineMap map = loops.getMatchingIndexingMap(&operand);
  return map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
         llvm::all_of(llvm::seq(map.getNumResults()), [&](unsigned dim) {
           return isa<AffineDimExpr>(map.getResult(dim)) || loops.getShape(&operand)[dim] == 1;
         });
}

Value narrowedElement(ImplicitLocOpBuilder &b, Value element, Value tensor) {
  Type type = getElementTypeOrSelf(tensor);
  return type.isInteger(8) ? b.createOrFold<arith::TruncIOp>(type, element) : element;
}

static bool isReshape(Operation *op) {
  return isa_and_present<tensor::ExpandShapeOp, tensor::CollapseShapeOp>(op);
}

static bool comesOfConstants(Value value) {
  SetVector<Value> pending;
  pending.insert(value);
  for (size_t next = 0; next < pending.size(); ++next) {
    Operation *op = pending[next].getDefiningOp();
    if (!isa_and_present<LinalgOp, tensor::EmptyOp>(op) && !isReshape(op) &&
        !(op && op->hasTrait<OpTrait::ConstantLike>()))
      return false;
    pending.insert_range(op->getOperands());
  }
  return true;
}

/// Steps back past reshapes that add or drop dimensions of extent 1. Those get the letter '0'.
static LaidOut beforeUnitReshapes(LaidOut tensor) {
  while (isReshape(tensor.value.getDefiningOp()) && tensor.value.hasOneUse()) {
    LaidOut source{tensor.value.getDefiningOp()->getOperand(0), ""};
    auto isLong = [](int64_t extent) { return extent != 1; };
    if (!llvm::equal(llvm::make_filter_range(source.type().getShape(), isLong),
                     llvm::make_filter_range(tensor.type().getShape(), isLong)))
      break;
    size_t dim = 0;
    for (int64_t extent : source.type().getShape()) {
      while (isLong(extent) && !isLong(tensor.type().getShape()[dim]))
        ++dim;
      source.layout += isLong(extent) ? tensor.layout[dim++] : '0';
    }
    tensor = source;
  }
  return tensor;
}

static bool mayMove(LinalgOp producer, ConvOp op) {
  if (!producer || producer->getNumResults() != 1 || !producer->hasOneUse() ||
      producer->getBlock() != op->getBlock() || !producer.hasPureTensorSemantics() ||
      producer.getNumReductionLoops() > 0 || !fitsEpilogue(*producer.getBlock()) ||
      !producer.getMatchingIndexingMap(producer.getDpsInitOperand(0)).isPermutation())
    return false;
  size_t extras = op.getExtras().size() - 1;
  bool varies = false;
  for (OpOperand &operand : producer->getOpOperands()) {
    if (!producer.payloadUsesValueFromOperand(&operand) || uniformValueOf(operand.get()))
      continue;
    if (!isPlainTensor(operand.get().getType()) || !isIndexedPlainly(producer, operand))
      return false;
    ++extras;
    varies |= !comesOfConstants(operand.get());
  }
  return varies && extras <= kMostExtras;
}

/// The element of the producer's `operand`, where its result has the dimensions `layout`.
static Value elementFor(ImplicitLocOpBuilder &b, ConvOp op, OpOperand &operand, StringRef layout) {
  auto producer = cast<LinalgOp>(operand.getOwner());
  if (!producer.payloadUsesValueFromOperand(&operand))
    return nullptr;
  if (TypedAttr constant = uniformValueOf(operand.get()))
    return createWidenedConstant(b, constant);
  AffineMap toResult = producer.getMatchingIndexingMap(producer.getDpsInitOperand(0));
  LaidOut input{operand.get(), ""};
  for (AffineExpr index : producer.getMatchingIndexingMap(&operand).getResults())
    if (std::optional<unsigned> position = toResult.getResultPosition(index);
        position && isa<AffineDimExpr>(index))
      input.layout += layout[*position];
    else
      input.layout += '0';
  ImplicitLocOpBuilder outside(producer.getLoc(), op);
  input = withoutUnits(outside, input, resultOf(op).layout);
  return narrowedElement(b, epilogueArgumentFor(op, input), operand.get());
}

static void eraseExtra(ConvOp op, unsigned extra) {
  Operation *unused = op.getExtras()[extra].getDefiningOp();
  op.getEpilogue().eraseArgument(extra + 1);
  op->eraseOperand(op.getExtras().getBeginOperandIndex() + extra);
  auto layouts = llvm::to_vector(op.getExtraLayoutsAttr());
  layouts.erase(layouts.begin() + extra);
  op->setAttr("extra_layouts", ArrayAttr::get(op.getContext(), layouts));
  while (isReshape(unused))
    std::exchange(unused, unused->getOperand(0).getDefiningOp())->erase();
  unused->erase();
}

/// A GPU has one instruction for rsqrt, whose error of 2 units in an f32's last place does not show
/// in 16 bits. The exact one is a subroutine.
static void allowQuickRoots(ConvOp op, Operation *end) {
  if (getElementTypeOrSelf(op->getResult(0)).getIntOrFloatBitWidth() != 16)
    return;
  for (Operation &moved : llvm::make_range(end->getBlock()->begin(), end->getIterator()))
    if (auto root = dyn_cast<math::RsqrtOp>(moved))
      root.setFastmath(root.getFastmath() | arith::FastMathFlags::afn);
}

static bool fuseProducer(ConvOp op, unsigned extra) {
  LaidOut produced =
      beforeUnitReshapes(operandOf(op, op.getExtras().getBeginOperandIndex() + extra));
  auto producer = produced.value.getDefiningOp<LinalgOp>();
  if (!mayMove(producer, op))
    return false;
  Block &epilogue = op.getEpilogue().front();
  Operation *first = &epilogue.front();
  ImplicitLocOpBuilder b(producer.getLoc(), first);
  SmallVector<Value> arguments;
  for (OpOperand *operand : producer.getOpOperandsMatchingBBargs())
    arguments.push_back(elementFor(b, op, *operand, produced.layout));
  Value element = copyBody(b, *producer.getBlock(), arguments, /*isStored=*/false);
  if (element.getType().isInteger(8))
    element = arith::ExtSIOp::create(b, b.getI32Type(), element);
  allowQuickRoots(op, first);
  epilogue.getArgument(extra + 1).replaceAllUsesWith(element);
  eraseExtra(op, extra);
  return true;
}

void fuseProducers(ConvOp op) {
  // What a producer reads is appended, and so has its turn later.
  for (unsigned extra = 0; extra < op.getExtras().size();)
    extra += fuseProducer(op, extra) ? 0 : 1;
}

} // namespace conv
