// The ops that share launches, by their placements, and the plan of each such step.
#include "conv/Dialect/Conv/AnySizes.h"
#include "conv/Dialect/Conv/Maps.h"
#include "conv/Problem/Error.h"

using namespace mlir;

namespace conv {

static void addWithPrologues(Step &step, Operation *op) {
  for (Value operand : op->getOperands())
    if (Operation *source = operand.getDefiningOp(); isPlaced(source, kInPrologue)) {
      source->moveBefore(op);
      addWithPrologues(step, source);
    }
  step.ops.push_back(op);
}

SmallVector<Step> gatherSteps(Block &block) {
  SmallVector<Step> steps;
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (!isTensorOp(op) || isPlaced(op, kInPrologue))
      continue;
    // A tail that has lost its place is a step, and is refused when that is planned.
    if (isPlaced(op, kInTail) && !steps.empty() && isa<ConvOp>(steps.back().ops.back()) &&
        llvm::is_contained(op->getOperands(), steps.back().main->getResult(0)))
      steps.back().tail = cast<MapOp>(op);
    else
      steps.push_back({.main = op});
    addWithPrologues(steps.back(), op);
  }
  return steps;
}

[[noreturn]] static void refusePlacement(StringRef placement, std::string_view why) {
  refuse("placement ", placement.str(), " cannot be met: ", why,
         "; run --conv-select-algorithm again");
}

/// The map whose region runs in the place of a load of `tensor`, or null.
static MapOp regionBehind(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (!isPlaced(op, kInPrologue))
    return nullptr;
  return isa<MapOp>(op) ? cast<MapOp>(op) : regionBehind(op->getOperand(0));
}

static Neighbours neighboursIn(const Step &step, StepTensors &tensors) {
  auto op = cast<ConvOp>(step.main);
  Neighbours neighbours;
  if (MapOp tail = step.tail) {
    if (std::string objection = objectionToTail(op, tail); !objection.empty())
      refusePlacement(kInTail, objection);
    neighbours.tail = tailProblemOf(op, tail, tensors);
    if (std::optional<size_t> replacement = neighbours.tail->replacement)
      std::ranges::replace(tensors.values, op->getResult(0), tail.getResult(*replacement));
  }
  for (size_t input = 0; input < inputsOf(op.getDirection()).size(); ++input)
    if (Operation *source = op->getOperand(input).getDefiningOp(); isPlaced(source, kInPrologue))
      neighbours.prologues[input] = prologueProblemOf(source, tensors);
  return neighbours;
}

static void planConvolution(StepPlan &planned, const Step &step, TargetAttr device,
                            StepTensors &tensors) {
  auto op = cast<ConvOp>(step.main);
  Problem problem = generalProblemOf(op);
  Target target = targetOf(device);
  Context context{problem, target, mathOf(op, device)};
  Preferences preferences{.solver = op.getSolver().value_or("").str(),
                          .config = op.getConfig().value_or("").str()};
  tensors = StepTensors(op);
  if (step.ops.size() == 1) {
    planned.plan = {select(context, preferences).candidate.plan()};
    return;
  }
  FusedChoice fused = chooseFused(context, preferences, neighboursIn(step, tensors), HUGE_VAL);
  if (!fused.choice)
    refusePlacement(step.tail ? kInTail : kInPrologue, fused.objection);
  planned.plan = fused.plan;
  if (step.tail)
    planned.tails[planned.plan.yields.begin()->first] = step.tail;
  for (auto [launch, input] : planned.plan.madeInputs)
    planned.prologues[launch] = regionBehind(op->getOperand(input));
}

StepPlan planStep(const Step &step, TargetAttr device) {
  if (auto op = dyn_cast<ConvOp>(step.main); !device || (op && !op.getSolver()))
    refuse("no solver has been chosen; run --conv-select-algorithm first");
  if (isPlaced(step.main, kInTail))
    refusePlacement(kInTail, "the op does not follow a conv op that it reads");
  for (Operation *op : step.ops)
    if (isPlaced(op, kInPrologue) && !canBePrologue(op))
      refusePlacement(kInPrologue, "the op has no one user that could load through it");

  StepPlan planned;
  StepTensors tensors;
  if (auto map = dyn_cast<MapOp>(step.main)) {
    planned.tails[0] = map;
    appendMap(planned.plan, mapProblemOf(map, tensors), targetOf(device));
  } else if (auto view = dyn_cast<ViewOp>(step.main)) {
    for (auto [number, source] : llvm::enumerate(view.getSources())) {
      planned.tails[planned.plan.launches.size()] = regionBehind(source);
      appendMap(planned.plan, mapProblemOf(view, number, tensors), targetOf(device));
    }
  } else {
    planConvolution(planned, step, device, tensors);
  }
  for (Value tensor : tensors.values)
    planned.tensors.push_back(tensor && isPlaced(tensor.getDefiningOp(), kInPrologue) ? nullptr
                                                                                      : tensor);
  return planned;
}

} // namespace conv
