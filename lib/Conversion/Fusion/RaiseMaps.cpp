// Each loop of the root gets a digit, or '_' if it runs once. The ops before it are written into
// one region by those digits, which become letters at the end.
#include "../Raising/Neighbours.h"
#include "Norms.h"
#include "ScalarBody.h"
#include "conv/Dialect/Conv/Hosting.h"
#include "conv/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using linalg::LinalgOp;

namespace conv {

#define GEN_PASS_DEF_FUSENORMSPASS
#include "conv/Passes.h.inc"

constexpr char kUnit = '_';

MapOp createMap(ImplicitLocOpBuilder &b, ArrayRef<LaidOut> inputs, ArrayRef<LaidOut> resultsLike,
                ArrayRef<StringRef> kinds) {
  auto valuesOf = [](ArrayRef<LaidOut> tensors) {
    return llvm::map_to_vector(tensors, [](const LaidOut &it) { return it.value; });
  };
  auto layoutsOf = [&](ArrayRef<LaidOut> tensors) {
    return b.getStrArrayAttr(
        llvm::map_to_vector(tensors, [](const LaidOut &it) { return StringRef(it.layout); }));
  };
  SmallVector<Value> results = valuesOf(resultsLike);
  return MapOp::create(b, ValueRange(results).getTypes(), valuesOf(inputs), layoutsOf(inputs),
                       layoutsOf(resultsLike), b.getStrArrayAttr(kinds), /*placement=*/nullptr);
}

static bool isStaticAndFilled(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.hasStaticShape() && tensor.getNumElements() > 0 && !tensor.getEncoding();
}

static bool isMapTensor(Value value) {
  std::optional<ElementType> element = findElementType(getElementTypeOrSelf(value));
  return isStaticAndFilled(value.getType()) && element && bytesOf(*element) > 1;
}

/// The sum so far, if all that `op` does with it is to add one term.
static BlockArgument runningSumOf(LinalgOp op) {
  BlockArgument sum = op.getRegionOutputArgs().front();
  auto add = op.getBlock()->getTerminator()->getOperand(0).getDefiningOp<arith::AddFOp>();
  bool isSum = add && add->hasOneUse() && sum.hasOneUse() && *sum.user_begin() == add;
  return isSum && isZero(op.getDpsInits().front()) ? sum : nullptr;
}

static bool fitsMap(LinalgOp op) {
  if (!op || !op.hasPureTensorSemantics() || op->getNumResults() != 1 || op.getNumLoops() > 5 ||
      !fitsEpilogue(*op.getBlock()) || (op.getNumReductionLoops() > 0 && !runningSumOf(op)))
    return false;
  SmallVector<int64_t> ranges = op.getStaticLoopRanges();
  AffineMap stored = op.getIndexingMapsArray().back();
  for (auto [loop, kind] : llvm::enumerate(op.getIteratorTypesArray()))
    if (ranges[loop] != 1 &&
        stored.isFunctionOfDim(loop) != (kind == utils::IteratorType::parallel))
      return false;
  return llvm::all_of(op->getOpOperands(), [&](OpOperand &operand) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    auto isPlain = [&](unsigned dim) {
      return isa<AffineDimExpr>(map.getResult(dim)) || op.getShape(&operand)[dim] == 1;
    };
    return (isStaticAndFilled(operand.get().getType()) || uniformValueOf(operand.get())) &&
           map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
           llvm::all_of(llvm::seq(map.getNumResults()), isPlain);
  });
}

static std::string withoutUnitDigits(std::string digits) {
  std::erase(digits, kUnit);
  return digits;
}

/// Steps from `tensor` back past a reshape that only adds or drops dimensions of extent 1.
static bool peelUnits(LaidOut &tensor) {
  Operation *op = tensor.value.getDefiningOp();
  if (!isa_and_present<tensor::ExpandShapeOp, tensor::CollapseShapeOp>(op))
    return false;
  LaidOut source{op->getOperand(0), ""};
  std::string rest = withoutUnitDigits(tensor.layout);
  for (int64_t extent : source.type().getShape()) {
    if (extent != 1 && (rest.empty() || extent != tensor.extent(rest.front())))
      return false;
    source.layout += extent == 1 ? kUnit : rest.front();
    rest.erase(0, extent == 1 ? 0 : 1);
  }
  tensor = source;
  return true;
}

