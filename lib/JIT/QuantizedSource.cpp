// Kernels multiply signed bytes. An unsigned tensor and its zero point are both lowered by 128, and
// the epilogue corrects the sum over a window of n elements, exactly:
//
//   sum (x - zx)(w - zw)  =  sum x w  -  zw * sum x  -  zx * (sum w - n zw)
#include "conv/Dialect/Conv/Editing.h"
#include "conv/Dialect/Conv/Maps.h"
#include "conv/JIT/Quantized.h"
#include "conv/Problem/HostLimits.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/OwningOpRef.h"

using namespace mlir;

namespace conv {
namespace {

/// A tensor of bytes, and how they are read.
struct Bytes {
  LaidOut tensor;
  std::optional<LaidOut> zeroPoints;
  bool isUnsigned = false;

  bool isShifted() const { return isUnsigned || zeroPoints; }
};

/// Writes the scalar ops of a map or an epilogue.
struct Scalars {
  ImplicitLocOpBuilder b;

  Value integer(int64_t value) { return arith::ConstantIntOp::create(b, value, 32); }
  Value real(float value) { return arith::ConstantOp::create(b, b.getF32FloatAttr(value)); }
  Value toReal(Value value) { return arith::SIToFPOp::create(b, b.getF32Type(), value); }
  Value toInteger(Value value) { return arith::FPToSIOp::create(b, b.getI32Type(), value); }
  Value add(Value x, Value y) { return arith::AddIOp::create(b, x, y); }
  Value subtract(Value x, Value y) { return arith::SubIOp::create(b, x, y); }
  Value multiply(Value x, Value y) { return arith::MulIOp::create(b, x, y); }
  Value lowByte(Value value) {
    return arith::ExtSIOp::create(b, b.getI32Type(),
                                  arith::TruncIOp::create(b, b.getI8Type(), value));
  }
  /// A byte of `tensor`'s type as a signed one: 128 less if it is unsigned. Null stands for 0.
  Value asSigned(Value byte, const Bytes &tensor) {
    byte = byte ? byte : integer(0);
    return tensor.isUnsigned ? arith::XOrIOp::create(b, byte, integer(-128)) : byte;
  }
};

class QuantizedFunction {
public:
  QuantizedFunction(ImplicitLocOpBuilder &b, const QuantizedCall &quantized)
      : b(b), problem(quantized.call.problem), conv(problem.conv),
        function(func::FuncOp::create(b, "quantized", b.getFunctionType({}, {}))) {
    b.setInsertionPointToStart(function.addEntryBlock());
    x.tensor = argument(problem.x, lettersFor(Operand::X));
    w.tensor = argument(problem.w, lettersFor(Operand::W));
    if (const std::optional<Tensor> &given = quantized.call.bias)
      bias = argument(*given, "c");
    if (const std::optional<Tensor> &given = quantized.call.scale)
      scale = oneOrEach(*given);
    for (auto [bytes, how] : {std::pair(&x, quantized.x), {&w, quantized.w}, {&y, quantized.y}}) {
      bytes->isUnsigned = how.isUnsigned != 0;
      if (how.zeroPoints > 0)
        bytes->zeroPoints = oneOrEach({ElementType::I8, {how.zeroPoints}, {1}, /*alignment=*/1});
    }
    // Nothing is summed then.
    if (problem.x.elements() == 0 || problem.w.elements() == 0) {
      x = {x.tensor};
      w = {w.tensor};
    }
  }

  void build() {
    LaidOut images = signedImages(), filters = signedBytesOf(w);
    std::optional<LaidOut> ofFilters, ofWindows;
    if (x.isShifted())
      ofFilters = sumEachFilter(filters);
    if (w.isShifted())
      ofWindows = sumEachWindow(images, filters);
    LaidOutType result = typeOf(problem.y, lettersFor(Operand::Y), b.getContext());
    ConvOp op = createConvOp(b, Direction::Forward, conv, {images, filters}, result);
    buildEpilogue(op, ofFilters, ofWindows);
    func::ReturnOp::create(b, op->getResults());
    function.setType(b.getFunctionType(function.front().getArgumentTypes(), result.type));
  }

private:
  using Body = function_ref<Value(Scalars &, ValueRange)>;

