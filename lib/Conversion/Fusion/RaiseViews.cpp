// Importers write upsampling and pads in many ways. So each op is asked which element of its source
// it shows at each place, and a view is sought that shows the same.
#include "../Raising/Neighbours.h"
#include "Norms.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"

#include <numeric>

using namespace mlir;

namespace conv {
namespace {

constexpr int64_t kFilled = -1;

/// A tensor that shows `source`.
struct Gathering {
  Value source;
  /// By dimension, and by the place along it: the source's place, or `kFilled`.
  std::vector<Extents> places;
  std::optional<double> fill;
};

} // namespace

static ArrayRef<int64_t> shapeOf(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

/// What `value` folds to where `loop` is at `place`. Null if it depends on more than that.
static Attribute foldedAt(Value value, unsigned loop, int64_t place,
                          DenseMap<Value, Attribute> &known) {
  Operation *op = value.getDefiningOp();
  if (Attribute constant; known.contains(value) || matchPattern(value, m_Constant(&constant)))
    return constant ? constant : known.at(value);
  if (auto index = dyn_cast_if_present<linalg::IndexOp>(op))
    return index.getDim() == loop ? Builder(op->getContext()).getIndexAttr(place) : nullptr;
  if (!op || op->getNumResults() != 1 || op->getNumRegions() > 0 || !isPure(op))
    return nullptr;
  SmallVector<Attribute> operands;
  for (Value operand : op->getOperands())
    if (!operands.emplace_back(foldedAt(operand, loop, place, known)))
      return nullptr;
  // Folding may change an op in place.
  OwningOpRef<Operation *> copy = op->clone();
  SmallVector<OpFoldResult> results;
  if (failed(copy.get()->fold(operands, results)) || results.size() != 1)
    return nullptr;
  Attribute result = isa<Value>(results[0]) ? foldedAt(cast<Value>(results[0]), loop, place, known)
                                            : cast<Attribute>(results[0]);
  return known[value] = result;
}

static std::optional<Gathering> asGathering(linalg::GenericOp op) {
  if (op->getNumResults() != 1 || !op.getIndexingMapsArray().back().isIdentity())
    return std::nullopt;
  Value element = op.getBody()->getTerminator()->getOperand(0);
  auto extract = element.getDefiningOp<tensor::ExtractOp>();
  if (!extract && (op.getNumDpsInputs() != 1 || element != op.getBody()->getArgument(0)))
    return std::nullopt;
  Gathering it{extract ? extract.getTensor() : op->getOperand(0)};
  if (!isa<RankedTensorType>(it.source.getType()) ||
      op->isAncestor(it.source.getParentBlock()->getParentOp()) ||
      shapeOf(it.source).size() != op.getNumLoops())
    return std::nullopt;
  for (auto [loop, extent] : llvm::enumerate(shapeOf(op->getResult(0)))) {
    Extents &places = it.places.emplace_back();
    for (int64_t place = 0; place < extent; ++place) {
      DenseMap<Value, Attribute> known;
      std::optional<int64_t> shown;
      if (!extract) {
        AffineExpr index = op.getIndexingMapsArray().front().getResult(loop).replace(
            getAffineDimExpr(loop, op.getContext()), getAffineConstantExpr(place, op.getContext()));
        if (auto constant = dyn_cast<AffineConstantExpr>(index))
          shown = constant.getValue();
      } else if (Attribute folded = foldedAt(extract.getIndices()[loop], loop, place, known)) {
        shown = getConstantIntValue(folded);
      }
      if (!shown || *shown < 0 || *shown >= shapeOf(it.source)[loop])
        return std::nullopt;
      places.push_back(*shown);
    }
  }
  return it;
}

static std::optional<Gathering> asGathering(tensor::PadOp op) {
  Value filler = op.getConstantPaddingValue();
  auto fill = dyn_cast_if_present<FloatAttr>(filler ? uniformValueOf(filler) : nullptr);
  if (!fill || !op.getLow().empty() || op.getNofold())
    return std::nullopt;
  Gathering it{op.getSource(), {}, fill.getValueAsDouble()};
  for (auto [extent, inner, low] : llvm::zip(shapeOf(op), shapeOf(it.source), op.getStaticLow())) {
    Extents &places = it.places.emplace_back();
    for (int64_t place = -low; place < extent - low; ++place)
      places.push_back(place >= 0 && place < inner ? place : kFilled);
  }
  return it;
}

static bool isPlainImage(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  return type.hasStaticShape() && type.getNumElements() > 0 && !type.getEncoding();
}

/// The same tensor, as it shows what the source of `outer` is made of.
static std::optional<Gathering> stepBack(const Gathering &outer) {
  std::optional<Gathering> inner;
  if (auto pad = outer.source.getDefiningOp<tensor::PadOp>())
    inner = asGathering(pad);
  else if (auto generic = outer.source.getDefiningOp<linalg::GenericOp>())
    inner = asGathering(generic);
  if (!inner || !isPlainImage(inner->source) || (inner->fill && outer.fill))
    return std::nullopt;
  Gathering both{inner->source, outer.places, outer.fill ? outer.fill : inner->fill};
  for (auto [places, sources] : llvm::zip(both.places, inner->places))
    for (int64_t &place : places)
      place = place == kFilled ? kFilled : sources[place];
  return both;
}

static bool shows(const Stretching &it, int64_t extent, const Extents &places) {
  int64_t length = extent * it.repeat;
  if (std::max(it.low, it.high) >= length && it.edge != Edge::Constant &&
      it.edge != Edge::Replicate)
    return false;
  for (int64_t place = -it.low; place < length + it.high; ++place) {
    int64_t inside = std::clamp<int64_t>(place, 0, length - 1);
    int64_t shown = it.edge == Edge::Reflect    ? 2 * inside - place
                    : it.edge == Edge::Circular ? (place + length) % length
                                                : inside;
    bool isFilled = it.edge == Edge::Constant && place != inside;
    if (places[place + it.low] != (isFilled ? kFilled : shown / it.repeat))
      return false;
  }
  return true;
}

static std::optional<Stretching> stretchingThatShows(const Extents &places, int64_t extent) {
  constexpr int64_t kWidestPad = 256;
  for (int64_t repeat = std::ssize(places) / extent; repeat > 0; --repeat) {
    int64_t pads = std::ssize(places) - repeat * extent;
    for (int64_t low = 0; low <= pads && pads <= kWidestPad; ++low)
      for (Edge edge : {Edge::Constant, Edge::Reflect, Edge::Replicate, Edge::Circular})
        if (Stretching it{repeat, low, pads - low, edge}; shows(it, extent, places))
          return it;
  }
  return std::nullopt;
}

/// By dimension. Only spatial ones may change.
static std::optional<std::vector<Stretching>> stretchingsThatShow(const Gathering &gathering,
                                                                  StringRef layout) {
  std::vector<Stretching> all;
  for (auto [letter, places, extent] :
       llvm::zip(layout, gathering.places, shapeOf(gathering.source))) {
    std::optional<Stretching> it = stretchingThatShows(places, extent);
    if (!it || (it->changesAnything() && (letter == 'n' || letter == 'c')))
      return std::nullopt;
    all.push_back(*it);
  }
  return all;
}

static void setStretchings(ViewOp view, ArrayRef<Stretching> stretchings) {
  Builder b(view.getContext());
  Extents repeats;
  SmallVector<Attribute> pads;
  SmallVector<StringRef> modes;
  for (char letter : spatialLetters(stretchings.size() - 2)) {
    const Stretching &it = stretchings[view.getLayout().find(letter)];
    repeats.push_back(it.repeat);
    pads.push_back(b.getI64ArrayAttr({it.low, it.high}));
    modes.push_back(kEdgeNames.at(static_cast<size_t>(it.edge)));
  }
  if (product(repeats) > 1)
    view.setUpsample(repeats);
  if (llvm::any_of(stretchings, [](const Stretching &it) { return it.low + it.high > 0; })) {
    view.setPaddingAttr(b.getArrayAttr(pads));
    view.setModesAttr(b.getStrArrayAttr(modes));
  }
}

void raiseView(ConvOp op, unsigned input) {
  LaidOut images = operandOf(op, input);
  if (!images.has('n') || images.has('4') || !isPlainImage(images.value) ||
      !isa_and_present<tensor::PadOp, tensor::ConcatOp, linalg::GenericOp>(
          images.value.getDefiningOp()))
    return;
  Gathering gathering{images.value};
  for (int64_t extent : images.type().getShape()) {
    Extents &places = gathering.places.emplace_back(extent);
    std::iota(places.begin(), places.end(), 0);
  }
  std::vector<Stretching> stretchings(images.layout.size());
  while (std::optional<Gathering> longer = stepBack(gathering)) {
    std::optional<std::vector<Stretching>> found = stretchingsThatShow(*longer, images.layout);
    if (!found)
      break;
    gathering = *longer;
    stretchings = *found;
  }
  SmallVector<Value> sources{gathering.source};
  if (auto concat = gathering.source.getDefiningOp<tensor::ConcatOp>();
      concat && concat.getDim() == images.placeOf('c') &&
      llvm::all_of(concat.getInputs(), isPlainImage))
    sources = concat.getInputs();
  if (sources.front() == images.value)
    return;
  ImplicitLocOpBuilder b(images.value.getLoc(), op);
  auto view = ViewOp::create(
      b, images.type(), sources, b.getStringAttr(images.layout), nullptr, nullptr, nullptr,
      gathering.fill ? b.getF64FloatAttr(*gathering.fill) : nullptr, nullptr);
  setStretchings(view, stretchings);
  op->setOperand(input, view);
}

} // namespace conv
