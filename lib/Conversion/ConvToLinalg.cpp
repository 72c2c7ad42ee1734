// Every direction is one linalg.generic over the loops n, g, k, c, the pixels and the taps. A
// second one finishes the sums.
#include "MapsToLinalg.h"
#include "Reshape.h"
#include "conv/Dialect/Conv/Hosting.h"
#include "conv/Passes.h"
#include "conv/Problem/Error.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;

namespace conv {

#define GEN_PASS_DEF_CONVERTCONVTOLINALGPASS
#include "conv/Passes.h.inc"

namespace {

/// A tensor, and the index along each of its dimensions.
struct Indexed {
  Value value;
  SmallVector<AffineExpr> indices;
};

class Lowering {
public:
  explicit Lowering(ConvOp op)
      : op(op), b(op.getLoc(), op), problem(problemOf(op)), conv(problem.conv),
        spatial(spatialLetters(problem.y.rank() - 2)) {}

  Value run(ArrayRef<OpFoldResult> extents) {
    LaidOut result = resultOf(op);
    LaidOut sums{zeros(extents, widened(op->getOperand(0).getType())), result.layout};
    if (problem.direction != Direction::BackwardBias)
      return finish(correlate(sums), extents);
    LaidOut dy = inputOf(0);
    auto loopOf = [&](char letter) { return b.getAffineDimExpr(dy.placeOf(letter)); };
    return finish({sumInto(indexed(sums, loopOf), {indexed(dy, loopOf)}, dy.layout.size()), "c"},
                  extents);
  }

private:
  Value zeros(ArrayRef<OpFoldResult> extents, Type type) {
    Value zero = arith::ConstantOp::create(b, b.getZeroAttr(type));
    return linalg::FillOp::create(b, zero, Value(tensor::EmptyOp::create(b, extents, type)))
        .result();
  }

  Value castTo(Type type, Value tensor) {
    return type == tensor.getType() ? tensor : tensor::CastOp::create(b, type, tensor);
  }

  LaidOut inputOf(unsigned number) {
    LaidOut input = operandOf(op, number);
    input.value = castTo(input.type().dropEncoding(), input.value);
    if (!input.layout.ends_with("4c"))
      return input;
    input.layout.pop_back();
    input = merged(b, input, 'c', '4');
    std::ranges::replace(input.layout, '4', 'c');
    return input;
  }

  static Indexed indexed(const LaidOut &tensor, function_ref<AffineExpr(char)> indexOf) {
    return {tensor.value, llvm::map_to_vector(tensor.layout, indexOf)};
  }

  Value createGeneric(const Indexed &result, ArrayRef<Indexed> inputs, unsigned loops,
                      function_ref<Value(ImplicitLocOpBuilder &, ValueRange, Value)> compute) {
    SmallVector<AffineMap> maps;
    for (const Indexed &operand : llvm::concat<const Indexed>(inputs, ArrayRef(result)))
      maps.push_back(AffineMap::get(loops, 0, operand.indices, b.getContext()));
    auto kinds = llvm::map_to_vector(llvm::seq(loops), [&](unsigned loop) {
      return maps.back().isFunctionOfDim(loop) ? utils::IteratorType::parallel
                                               : utils::IteratorType::reduction;
    });
    auto buildBody = [&](OpBuilder &inner, Location at, ValueRange elements) {
      ImplicitLocOpBuilder body(at, inner);
      auto wide = llvm::map_to_vector(elements.drop_back(),
                                      [&](Value it) { return widenElement(body, it); });
      linalg::YieldOp::create(body, compute(body, wide, elements.back()));
    };
    auto values = llvm::map_to_vector(inputs, [](const Indexed &input) { return input.value; });
    return linalg::GenericOp::create(b, result.value.getType(), values, result.value, maps, kinds,
                                     buildBody)
        .getResult(0);
  }

  Value sumInto(const Indexed &sums, ArrayRef<Indexed> factors, unsigned loops) {
    return createGeneric(sums, factors, loops, [](auto &body, ValueRange values, Value sum) {
      bool isWhole = sum.getType().isInteger();
      Value term = values.front();
      if (values.size() > 1)
        term = isWhole ? Value(arith::MulIOp::create(body, term, values.back()))
                       : arith::MulFOp::create(body, term, values.back());
      return isWhole ? Value(arith::AddIOp::create(body, sum, term))
                     : arith::AddFOp::create(body, sum, term);
    });
  }