  std::string lettersFor(Operand operand) const {
    return lettersOf(operand, Direction::Forward, problem.y.rank());
  }

  LaidOut argument(const Tensor &tensor, std::string_view letters) {
    LaidOutType it = typeOf(tensor, letters, b.getContext());
    return {function.front().addArgument(it.type, b.getLoc()), it.layout};
  }

  LaidOut oneOrEach(const Tensor &vector) {
    return vector.extents[0] == 1 ? argument({vector.type, {}, {}, vector.alignment}, "")
                                  : argument(vector, "c");
  }

  /// A packed tensor with the dimensions of `like`, and an extent of 1 along `single`.
  static LaidOutType packedLike(const LaidOut &like, Type element, char single = 0) {
    SmallVector<int64_t> shape(like.type().getShape());
    if (like.has(single))
      shape[like.placeOf(single)] = 1;
    return {RankedTensorType::get(shape, element), like.layout};
  }

  LaidOut map(ArrayRef<LaidOut> inputs, const LaidOutType &result, StringRef kind, Body body) {
    auto values = llvm::map_to_vector(inputs, [](const LaidOut &it) { return it.value; });
    auto layouts =
        llvm::map_to_vector(inputs, [](const LaidOut &it) { return StringRef(it.layout); });
    auto op = MapOp::create(b, TypeRange(result.type), values, b.getStrArrayAttr(layouts),
                            b.getStrArrayAttr(StringRef(result.layout)), b.getStrArrayAttr(kind),
                            StringAttr());
    Block &block = op.getBody().emplaceBlock();
    for (Value input : values)
      block.addArgument(widened(input.getType()), b.getLoc());
    Scalars scalars{ImplicitLocOpBuilder::atBlockEnd(b.getLoc(), &block)};
    YieldOp::create(scalars.b, ValueRange(body(scalars, block.getArguments())));
    return {op.getResult(0), result.layout};
  }

  LaidOut mapBytes(ArrayRef<LaidOut> inputs, Body body) {
    return map(inputs, packedLike(inputs[0], b.getI8Type()), "", body);
  }

  LaidOut signedBytesOf(const Bytes &bytes) {
    return !bytes.isUnsigned ? bytes.tensor
                             : mapBytes(bytes.tensor, [&](Scalars &s, ValueRange it) {
                                 return s.asSigned(it[0], bytes);
                               });
  }

  /// Takes the pads out of `conv`, and fills them with a constant.
  LaidOut padded(const LaidOut &images, double fill) {
    SmallVector<int64_t> shape(images.type().getShape());
    SmallVector<Attribute> pads;
    std::string letters = lettersFor(Operand::X).substr(2);
    for (auto [letter, window] : llvm::zip(letters, conv.windows)) {
      shape[images.placeOf(letter)] += window.padLow + window.padHigh;
      pads.push_back(
          b.getI64ArrayAttr({std::exchange(window.padLow, 0), std::exchange(window.padHigh, 0)}));
    }
    return {ViewOp::create(b, RankedTensorType::get(shape, b.getI8Type()), ValueRange(images.value),
                           b.getStringAttr(images.layout), DenseI64ArrayAttr(),
                           b.getArrayAttr(pads), ArrayAttr(), b.getF64FloatAttr(fill),
                           StringAttr()),
            images.layout};
  }

  LaidOut signedImages() {
    conv = conv.withExplicitPads(problem.x.extents, problem.w.extents);
    auto isPadded = [](const Window &it) { return it.padLow != 0 || it.padHigh != 0; };
    if (!x.isShifted() || llvm::none_of(conv.windows, isPadded))
      return signedBytesOf(x);
    if (!x.zeroPoints)
      return padded(signedBytesOf(x), -128);
    // The zero point is not known yet. So it is taken off and added again, modulo 256.
    LaidOut centred = mapBytes({x.tensor, *x.zeroPoints}, [](Scalars &s, ValueRange it) {
      return s.lowByte(s.subtract(it[0], it[1]));
    });
    return mapBytes({padded(centred, 0), *x.zeroPoints}, [&](Scalars &s, ValueRange it) {
      return s.lowByte(s.add(it[0], s.asSigned(it[1], x)));
    });
  }