namespace {

class MapRaiser {
public:
  explicit MapRaiser(LinalgOp root) : root(root), b(root.getLoc(), root.getContext()) {
    for (auto [loop, range] : llvm::enumerate(root.getStaticLoopRanges()))
      loops += range == 1 ? kUnit : static_cast<char>('0' + loop);
    b.createBlock(&body);
  }

  void run() {
    bool sums = root.getNumReductionLoops() > 0;
    Value value = inlined(root, loops, /*isStored=*/!sums);
    if (Operation *add = sums ? value.getDefiningOp() : nullptr) {
      value = add->getOperand(add->getOperand(0) == runningSum ? 1 : 0);
      add->erase();
    }
    YieldOp::create(b, value);
    SmallVector<LaidOut> results{
        {root->getResult(0), digitsOf(root, *root.getDpsInitOperand(0), loops)}};
    if (inputs.size() >= kMostMapTensors || !putWholeInputFirst() || !spell(results.front()))
      return;
    b.setInsertionPoint(root);
    MapOp map = createMap(b, inputs, results, sums ? kSumKind : "");
    map.getBody().takeBody(body);
    root->replaceAllUsesWith(map);
  }

private:
  static std::string digitsOf(LinalgOp op, OpOperand &operand, const std::string &loops) {
    std::string digits;
    for (AffineExpr index : op.getMatchingIndexingMap(&operand).getResults())
      digits += isa<AffineDimExpr>(index) ? loops[cast<AffineDimExpr>(index).getPosition()] : kUnit;
    return digits;
  }

  bool isWhole(const LaidOut &tensor) const {
    return withoutUnitDigits(tensor.layout).size() == withoutUnitDigits(loops).size();
  }

  /// What is stored anyway is loaded, and what is small is computed once.
  bool isWorthInlining(LinalgOp op, const LaidOut &tensor) const {
    constexpr size_t kMostValues = 24;
    auto mayInline = [](Operation *user) {
      return isa<LinalgOp, tensor::ExpandShapeOp, tensor::CollapseShapeOp>(user);
    };
    if (!fitsMap(op) || op.getNumReductionLoops() > 0 || op->getBlock() != root->getBlock())
      return false;
    return llvm::hasSingleElement(*op.getBlock()) || !isMapTensor(tensor.value) ||
           (isWhole(tensor) && known.size() < kMostValues &&
            llvm::all_of(op->getUsers(), mayInline));
  }

  Value inlined(LinalgOp op, const std::string &digits, bool isStored) {
    SmallVector<Value> arguments;
    for (OpOperand *operand : op.getOpOperandsMatchingBBargs())
      if (op.isDpsInit(operand) && op.getNumReductionLoops() > 0)
        arguments.push_back(runningSum = createWidenedConstant(b, b.getF32FloatAttr(0)));
      else
        arguments.push_back(op.payloadUsesValueFromOperand(operand)
                                ? elementOf({operand->get(), digitsOf(op, *operand, digits)})
                                : nullptr);
    return copyBody(b, *op.getBlock(), arguments, isStored);
  }

