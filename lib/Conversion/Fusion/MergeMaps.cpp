#include "Norms.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace conv {

static Operation *yieldIn(MapOp map) { return map.getBody().front().getTerminator(); }

static void setOnlyKind(MapOp map, StringRef kind) {
  map.setResultKindsAttr(Builder(map.getContext()).getStrArrayAttr(kind));
}

static bool isOnly(MapOp map, StringRef kind) {
  return map && map.getNumResults() == 1 && kindOf(map, 0) == kind;
}

static bool dividesBy(Operation *op, Value sum, double count) {
  APFloat number(0.0F);
  auto isConstant = [&](unsigned operand, double wanted) {
    return op->getOperand(1 - operand) == sum &&
           matchPattern(op->getOperand(operand), m_ConstantFloat(&number)) &&
           number.convertToDouble() == static_cast<float>(wanted);
  };
  return (isa<arith::DivFOp>(op) && isConstant(1, count)) ||
         (isa<arith::MulFOp>(op) && (isConstant(0, 1 / count) || isConstant(1, 1 / count)));
}

/// A sum is a mean if all who read it divide it by its count first.
static void findMean(MapOp map) {
  if (!isOnly(map, kSumKind))
    return;
  double count =
      1.0 * operandOf(map, 0).type().getNumElements() / resultOf(map, 0).type().getNumElements();
  SmallVector<std::pair<Operation *, Value>> divisions;
  for (OpOperand &use : map.getResult(0).getUses()) {
    auto user = dyn_cast<MapOp>(use.getOwner());
    if (!user)
      return;
    Value sum = user.getBody().getArgument(use.getOperandNumber());
    for (Operation *op : sum.getUsers()) {
      if (!dividesBy(op, sum, count))
        return;
      divisions.emplace_back(op, sum);
    }
  }
  for (auto [op, sum] : divisions) {
    op->getResult(0).replaceAllUsesWith(sum);
    op->erase();
  }
  setOnlyKind(map, kMeanKind);
}

static void dropIfCopy(MapOp map) {
  LaidOut from = operandOf(map, 0), to = resultOf(map, 0);
  if (isOnly(map, "") && yieldIn(map)->getOperand(0) == map.getBody().getArgument(0) &&
      from.type() == to.type() && from.layout == to.layout &&
      isTensorOp(from.value.getDefiningOp())) {
    to.value.replaceAllUsesWith(from.value);
    map.erase();
  }
}

static LaidOut tensorBehind(BlockArgument element) {
  return operandOf(cast<MapOp>(element.getOwner()->getParentOp()), element.getArgNumber());
}

/// Whether the two name the same elements. The letters of unit dimensions do not matter.
static bool areSame(const LaidOut &a, const LaidOut &b) {
  return a.value == b.value && llvm::all_of(a.layout, [&](char letter) {
           return a.extent(letter) == 1 || a.placeOf(letter) == b.placeOf(letter);
         });
}

/// Of two values, each in its own map.
static bool computeAlike(Value a, Value b) {
  Operation *first = a.getDefiningOp(), *second = b.getDefiningOp();
  if (!first || !second)
    return first == second &&
           areSame(tensorBehind(cast<BlockArgument>(a)), tensorBehind(cast<BlockArgument>(b)));
  return first->getName() == second->getName() && a.getType() == b.getType() &&
         first->getAttrDictionary() == second->getAttrDictionary() &&
         llvm::equal(first->getOperands(), second->getOperands(), computeAlike);
}

static bool haveSameLetters(MapOp a, MapOp b) {
  return a.getOperand(0) == b.getOperand(0) && a.getInputLayouts()[0] == b.getInputLayouts()[0];
}

/// The mean of the squared distances from a value's own mean.
static void findVariance(MapOp map) {
  auto square = yieldIn(map)->getOperand(0).getDefiningOp<arith::MulFOp>();
  if (!isOnly(map, kMeanKind) || !square || square.getLhs() != square.getRhs())
    return;
  auto distance = square.getLhs().getDefiningOp<arith::SubFOp>();
  auto centre = distance ? dyn_cast<BlockArgument>(distance.getRhs()) : nullptr;
  auto mean = centre ? tensorBehind(centre).value.getDefiningOp<MapOp>() : nullptr;
  if (!isOnly(mean, kMeanKind) || !haveSameLetters(map, mean) ||
      !areSame(tensorBehind(centre), resultOf(mean, 0)) ||
      !computeAlike(distance.getLhs(), yieldIn(mean)->getOperand(0)))
    return;
  for (char letter : operandOf(map, 0).layout)
    if (resultOf(map, 0).extent(letter) != resultOf(mean, 0).extent(letter))
      return;
  yieldIn(map)->setOperand(0, distance.getLhs());
  setOnlyKind(map, kVarianceKind);
}

