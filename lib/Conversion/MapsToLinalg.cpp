// A map is one linalg.generic for each result. A sum takes another that scales and rounds it, and a
// variance sums the squares about a mean that comes first. A view gathers from its concatenation.
#include "MapsToLinalg.h"

#include "Reshape.h"
#include "conv/Dialect/Conv/Maps.h"
#include "conv/Problem/Float8.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace conv {

static Value castIfOther(ImplicitLocOpBuilder &b, Type type, Value tensor) {
  return type == tensor.getType() ? tensor : tensor::CastOp::create(b, type, tensor);
}

static Value withoutEncoding(ImplicitLocOpBuilder &b, Value tensor) {
  return castIfOther(b, cast<RankedTensorType>(tensor.getType()).dropEncoding(), tensor);
}

static Value f32Of(ImplicitLocOpBuilder &b, double value) {
  return arith::ConstantOp::create(b, b.getF32FloatAttr(static_cast<float>(value)));
}

Value widenElement(ImplicitLocOpBuilder &b, Value element) {
  Type wide = widened(element.getType());
  if (wide == element.getType())
    return element;
  return wide.isInteger() ? Value(arith::ExtSIOp::create(b, wide, element))
                          : arith::ExtFOp::create(b, wide, element);
}

Value narrowElement(ImplicitLocOpBuilder &b, Value wide, Type element) {
  if (wide.getType() == element)
    return wide;
  if (ElementType stored = elementTypeOf(element); isFloat8(stored)) {
    Value high = f32Of(b, formatOf(stored).largest), low = arith::NegFOp::create(b, high);
    wide = arith::MaximumFOp::create(b, arith::MinimumFOp::create(b, wide, high), low);
  }
  return element.isInteger() ? Value(arith::TruncIOp::create(b, element, wide))
                             : arith::TruncFOp::create(b, element, wide);
}

namespace {

class MapLowering {
public:
  explicit MapLowering(MapOp op) : op(op), b(op.getLoc(), op), whole(operandOf(op, 0)) {
    auto look = [&](const LaidOut &tensor) {
      groups = isGrouped(tensor) ? tensor.extent('c') : groups;
    };
    for (unsigned number = 0; number < op.getNumOperands(); ++number)
      look(operandOf(op, number));
    for (unsigned number = 0; number < op.getNumResults(); ++number)
      look(resultOf(op, number));
    for (unsigned number = 0; number < op.getNumOperands(); ++number) {
      LaidOut input = operandOf(op, number);
      inputs.push_back(withGroups({withoutEncoding(b, input.value), input.layout}));
    }
  }

  Value lower(unsigned number) {
    LaidOut result = resultOf(op, number);
    Type element = result.type().getElementType();
    StringRef kind = kindOf(op, number);
    LaidOut stored = emptyLike(result, element);
    if (kind.empty()) {
      stored.value = generic(inputs, stored, [&](ValueRange values, Value) {
        return narrowElement(b, valueOf(number, values), element);
      });
    } else {
      double share = 1.0 * result.type().getNumElements() / whole.type().getNumElements();
      LaidOut total = sumOf(number, kind == kVarianceKind ? share : 0);
      stored.value = generic({total}, stored, [&](ValueRange values, Value) {
        Value scaled =
            kind == kSumKind ? values[0] : arith::MulFOp::create(b, values[0], f32Of(b, share));
        return narrowElement(b, scaled, element);
      });
    }
    return castIfOther(b, result.type(),
                       stored.has('c') ? merged(b, stored, 'g', 'c').value : stored.value);
  }

private:
  using Compute = function_ref<Value(ValueRange, Value)>;

  bool isGrouped(const LaidOut &tensor) const {
    return tensor.extent('c') > 1 && tensor.extent('c') < whole.extent('c');
  }

  LaidOut withGroups(LaidOut tensor) {
    if (isGrouped(tensor))
      std::ranges::replace(tensor.layout, 'c', 'g');
    return groups > 1 && tensor.extent('c') > 1 ? split(b, tensor, 'c', groups) : tensor;
  }

  LaidOut emptyLike(const LaidOut &result, Type element) {
    return withGroups(
        {tensor::EmptyOp::create(b, result.type().getShape(), element), result.layout});
  }

  /// The loops are the dimensions of the first of `sources`.
  Value generic(ArrayRef<LaidOut> sources, const LaidOut &into, Compute compute) {
    const LaidOut &loops = sources.front();
    SmallVector<AffineMap> maps;
    for (const LaidOut &tensor : llvm::concat<const LaidOut>(sources, ArrayRef(into))) {
      auto indices = llvm::map_to_vector(tensor.layout, [&](char letter) {
        return tensor.extent(letter) == loops.extent(letter)
                   ? b.getAffineDimExpr(loops.placeOf(letter))
                   : b.getAffineConstantExpr(0);
      });
      maps.push_back(AffineMap::get(loops.layout.size(), 0, indices, b.getContext()));
    }
    auto kinds = llvm::map_to_vector(llvm::seq<unsigned>(loops.layout.size()), [&](unsigned loop) {
      return maps.back().isFunctionOfDim(loop) ? utils::IteratorType::parallel
                                               : utils::IteratorType::reduction;
    });
    auto buildBody = [&](OpBuilder &inner, Location, ValueRange elements) {
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToEnd(inner.getBlock());
      auto wide =
          llvm::map_to_vector(elements.drop_back(), [&](Value it) { return widenElement(b, it); });
      linalg::YieldOp::create(b, compute(wide, elements.back()));
    };
    auto values = llvm::map_to_vector(sources, [](const LaidOut &it) { return it.value; });
    return linalg::GenericOp::create(b, into.value.getType(), values, into.value, maps, kinds,
                                     buildBody)
        .getResult(0);
  }

