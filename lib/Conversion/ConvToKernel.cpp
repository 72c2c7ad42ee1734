// Gives every tensor of a function a place in a buffer, and lowers its conv ops there.
#include "Arena.h"
#include "GeneralSignature.h"
#include "LowerStep.h"
#include "conv/Dialect/Conv/AnySizes.h"
#include "conv/Dialect/Conv/ConstantFilters.h"
#include "conv/Dialect/Conv/Diagnostics.h"
#include "conv/Dialect/Conv/Hosting.h"
#include "conv/Dialect/Conv/Problems.h"
#include "conv/Passes.h"
#include "conv/Plan/FilterWork.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace conv {

#define GEN_PASS_DEF_CONVERTCONVTOKERNELPASS
#include "conv/Passes.h.inc"

using kernel::KernelDialect;
using kernel::Place;

static bool isCast(Operation *op) { return op && op->getName().getStringRef() == "tensor.cast"; }

/// Shape inference leaves a cast between a refined result and the return.
static Value uncast(Value value) {
  return isCast(value.getDefiningOp()) ? uncast(value.getDefiningOp()->getOperand(0)) : value;
}

static Tensor storedTensorOf(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type || !type.hasStaticShape())
    refuse("arguments and results must be tensors of static shape");
  return storedTensorOf(type);
}

/// A result may overwrite an argument only if each element is read just before it is written.
static void checkOverwrite(BlockArgument argument, Value result) {
  auto op = result.getDefiningOp<ConvOp>();
  if (!op)
    refuse("argument ", argument.getArgNumber(), " cannot hold the result of a map or a view");
  Problem problem = problemOf(op);
  bool isSafe = argument.getType() == result.getType();
  for (OpOperand &use : argument.getUses()) {
    size_t extra = use.getOperandNumber() - inputsOf(problem.direction).size();
    isSafe &= use.getOwner() == op && extra < problem.epilogueOperands.size() &&
              problem.epilogueOperands[extra].strides == problem.result().strides;
  }
  if (!isSafe)
    refuse("argument ", argument.getArgNumber(),
           " holds a result, so it must have that result's "
           "type, and only that op's epilogue may read it, in the result's layout");
}

namespace {

class FunctionLowering {
public:
  FunctionLowering(func::FuncOp source, TargetAttr target)
      : source(source), target(target), b(source.getLoc(), source),
        lowered(func::FuncOp::create(b, source.getName(), b.getFunctionType({}, {}))) {
    lowered.setVisibility(source.getVisibility());
    b.setInsertionPointToStart(lowered.addEntryBlock());
  }

  LogicalResult run() {
    if (failed(checkBody()) || failed(reportErrors(source.getLoc(), [&] { placeSignature(); })))
      return failure();
    // Its size is known only at the end.
    workspace = lowered.front().addArgument(MemRefType::get({0}, b.getI8Type()), b.getLoc());
    attributes.push_back(b.getDictionaryAttr({}));
    steps = gatherSteps(source.front());
    for (const Step &step : steps)
      if (failed(reportErrors(step.main->getLoc(), [&] { lower(step); })))
        return failure();

    workspace.setType(MemRefType::get({arena.bytes()}, b.getI8Type()));
    func::ReturnOp::create(b, source.getLoc());
    lowered.setType(b.getFunctionType(lowered.front().getArgumentTypes(), {}));
    lowered.setAllArgAttrs(attributes);
    if (general && failed(reportErrors(source.getLoc(), [&] {
          stateSizes(lowered, general->first, general->second);
        })))
      return failure();
    source.erase();
    return success();
  }

private:
  LogicalResult checkBody() {
    for (Operation &op : source.getOps())
      if (!isTensorOp(&op) && !isa<func::ReturnOp>(op) && !isCast(&op))
        return emitError(op.getLoc()) << "'" << op.getName() << "' cannot be lowered: a function "
                                      << "with conv ops may hold nothing else";
    if (!source.getBody().hasOneBlock())
      return emitError(source.getLoc(), "a function with conv ops must have one block");
    return success();
  }

  void addParameter(Value value, IntegerAttr result) {
    Tensor tensor = storedTensorOf(value);
    MemRefLayoutAttrInterface layout;
    if (!tensor.isPacked(channelsFirst(tensor.rank())))
      layout = StridedLayoutAttr::get(b.getContext(), 0, tensor.strides);
    auto type = MemRefType::get(tensor.extents, typeOf(tensor.type, b.getContext()), layout);
    places[value] = {lowered.front().addArgument(type, value.getLoc())};

    NamedAttrList list;
    list.set(KernelDialect::kAlign, b.getI64IntegerAttr(tensor.alignment));
    if (result)
      list.set(KernelDialect::kResult, result);
    if (!isa<BlockArgument>(value))
      list.set(KernelDialect::kWriteOnly, b.getUnitAttr());
    attributes.push_back(b.getDictionaryAttr(list));
  }