static void dropUnused(MapOp map) {
  Block &body = map.getBody().front();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (isOpTriviallyDead(&op))
      op.erase();
  SmallVector<Attribute> layouts(map.getInputLayouts().getValue());
  for (unsigned number = map.getNumOperands(); --number > 0;)
    if (body.getArgument(number).use_empty()) {
      body.eraseArgument(number);
      map->eraseOperand(number);
      layouts.erase(layouts.begin() + number);
    }
  map.setInputLayoutsAttr(ArrayAttr::get(map.getContext(), layouts));
}

/// One map, at `place`, with the results of both. It computes nothing twice.
static MapOp mergeTwo(MapOp first, MapOp second, Operation *place) {
  ImplicitLocOpBuilder b(first.getLoc(), first.getContext());
  Region region;
  Block *body = b.createBlock(&region);
  SmallVector<LaidOut> inputs, results;
  SmallVector<StringRef> kinds;
  SmallVector<Value> yielded;
  for (MapOp map : {first, second}) {
    IRMapping values;
    for (BlockArgument element : map.getBody().getArguments()) {
      auto *same = llvm::find_if(inputs, std::bind_front(areSame, tensorBehind(element)));
      size_t number = same - inputs.begin();
      if (number == inputs.size()) {
        inputs.push_back(tensorBehind(element));
        body->addArgument(element.getType(), element.getLoc());
      }
      values.map(element, body->getArgument(number));
    }
    for (Operation &op : map.getBody().front().without_terminator()) {
      Operation *copy = b.clone(op, values);
      Operation &same = *llvm::find_if(*body, [&](Operation &other) {
        return OperationEquivalence::isEquivalentTo(copy, &other,
                                                    OperationEquivalence::exactValueMatch, nullptr,
                                                    OperationEquivalence::IgnoreLocations);
      });
      values.map(op.getResult(0), same.getResult(0));
      if (&same != copy)
        copy->erase();
    }
    for (unsigned number = 0; number < map.getNumResults(); ++number) {
      results.push_back(resultOf(map, number));
      kinds.push_back(kindOf(map, number));
      yielded.push_back(values.lookup(yieldIn(map)->getOperand(number)));
    }
  }
  YieldOp::create(b, yielded);
  b.setInsertionPoint(place);
  MapOp both = createMap(b, inputs, results, kinds);
  both.getBody().takeBody(region);
  for (auto [old, result] : llvm::zip(results, both.getResults()))
    old.value.replaceAllUsesWith(result);
  first.erase();
  second.erase();
  return both;
}

/// Where two maps of one tensor can both stand, or null.
static Operation *meetingPlaceOf(MapOp first, MapOp second) {
  Block *block = first->getBlock();
  size_t tensors = first.getNumOperands() + first.getNumResults() + second.getNumOperands() +
                   second.getNumResults();
  if (!haveSameLetters(first, second) || tensors > kMostMapTensors || first.getPlacement() ||
      second.getPlacement())
    return nullptr;
  auto isReady = [&](Value input) {
    Operation *source = input.getDefiningOp();
    return !source || source->getBlock() != block || source->isBeforeInBlock(first);
  };
  auto canWait = [&](Operation *user) {
    return second->isBeforeInBlock(block->findAncestorOpInBlock(*user));
  };
  if (llvm::all_of(second.getInputs(), isReady))
    return first;
  return llvm::all_of(first->getUsers(), canWait) ? second : nullptr;
}

void mergeMaps(Block &block) {
  for (auto improve : {findMean, dropIfCopy, findVariance, dropUnused})
    llvm::for_each(llvm::to_vector(block.getOps<MapOp>()), improve);
  SmallVector<MapOp> kept;
  for (MapOp map : llvm::to_vector(block.getOps<MapOp>())) {
    auto *partner = llvm::find_if(kept, [&](MapOp it) { return meetingPlaceOf(it, map); });
    if (partner == kept.end())
      kept.push_back(map);
    else
      *partner = mergeTwo(*partner, map, meetingPlaceOf(*partner, map));
  }
}

} // namespace conv