  Value valueOf(unsigned number, ValueRange arguments) {
    IRMapping values;
    Block &body = op.getBody().front();
    values.map(body.getArguments(), arguments.take_front(inputs.size()));
    for (Operation &inner : body.without_terminator())
      b.clone(inner, values);
    return values.lookup(body.getTerminator()->getOperand(number));
  }

  /// With a `share`, of the squares about the mean: the plain sum times that.
  LaidOut sumOf(unsigned number, double share) {
    SmallVector<LaidOut> sources = inputs;
    if (share != 0)
      sources.push_back(sumOf(number, 0));
    LaidOut sums = emptyLike(resultOf(op, number), b.getF32Type());
    sums.value = linalg::FillOp::create(b, f32Of(b, 0), sums.value).result();
    sums.value = generic(sources, sums, [&](ValueRange values, Value sum) -> Value {
      Value term = valueOf(number, values);
      if (share != 0) {
        term = arith::SubFOp::create(b, term,
                                     arith::MulFOp::create(b, values.back(), f32Of(b, share)));
        term = arith::MulFOp::create(b, term, term);
      }
      return arith::AddFOp::create(b, sum, term);
    });
    return sums;
  }

  MapOp op;
  ImplicitLocOpBuilder b;
  LaidOut whole;
  int64_t groups = 1;
  SmallVector<LaidOut> inputs;
};

} // namespace

static Value concatenationOf(ImplicitLocOpBuilder &b, ViewOp op) {
  auto sources =
      llvm::map_to_vector(op.getSources(), [&](Value it) { return withoutEncoding(b, it); });
  if (sources.size() == 1)
    return sources.front();
  return tensor::ConcatOp::create(b, static_cast<int64_t>(op.getLayout().find('c')), sources);
}

/// The source's index for `index` of the result. `isInside` becomes false past a constant edge.
static Value sourceIndexOf(ImplicitLocOpBuilder &b, Value index, const Stretching &it,
                           int64_t extent, Value &isInside) {
  auto number = [&](int64_t value) -> Value { return arith::ConstantIndexOp::create(b, value); };
  auto reflect = [&](int64_t about) { return arith::SubIOp::create(b, number(2 * about), index); };
  int64_t length = extent * it.repeat;
  index = arith::SubIOp::create(b, index, number(it.low));
  if (it.edge == Edge::Circular) {
    index = arith::AddIOp::create(b, index, number(length));
    index = arith::RemUIOp::create(b, index, number(length));
  } else if (it.edge == Edge::Reflect) {
    index = arith::MaxSIOp::create(b, index, reflect(0));
    index = arith::MinSIOp::create(b, index, reflect(length - 1));
  } else {
    if (it.edge == Edge::Constant)
      isInside = b.createOrFold<arith::AndIOp>(
          arith::CmpIOp::create(b, arith::CmpIPredicate::ult, index, number(length)), isInside);
    index = arith::MaxSIOp::create(b, index, number(0));
    index = arith::MinSIOp::create(b, index, number(length - 1));
  }
  return b.createOrFold<arith::DivUIOp>(index, number(it.repeat));
}

static Value lowerView(ViewOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value source = concatenationOf(b, op);
  std::vector<Stretching> stretchings = stretchingsOf(op);
  RankedTensorType type = op.getType().dropEncoding();
  if (source.getType() == type)
    return castIfOther(b, op.getType(), source);
  auto gather = [&](OpBuilder &inner, Location at, ValueRange) {
    ImplicitLocOpBuilder body(at, inner);
    Value isInside = arith::ConstantIntOp::create(body, 1, 1);
    SmallVector<Value> indices;
    for (auto [dim, it] : llvm::enumerate(stretchings)) {
      Value index = linalg::IndexOp::create(body, dim);
      int64_t extent = cast<ShapedType>(source.getType()).getDimSize(dim);
      indices.push_back(it.changesAnything() ? sourceIndexOf(body, index, it, extent, isInside)
                                             : index);
    }
    double number = op.getFill().value_or(APFloat(0.0)).convertToDouble();
    Value fill = type.getElementType().isInteger()
                     ? arith::ConstantIntOp::create(body, static_cast<int64_t>(number), 32)
                     : f32Of(body, number);
    fill = narrowElement(body, fill, type.getElementType());
    Value element = tensor::ExtractOp::create(body, source, indices);
    linalg::YieldOp::create(body, body.createOrFold<arith::SelectOp>(isInside, element, fill));
  };
  auto generic = linalg::GenericOp::create(
      b, type, ValueRange(), Value(tensor::EmptyOp::create(b, type, ValueRange())),
      b.getMultiDimIdentityMap(type.getRank()),
      SmallVector(type.getRank(), utils::IteratorType::parallel), gather);
  return castIfOther(b, op.getType(), generic.getResult(0));
}

void convertMapsToLinalg(Operation *root) {
  root->walk([](Operation *op) {
    if (!isa<MapOp, ViewOp>(op) || isa<CallOp>(op->getParentOp()))
      return;
    SmallVector<Value> results;
    if (auto map = dyn_cast<MapOp>(op)) {
      MapLowering lowering(map);
      for (unsigned number = 0; number < op->getNumResults(); ++number)
        results.push_back(lowering.lower(number));
    } else {
      results.push_back(lowerView(cast<ViewOp>(op)));
    }
    op->replaceAllUsesWith(results);
    op->erase();
  });
}

} // namespace conv
