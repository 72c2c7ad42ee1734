#include "EpilogueSummary.h"
#include "conv/Dialect/Conv/Maps.h"
#include "conv/Problem/Error.h"

#include <numeric>

using namespace mlir;

namespace conv {

bool holdsTensorOps(Operation *root) {
  auto look = [](Operation *op) {
    return isTensorOp(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return root->walk(look).wasInterrupted();
}

bool isPlaced(Operation *op, StringRef placement) {
  return isa_and_present<MapOp, ViewOp>(op) && op->getAttrOfType<StringAttr>(kPlacement) &&
         op->getAttrOfType<StringAttr>(kPlacement) == placement;
}

LaidOut operandOf(MapOp op, unsigned number) {
  return {op.getOperand(number), cast<StringAttr>(op.getInputLayouts()[number]).str()};
}

LaidOut resultOf(MapOp op, unsigned number) {
  return {op.getResult(number), cast<StringAttr>(op.getResultLayouts()[number]).str()};
}

StringRef kindOf(MapOp op, unsigned result) {
  return cast<StringAttr>(op.getResultKinds()[result]);
}

static void readPads(Stretching &it, Attribute pads) {
  auto pair = dyn_cast<ArrayAttr>(pads);
  auto read = [&](size_t end) {
    auto number = dyn_cast<IntegerAttr>(pair && pair.size() == 2 ? pair[end] : pads);
    if (!number || !number.getType().isSignlessInteger(64))
      refuse("padding must list, for each spatial axis, a number or a [low, high] pair");
    return std::clamp(number.getInt(), -kSaturated, kSaturated);
  };
  it.low = read(0);
  it.high = read(1);
}

std::vector<Stretching> stretchingsOf(ViewOp op) {
  StringRef layout = op.getLayout();
  std::string spatial = dimensionLetters(layout.size(), /*isFilter=*/false).substr(2);
  std::vector<Stretching> stretchings(layout.size());
  auto readList = [&](const char *name, auto list, auto read) {
    if (list && list->size() != spatial.size())
      refuse(name, " has ", list->size(), " entries, but there are ", spatial.size(),
             " spatial axes");
    for (size_t axis = 0; list && axis < spatial.size(); ++axis)
      read(stretchings[layout.find(spatial[axis])], (*list)[axis]);
  };
  readList("upsample", op.getUpsample(), [](Stretching &it, int64_t by) { it.repeat = by; });
  readList("padding", op.getPadding(), readPads);
  readList("modes", op.getModes(), [](Stretching &it, Attribute mode) {
    std::string name = cast<StringAttr>(mode).str();
    const auto *found = llvm::find(kEdgeNames, name);
    if (found == kEdgeNames.end())
      refuse("mode '", name, "' is not one of ", join(kEdgeNames, ", "));
    it.edge = static_cast<Edge>(found - kEdgeNames.begin());
  });
  return stretchings;
}

StepTensors::StepTensors(ConvOp op) {
  for (size_t input = 0; input < inputsOf(op.getDirection()).size(); ++input)
    values[kFirstInputBuffer + input] = op->getOperand(input);
  values[kResultBuffer] = op->getResult(0);
  llvm::append_range(values, op.getExtras());
}

Address StepTensors::addressOf(Value tensor) {
  values.push_back(tensor);
  return {values.size() - 1};
}

static MapTensor mapTensorOf(const LaidOut &laidOut, StringRef letters, StepTensors &tensors) {
  Tensor stored = storedTensorOf(laidOut.type());
  MapTensor tensor{{stored.type, {}, {}, stored.alignment}, tensors.addressOf(laidOut.value)};
  for (char letter : letters) {
    tensor.extents.push_back(laidOut.extent(letter));
    tensor.strides.push_back(tensor.extents.back() > 1 ? stored.strides[laidOut.placeOf(letter)]
                                                       : 0);
  }
  return tensor;
}

static double operationsIn(Block &body) {
  double count = 0;
  for (Operation &op : body.without_terminator())
    count += instructionsOf(op);
  return count;
}

/// A mean comes with the variance of its value if there is one, and is else a scaled sum.
static MapResult mapResultOf(MapOp op, unsigned number, const MapProblem &problem,
                             StepTensors &tensors) {
  OperandRange yielded = op.getBody().front().getTerminator()->getOperands();
  MapResult result{mapTensorOf(resultOf(op, number), problem.letters, tensors)};
  result.yielded.value = llvm::find(yielded, yielded[number]) - yielded.begin();
  StringRef kind = kindOf(op, number);
  bool hasVariance = llvm::any_of(llvm::seq(op.getNumResults()), [&](unsigned other) {
    return yielded[other] == yielded[number] && kindOf(op, other) == kVarianceKind;
  });
  if (kind == kVarianceKind || (kind == kMeanKind && hasVariance))
    result.kind = kind == kMeanKind ? StoreKind::Mean : StoreKind::Variance;
  else if (!kind.empty())
    result.kind = StoreKind::Sum;
  if (kind == kMeanKind && !hasVariance)
    result.yielded.scale = 1.0 * result.elements() / product(problem.extents);
  return result;
}

static MapProblem mapProblemIn(MapOp op, const std::string &letters, StepTensors &tensors) {
  MapProblem problem{letters};
  for (unsigned number = 0; number < op.getNumOperands(); ++number)
    problem.operands.push_back(mapTensorOf(operandOf(op, number), letters, tensors));
  problem.extents = problem.operands.front().extents;
  for (unsigned number = 0; number < op.getNumResults(); ++number)
    problem.results.push_back(mapResultOf(op, number, problem, tensors));
  problem.operations = operationsIn(op.getBody().front());
  return problem;
}

MapProblem mapProblemOf(MapOp op, StepTensors &tensors) {
  return mapProblemIn(op, operandOf(op, 0).layout, tensors);
}

MapProblem mapProblemOf(ViewOp op, unsigned source, StepTensors &tensors) {
  LaidOut from{op.getSources()[source], op.getLayout().str()};
  MapProblem problem{from.layout, from.type().getShape().vec()};
  if (auto map = from.value.getDefiningOp<MapOp>(); isPlaced(map, kInPrologue))
    problem = mapProblemIn(map, resultOf(map, 0).layout, tensors);
  else
    problem.operands = {mapTensorOf(from, from.layout, tensors)};
  problem.stretchings = stretchingsOf(op);
  problem.fill = op.getFill().value_or(APFloat(0.0)).convertToDouble();

  MapTensor slice = mapTensorOf({op.getResult(), from.layout}, from.layout, tensors);
  int64_t offset = 0, channel = from.placeOf('c');
  for (Value before : op.getSources().take_front(source))
    offset +=
        LaidOut{before, from.layout}.extent('c') * slice.strides[channel] * bytesOf(slice.type);
  slice.extents[channel] = from.extent('c');
  slice.address.offset = offset;
  slice.alignment = std::gcd(slice.alignment, offset);
  problem.results = {{slice}};
  return problem;
}

MapProblem prologueProblemOf(Operation *op, StepTensors &tensors) {
  if (auto view = dyn_cast<ViewOp>(op))
    return mapProblemOf(view, 0, tensors);
  return mapProblemOf(cast<MapOp>(op), tensors);
}

TailProblem tailProblemOf(ConvOp op, MapOp tail, StepTensors &tensors) {
  LaidOut result = resultOf(op);
  auto head = llvm::find(tail.getInputs(), result.value) - tail.getInputs().begin();
  std::string letters;
  for (char letter : dimensionLetters(result.layout.size(), /*isFilter=*/false))
    letters += operandOf(tail, head).layout[result.placeOf(letter)];
  TailProblem problem{mapProblemIn(tail, letters, tensors)};
  std::vector<MapTensor> &operands = problem.map.operands;
  std::rotate(operands.begin(), operands.begin() + head, operands.begin() + head + 1);
  for (auto [number, it] : llvm::enumerate(problem.map.results))
    if (result.value.hasOneUse() && it.kind == StoreKind::Element &&
        static_cast<const Tensor &>(it) == static_cast<const Tensor &>(operands.front()))
      problem.replacement = number;
  return problem;
}

} // namespace conv