  /// The outputs with `stride - 1` zeros between them, and a filter's span of zeros on each side.
  LaidOut spread(const LaidOut &outputs, const LaidOut &images, const LaidOut &filter) {
    SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(b, b.getLoc(), outputs.value),
                              extents = sizes, offsets(sizes.size(), b.getIndexAttr(0)),
                              steps(sizes.size(), b.getIndexAttr(1));
    for (auto [letter, window] : llvm::zip(spatial, conv.windows)) {
      unsigned dim = outputs.placeOf(letter);
      int64_t reach = window.span(filter.extent(letter)) - 1;
      offsets[dim] = b.getIndexAttr(reach);
      steps[dim] = b.getIndexAttr(window.stride);
      extents[dim] =
          b.getIndexAttr(reach + std::max((outputs.extent(letter) - 1) * window.stride + 1,
                                          window.padLow + images.extent(letter)));
    }
    Value all = zeros(extents, outputs.type().getElementType());
    return {tensor::InsertSliceOp::create(b, outputs.value, all, offsets, sizes, steps),
            outputs.layout};
  }

  void requireStaticAxes() const {
    for (const Tensor *tensor : {&problem.x, &problem.w, &problem.y})
      if (llvm::is_contained(tensor->spatialExtents(), kDynamic))
        refuse("in linalg, 'same' padding and data gradients need static spatial extents");
  }

  /// The images are what the window slides over: x or, in a transposed convolution, y.
  LaidOut correlate(const LaidOut &sums) {
    std::array<LaidOut, 3> tensors;
    auto at = [&](Operand operand) -> LaidOut & {
      return tensors.at(static_cast<size_t>(operand));
    };
    for (auto [number, operand] : llvm::enumerate(inputsOf(problem.direction)))
      at(operand) = inputOf(number);
    LaidOut &result = at(resultOf(problem.direction)) = sums, &filter = at(Operand::W);
    LaidOut &images = at(conv.transposed ? Operand::Y : Operand::X),
            &outputs = at(conv.transposed ? Operand::X : Operand::Y);
    bool gathers = &result == &images;
    if (gathers || conv.paddingMode == PaddingMode::Same)
      requireStaticAxes();
    conv = conv.withExplicitPads(problem.x.extents, problem.w.extents);
    if (gathers)
      outputs = spread(outputs, images, filter);
    else
      images = padded(b, images, conv.windows);
    if (conv.groups > 1)
      for (LaidOut &tensor : tensors)
        tensor = split(b, tensor, &tensor == &filter ? 'k' : 'c', conv.groups);

    // Capitals count the taps.
    std::string loops =
        (conv.groups > 1 ? "ngk" : "nk") + spatial + "c" + StringRef(spatial).upper();
    auto loop = [&](char letter) { return b.getAffineDimExpr(loops.find(letter)); };
    auto indexedOf = [&](const LaidOut &tensor) {
      return indexed(tensor, [&](char letter) {
        size_t axis = spatial.find(letter);
        if (axis == std::string::npos)
          return loop(&tensor == &outputs && letter == 'c' ? 'k' : letter);
        const Window &window = conv.windows[axis];
        AffineExpr pixel = loop(letter), tap = loop(llvm::toUpper(letter));
        if (&tensor == &outputs && gathers)
          return pixel - tap * window.dilation +
                 (window.padLow + window.span(filter.extent(letter)) - 1);
        if (&tensor == &images && !gathers)
          return pixel * window.stride + tap * window.dilation;
        return &tensor == &filter ? tap : pixel;
      });
    };
    auto factors = llvm::map_to_vector(inputsOf(problem.direction),
                                       [&](Operand input) { return indexedOf(at(input)); });
    result.value = sumInto(indexedOf(result), factors, loops.size());
    return merged(b, result, 'g', &result == &filter ? 'k' : 'c');
  }

  Value finish(const LaidOut &sums, ArrayRef<OpFoldResult> extents) {
    RankedTensorType type = resultOf(op).type();
    Type element = type.getElementType();
    if (op.getEpilogue().empty() && sums.type().getElementType() == element)
      return castTo(type, sums.value);
    auto loopOf = [&](char letter) { return b.getAffineDimExpr(sums.placeOf(letter)); };
    SmallVector<Indexed> inputs{indexed(sums, loopOf)};
    for (unsigned number = inputsOf(problem.direction).size(); number < op->getNumOperands();
         ++number)
      inputs.push_back(indexed(inputOf(number), loopOf));
    Indexed result{tensor::EmptyOp::create(b, extents, element), inputs.front().indices};
    auto compute = [&](ImplicitLocOpBuilder &body, ValueRange values, Value) -> Value {
      return narrowElement(body, finishSum(body, op, values.front(), values.drop_front()), element);
    };
    return castTo(type, createGeneric(result, inputs, sums.layout.size(), compute));
  }

  ConvOp op;
  ImplicitLocOpBuilder b;
  Problem problem;
  Convolution conv;
  std::string spatial;
};

struct ConvertConvToLinalg final : impl::ConvertConvToLinalgPassBase<ConvertConvToLinalg> {
  void runOnOperation() override {
    auto lower = [](ConvOp op, ArrayRef<OpFoldResult> extents) {
      return Lowering(op).run(extents);
    };
    inlineCalls(getOperation());
    convertMapsToLinalg(getOperation());
    if (failed(replaceConvOps(getOperation(), lower)))
      signalPassFailure();
  }
};

} // namespace
} // namespace conv