  void placeSignature() {
    auto results = llvm::map_to_vector(source.front().getTerminator()->getOperands(), uncast);
    for (Value result : results)
      if (!isTensorOp(result.getDefiningOp()) || llvm::count(results, result) > 1)
        refuse("each result must come from a conv op of its own");
    for (BlockArgument argument : source.getArguments()) {
      auto held =
          source.getArgAttrOfType<IntegerAttr>(argument.getArgNumber(), ConvDialect::kHoldsResult);
      addParameter(argument, held);
      if (!held)
        continue;
      auto index = static_cast<size_t>(held.getInt());
      if (index >= results.size() || places.contains(results[index]))
        refuse("argument ", argument.getArgNumber(), " cannot hold result ", held.getInt(),
               ": there is none, or another argument holds it");
      checkOverwrite(argument, results[index]);
      Place place = places.lookup(argument);
      places[results[index]] = place;
    }
    for (auto [number, result] : llvm::enumerate(results))
      if (!places.contains(result))
        addParameter(result, b.getI64IntegerAttr(static_cast<int64_t>(number)));
  }

  /// Gives a tensor between two ops its part of the workspace.
  void placeBetween(Value result) {
    if (cast<RankedTensorType>(result.getType()).getEncoding())
      refuse("only a function's arguments and results may have a #conv.storage");
    int64_t bytes = roundUp(std::max<int64_t>(storedTensorOf(result).bytes(), 1), kFullAlignment);
    offsets[result] = arena.take(bytes);
    places[result] = {kernel::buildPart(b, {workspace, offsets[result]}, bytes)};
  }

  void releaseAfter(Operation *op, ArrayRef<Value> tensors) {
    auto isLater = [&](Operation *user) { return op->isBeforeInBlock(user); };
    for (Value tensor : tensors)
      if (tensor && offsets.contains(tensor) && llvm::none_of(tensor.getUsers(), isLater)) {
        arena.release(offsets.at(tensor));
        offsets.erase(tensor);
      }
  }

  /// The room that one op needs for itself, which is free again after it.
  Place borrow(int64_t bytes) {
    if (bytes == 0)
      return {workspace};
    int64_t offset = arena.take(bytes);
    arena.release(offset);
    return {steps.size() == 1 && offset == 0 ? workspace
                                             : kernel::buildPart(b, {workspace, offset}, bytes)};
  }

  /// A part that serves nothing else, so that a caller may put memory of its own in its place.
  Place keep(int64_t bytes) {
    int64_t offset = arena.takeUnused(bytes);
    llvm::append_values(kept, offset, bytes);
    lowered->setAttr(kernel::kKept, b.getDenseI64ArrayAttr(kept));
    return {kernel::buildPart(b, {workspace, offset}, bytes)};
  }

  /// All ops share one scratch, of the size that the neediest asks for.
  Place scratchOf(int64_t bytes) {
    auto type = MemRefType::get({bytes}, b.getI8Type());
    if (!scratch)
      scratch = kernel::ScratchOp::create(b, type);
    if (cast<MemRefType>(scratch.getType()).getNumElements() < bytes)
      scratch.setType(type);
    return {scratch};
  }

  void lower(const Step &step) {
    StepPlan planned = planStep(step, target);
    Plan &plan = planned.plan;
    b.setLoc(step.main->getLoc());
    SmallVector<Place> buffers;
    for (Value tensor : planned.tensors) {
      if (tensor && !places.contains(tensor) &&
          llvm::is_contained(step.ops, tensor.getDefiningOp()))
        placeBetween(tensor);
      buffers.push_back(tensor ? placeOf(tensor) : Place());
    }
    std::vector<FilterResult> results;
    if (step.main->hasAttr(kConstantFilter))
      results = separateFilterResults(plan, buffers.size());
    for (const FilterResult &result : results)
      buffers.push_back(keep(result.bytes));
    buffers[kWorkspaceBuffer] = borrow(plan.workspaceBytes.typical());
    for (const FilterResult &result : results)
      plan.workspaceBytes += result.bytes;
    if (auto op = dyn_cast<ConvOp>(step.main); op && takesAnySize(op))
      general.emplace(op, plan);
    if (plan.scratchBytes > 0)
      buffers[kScratchBuffer] = scratchOf(plan.scratchBytes);
    SmallVector<kernel::NestOp> ops = buildStep(b, step, planned, buffers);
    for (const FilterResult &result : results)
      ops[result.launch]->setAttr(kernel::kKept, b.getUnitAttr());
    releaseAfter(step.ops.back(), planned.tensors);
  }

  Place placeOf(Value value) {
    if (!places.contains(value))
      refuse("a conv op cannot take a tensor.cast; fold it away with --canonicalize");
    return places.lookup(value);
  }

  func::FuncOp source;
  TargetAttr target;
  ImplicitLocOpBuilder b;
  func::FuncOp lowered;
  SmallVector<DictionaryAttr> attributes;
  SmallVector<Step> steps;
  DenseMap<Value, Place> places;
  Value workspace, scratch;
  Arena arena;
  Extents kept;
  /// The op that takes any size, if there is one.
  std::optional<std::pair<ConvOp, Plan>> general;
  /// The offsets of the tensors that the arena holds.
  DenseMap<Value, int64_t> offsets;
};

struct ConvertConvToKernel final : impl::ConvertConvToKernelPassBase<ConvertConvToKernel> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto target = module->getAttrOfType<TargetAttr>(ConvDialect::kTarget);
    upgradeCalls(module);
    for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
      if (holdsTensorOps(function) && failed(FunctionLowering(function, target).run()))
        return signalPassFailure();
    module.walk([&](Operation *op) {
      if (!isTensorOp(op))
        return;
      emitError(op->getLoc(), "a conv op must be in a func.func of the top-level module");
      signalPassFailure();
    });
  }
};

} // namespace
} // namespace conv