  Value elementOf(LaidOut tensor) {
    if (TypedAttr constant = uniformValueOf(tensor.value))
      return createWidenedConstant(b, constant);
    while (peelUnits(tensor)) {
    }
    Value &element = known[{tensor.value.getAsOpaquePointer(), tensor.layout}];
    if (element)
      return element;
    auto op = tensor.value.getDefiningOp<LinalgOp>();
    if (!isWorthInlining(op, tensor)) {
      inputs.push_back(tensor);
      Type type = getElementTypeOrSelf(tensor.value);
      return element =
                 body.addArgument(isMapTensor(tensor.value) ? widened(type) : type, b.getLoc());
    }
    std::string digits(op.getNumLoops(), kUnit);
    for (auto [digit, index] :
         llvm::zip(tensor.layout, op.getIndexingMapsArray().back().getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        digits[loop.getPosition()] = digit;
    return element = inlined(op, digits, /*isStored=*/false);
  }

  /// That is a convolution's result, if there is one.
  bool putWholeInputFirst() {
    auto *first = llvm::max_element(inputs, [&](const LaidOut &a, const LaidOut &b) {
      auto meritOf = [&](const LaidOut &it) {
        return std::pair(isWhole(it), isa_and_present<ConvOp>(it.value.getDefiningOp()));
      };
      return meritOf(a) < meritOf(b);
    });
    if (first == inputs.end() || !isWhole(*first))
      return false;
    BlockArgument old = body.getArgument(first - inputs.begin());
    old.replaceAllUsesWith(body.insertArgument(0U, old.getType(), old.getLoc()));
    body.eraseArgument(old.getArgNumber());
    std::rotate(inputs.begin(), first, first + 1);
    return true;
  }

  /// Puts letters in the place of digits. The first input alone decides them, so that the maps of
  /// one tensor agree.
  bool spell(LaidOut &result) {
    std::string digits = inputs.front().layout;
    std::string letters = digits.size() < 3
                              ? std::string("nc").substr(2 - digits.size())
                              : "nc" + spatialLetters(std::min<size_t>(digits.size() - 2, 3));
    if (auto op = inputs.front().value.getDefiningOp<ConvOp>())
      letters = resultOf(op).layout;
    auto spellOne = [&](LaidOut &tensor) {
      if (!isMapTensor(tensor.value) || tensor.layout.size() > letters.size())
        return false;
      for (char &digit : tensor.layout)
        digit = digit == kUnit ? kUnit : letters[digits.find(digit)];
      for (char &unit : tensor.layout)
        unit = unit == kUnit ? letters[letters.find_first_not_of(tensor.layout)] : unit;
      return true;
    };
    return letters.size() == digits.size() && llvm::all_of(inputs, spellOne) && spellOne(result);
  }

  LinalgOp root;
  ImplicitLocOpBuilder b;
  std::string loops;
  Region body;
  SmallVector<LaidOut> inputs;
  Value runningSum;
  std::map<std::pair<void *, std::string>, Value> known;
};

} // namespace

void raiseMap(Operation *root) {
  if (auto op = dyn_cast<LinalgOp>(root); fitsMap(op) && !uniformValueOf(op->getResult(0)))
    MapRaiser(op).run();
}

static void fuseNormsIn(Block &block) {
  for (ConvOp op : llvm::to_vector(block.getOps<ConvOp>()))
    for (unsigned input = 0; input < inputsOf(op.getDirection()).size(); ++input)
      raiseView(op, input);
  // From the end, so that each op is met once it is known whether anything still needs it.
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (!isOpTriviallyDead(&op))
      raiseMap(&op);
    if (isOpTriviallyDead(&op))
      op.erase();
  }
  mergeMaps(block);
}

static void fuseNormsUnder(ModuleOp module) {
  llvm::SetVector<Block *> blocks;
  module.walk([&](ConvOp op) {
    if (!isa<CallOp>(op->getParentOp()))
      blocks.insert(op->getBlock());
  });
  for (Block *block : blocks)
    fuseNormsIn(*block);
}

namespace {
struct FuseNorms final : impl::FuseNormsPassBase<FuseNorms> {
  using Base::Base;

  void runOnOperation() override {
    if (!ifStandalone)
      return fuseNormsUnder(getOperation());
    OwningOpRef<ModuleOp> trial = getOperation().clone();
    fuseNormsUnder(*trial);
    if (standsAlone(*trial))
      getOperation().getBodyRegion().takeBody(trial->getBodyRegion());
  }
};
} // namespace

} // namespace conv
