// Choosing where each map and view runs.
#include "conv/Dialect/Conv/Maps.h"
#include "conv/Problem/Error.h"

#include <iomanip>

using namespace mlir;

namespace conv {

bool canBePrologue(Operation *op) {
  if (!isa_and_present<MapOp, ViewOp>(op) || op->getNumResults() != 1 || !op->hasOneUse())
    return false;
  OpOperand &use = *op->use_begin();
  auto map = dyn_cast<MapOp>(op);
  if (use.getOwner()->getBlock() != op->getBlock() ||
      cast<RankedTensorType>(use.get().getType()).getEncoding() ||
      (map ? !kindOf(map, 0).empty() : op->getNumOperands() > 1))
    return false;
  if (auto user = dyn_cast<ConvOp>(use.getOwner()))
    return use.getOperandNumber() < inputsOf(user.getDirection()).size() &&
           !operandOf(user, use.getOperandNumber()).layout.ends_with("4c");
  return map && isa<ViewOp>(use.getOwner());
}

std::string objectionToTail(ConvOp op, MapOp tail) {
  LaidOut result = resultOf(op);
  if (op.getDirection() != Direction::Forward && op.getDirection() != Direction::BackwardData)
    return "only an op that gives images has a tail";
  if (llvm::count(tail.getInputs(), result.value) != 1)
    return "it reads the convolution's result twice";
  LaidOut first = operandOf(tail, 0);
  if (result.layout.size() != first.layout.size() ||
      result.type().getRank() != first.type().getRank() ||
      result.type().getNumElements() != first.type().getNumElements())
    return "it broadcasts the convolution's result";
  return "";
}

static bool mayBe(Operation *op, StringRef placement) {
  return !op->hasAttr(kPlacement) || isPlaced(op, placement);
}

static std::string comparison(double fusedUs, double apartUs) {
  return concat("about ", std::fixed, std::setprecision(1), fusedUs, " us together, and ", apartUs,
                " us apart");
}

void Placer::settle(Operation *op, StringRef placement, const std::string &reason) {
  if (!mayBe(op, placement))
    emitWarning(op->getLoc()) << "placement "
                              << op->getAttrOfType<StringAttr>(kPlacement).getValue()
                              << " cannot be met, since " << reason << "; choosing another";
  op->setAttr(kPlacement, StringAttr::get(op->getContext(), placement));
  settled.insert(op);
  if (explains)
    emitRemark(op->getLoc()) << (placement == kAlone    ? "has a launch of its own: "
                                 : placement == kInTail ? "runs in the convolution's tail: "
                                                        : "runs in the loads of its user: ")
                             << reason;
}

static bool isDefinedBefore(Value value, Operation *op) {
  Operation *source = value.getDefiningOp();
  return !source || source->getBlock() != op->getBlock() || !op->isBeforeInBlock(source);
}

static bool canMoveUp(MapOp tail, ConvOp op) {
  return llvm::all_of(tail.getInputs(), [&](Value input) { return isDefinedBefore(input, op); });
}

static bool canMoveDown(ConvOp op, MapOp tail) {
  return llvm::none_of(op->getUsers(), [&](Operation *user) {
    return op->getBlock()->findAncestorOpInBlock(*user)->isBeforeInBlock(tail);
  });
}

bool Placer::takeIn(Host &host, const Neighbours &wanted, Operation *guest, StringRef placement,
                    double aloneUs) {
  double apartUs = host.timeUs + aloneUs;
  FusedChoice fused = chooseFused(host.context, host.preferences, wanted,
                                  isPlaced(guest, placement) ? HUGE_VAL : apartUs);
  if (!fused.choice) {
    objections[guest] = fused.objection;
    return false;
  }
  settle(guest, placement, comparison(fused.plan.timeUs, apartUs));
  host.choice = *fused.choice;
  host.timeUs = fused.plan.timeUs;
  host.neighbours = wanted;
  return true;
}

void Placer::placeTail(Host &host) {
  ConvOp op = host.op;
  for (MapOp tail : op->getBlock()->getOps<MapOp>()) {
    if (!llvm::is_contained(tail.getInputs(), op->getResult(0)) || settled.contains(tail) ||
        !mayBe(tail, kInTail))
      continue;
    std::string objection = objectionToTail(op, tail);
    if (objection.empty() && !canMoveUp(tail, op) && !canMoveDown(op, tail))
      objection = "it needs an op that comes between it and the convolution";
    objections[tail] = objection;
    StepTensors tensors(op);
    if (!objection.empty() || !takeIn(host, {tailProblemOf(op, tail, tensors)}, tail, kInTail,
                                      timeAloneUs(mapProblemOf(tail, tensors), target)))
      continue;
    return canMoveUp(tail, op) ? tail->moveAfter(op) : op->moveBefore(tail);
  }
}

void Placer::placePrologue(Host &host, unsigned input) {
  Operation *source = host.op->getOperand(input).getDefiningOp();
  if (!canBePrologue(source) || settled.contains(source) || !mayBe(source, kInPrologue))
    return;
  StepTensors tensors(host.op);
  Neighbours wanted = host.neighbours;
  const MapProblem &problem = wanted.prologues[input] = prologueProblemOf(source, tensors);
  takeIn(host, wanted, source, kInPrologue, timeAloneUs(problem, target));
}

Choice Placer::placeAround(ConvOp op, const Context &context, const Preferences &preferences,
                           const Choice &plain) {
  Host host{op, context, preferences, plain, plain.candidate.estimateUs};
  placeTail(host);
  for (unsigned input = 0; input < inputsOf(op.getDirection()).size(); ++input)
    placePrologue(host, input);
  return host.choice;
}

void Placer::placeBefore(ViewOp op) {
  for (auto [number, source] : llvm::enumerate(op.getSources())) {
    auto map = source.getDefiningOp<MapOp>();
    if (!canBePrologue(map) || settled.contains(map) || !mayBe(map, kInPrologue))
      continue;
    Attribute asked = map.getPlacementAttr();
    StepTensors tensors;
    auto timeWith = [&, number = number](StringRef placement) {
      map.setPlacement(placement);
      return timeAloneUs(mapProblemOf(op, number, tensors), target);
    };
    double apartUs = timeWith(kAlone) + timeAloneUs(mapProblemOf(map, tensors), target);
    double fusedUs = timeWith(kInPrologue);
    if (asked || fusedUs < apartUs) {
      settle(map, kInPrologue, comparison(fusedUs, apartUs));
      continue;
    }
    map.removePlacementAttr();
    objections[map] = "it would take " + comparison(fusedUs, apartUs);
  }
}

void Placer::placeRest(Operation *root) {
  root->walk([&](Operation *op) {
    if (!isa<MapOp, ViewOp>(op) || settled.contains(op))
      return;
    std::string reason = objections.lookup(op);
    if (reason.empty())
      reason = isPlaced(op, kAlone) ? "the op asks for it" : "no neighbour can take it in";
    settle(op, kAlone, reason);
  });
}

} // namespace conv