  LaidOut sumEachFilter(const LaidOut &filters) {
    LaidOutType sums{RankedTensorType::get(filters.extent('k'), b.getF32Type()), "k"};
    auto term = [](Scalars &s, ValueRange it) { return s.toReal(it[0]); };
    return {map(filters, sums, kSumKind, term).value, "c"};
  }

  LaidOut sumEachWindow(const LaidOut &images, const LaidOut &filters) {
    // Without groups every filter sees the same window. Only a sum has the shape of one filter.
    bool isShared = conv.groups == 1;
    LaidOut shaped = !isShared ? filters
                               : map(filters, packedLike(filters, b.getF32Type(), 'k'), kSumKind,
                                     [](Scalars &s, ValueRange) { return s.real(0); });
    LaidOut ones = mapBytes(shaped, [](Scalars &s, ValueRange) { return s.integer(1); });
    Extents extents = problem.y.extents;
    extents[1] = ones.extent('k');
    auto type = RankedTensorType::get(shapeOf(extents, images.layout, lettersFor(Operand::Y)),
                                      b.getI32Type());
    LaidOut sums =
        resultOf(createConvOp(b, Direction::Forward, conv, {images, ones}, {type, images.layout}));
    if (!isShared)
      return sums;
    // An epilogue broadcasts an operand only along the dimensions that it lacks.
    LaidOutType plane{RankedTensorType::Builder(type).dropDim(sums.placeOf('c')), sums.layout};
    std::erase(plane.layout, 'c');
    return map(sums, plane, "", [](Scalars &, ValueRange it) { return it[0]; });
  }

  void buildEpilogue(ConvOp op, const std::optional<LaidOut> &ofFilters,
                     const std::optional<LaidOut> &ofWindows) {
    YieldOp yield = yieldOf(op);
    Scalars s{ImplicitLocOpBuilder(b.getLoc(), yield)};
    auto element = [&](const std::optional<LaidOut> &extra) {
      return extra ? epilogueArgumentFor(op, *extra) : Value();
    };
    // The correction is in integers, whatever the result's type.
    Value sum = op.getEpilogue().getArgument(0);
    sum.setType(b.getI32Type());
    Value zw = s.asSigned(element(w.zeroPoints), w);
    if (ofWindows)
      sum = s.subtract(sum, s.multiply(zw, element(ofWindows)));
    if (ofFilters) {
      Value excess = s.multiply(zw, s.integer(problem.w.elements() / problem.w.extents[0]));
      Value differences = s.subtract(s.toInteger(element(ofFilters)), excess);
      sum = s.subtract(sum, s.multiply(s.asSigned(element(x.zeroPoints), x), differences));
    }
    if (bias)
      sum = s.add(sum, element(bias));
    if (scale) {
      Value real = s.toReal(sum);
      sum = arith::MulFOp::create(s.b, real, element(scale));
    }
    yield->setOperands(problem.y.type == ElementType::I8 ? toByte(s, sum, element(y.zeroPoints))
                                                         : sum);
  }

  Value toByte(Scalars &s, Value real, Value zeroPoint) const {
    Value rounded = math::RoundEvenOp::create(s.b, real);
    Value shifted = arith::AddFOp::create(s.b, rounded, s.toReal(s.asSigned(zeroPoint, y)));
    Value raised = arith::MaxNumFOp::create(s.b, shifted, s.real(INT8_MIN));
    return s.asSigned(s.toInteger(arith::MinNumFOp::create(s.b, raised, s.real(INT8_MAX))), y);
  }

  ImplicitLocOpBuilder &b;
  const Problem &problem;
  Convolution conv;
  func::FuncOp function;
  Bytes x, w, y;
  std::optional<LaidOut> bias, scale;
};

} // namespace

Source sourceOf(const QuantizedCall &quantized) {
  quantized.check();
  return withRoomToCompile([&] {
    MLIRContext context(MLIRContext::Threading::DISABLED);
    context.loadDialect<ConvDialect, arith::ArithDialect, func::FuncDialect, math::MathDialect>();
    OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
    auto b = ImplicitLocOpBuilder::atBlockEnd(module->getLoc(), module->getBody());
    QuantizedFunction(b, quantized).build();
    Source source{.name = "a quantized call"};
    llvm::raw_string_ostream(source.text) << *module << '\n';
    return source;
  });
}

} // namespace conv
