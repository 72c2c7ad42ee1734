#include "conv/Problem/DriverCalls.h"

#include "DriverLayout.h"
#include "conv/Problem/Error.h"
#include "conv/Problem/PlainText.h"

namespace conv {

/// "hw" in 2-D. The flags of other axes do not apply, whatever they say.
static std::string spatialAxes(const DriverFlags &flags) {
  return dimensionLetters(flags.choice("spatial_dim", {"1", "2", "3"}) + 3, false).substr(2);
}

static Convolution readConvolution(const DriverFlags &flags) {
  Convolution conv;
  for (char axis : spatialAxes(flags)) {
    auto along = [&](std::string_view stem) { return flags.integer(concat(stem, axis)); };
    bool isAsymmetric = flags.has(concat("pad_high_", axis));
    conv.windows.push_back({along("conv_stride_"), along("dilation_"), along("pad_"),
                            along(isAsymmetric ? "pad_high_" : "pad_"),
                            along("trans_output_pad_")});
  }
  conv.groups = std::max<int64_t>(flags.integer("group_count"), 1);
  conv.transposed = flags.choice("mode", {"conv", "trans"}) == 1;
  conv.lowpQuant = static_cast<float>(flags.real("lowp_quant"));
  return conv;
}

/// MIOpenDriver turns `-z` into symmetric pads, so an odd total loses its extra zero.
static void applyPadMode(Convolution &conv, const DriverFlags &flags, const Extents &x,
                         const Extents &w) {
  auto mode = static_cast<PaddingMode>(flags.choice("pad_mode", {"default", "same", "valid"}));
  bool isDense = std::ranges::all_of(conv.windows, [](Window at) { return at.dilation == 1; });
  bool isPointwise = product({w.begin() + 2, w.end()}) == 1;
  if (mode == PaddingMode::Explicit || conv.transposed || !(isDense || isPointwise))
    return;
  conv.paddingMode = mode;
  conv.outputExtents(x, w);
  conv = conv.withExplicitPads(x, w);
  for (Window &window : conv.windows)
    window.padHigh = window.padLow;
}

static Tensor readTensor(const DriverFlags &flags, std::string_view stem, ElementType type,
                         const Extents &extents) {
  std::string name = concat(stem, "_layout");
  // The filter's first dimension holds every group's channels, as an image's second does.
  Order order = readLayout(name, flags.text(name), extents, stem == "fil" ? 0 : 1,
                           std::max<int64_t>(flags.integer("group_count"), 1));
  bool isBlocked = type == ElementType::I8 && flags.choice("tensor_vect", {"0", "1"}) == 1;
  if (isBlocked && order != channelsFirst(extents.size()))
    refuse("int8x4 has one layout, with channels first, but --", name, " is ", flags.text(name));
  Tensor tensor = Tensor::packed(type, extents, order, isBlocked ? 4 : 1);
  if (std::string strides = concat(stem, "_strides"); flags.has(strides))
    tensor.strides = flags.integers(strides);
  tensor.alignment = std::max(flags.integer("alignment"), bytesOf(type));
  return tensor;
}

static ElementType resultType(const DriverFlags &flags, ElementType input) {
  if (flags.has("out_type")) {
    flags.choice("out_type", {"f32", "i32", "f16", "bf16", "f8E4M3FN", "f8E5M2"});
    return findElementType(&ElementRow::name, flags.text("out_type"))->type;
  }
  return isInteger(input) ? ElementType::F32 : input;
}

static Call readCall(const DriverFlags &flags, ElementType input, Direction direction) {
  Call call{.alpha = flags.real("alpha"), .beta = flags.real("beta")};
  Problem &problem = call.problem;
  problem.direction = direction;
  Convolution &conv = problem.conv = readConvolution(flags);

  int64_t c = flags.integer("in_channels"), k = flags.integer("out_channels");
  if (c % conv.groups != 0 || k % conv.groups != 0)
    refuse(conv.groups, " groups must divide both ", c, " input and ", k, " output channels");
  Extents x{flags.integer("batchsize"), c};
  Extents w = conv.transposed ? Extents{c, k / conv.groups} : Extents{k, c / conv.groups};
  for (char axis : spatialAxes(flags)) {
    x.push_back(flags.integer(concat("in_", axis)));
    w.push_back(flags.integer(concat("fil_", axis)));
  }
  if (std::ranges::count(x, kDynamic) + std::ranges::count(w, kDynamic) > 0)
    refuse("an extent is ", kDynamic, ", but must be at least 1");
  applyPadMode(conv, flags, x, w);
  Extents y = conv.outputExtents(x, w);

  ElementType output = resultType(flags, input);
  auto typeOf = [&](Operand operand) { return operand == resultOf(direction) ? output : input; };
  problem.x = readTensor(flags, "in", typeOf(Operand::X), x);
  problem.w = readTensor(flags, "fil", typeOf(Operand::W), w);
  problem.y = readTensor(flags, "out", typeOf(Operand::Y), y);

  Tensor bias = Tensor::packed(output, {k}, {0});
  bias.alignment = problem.result().alignment;
  if (direction == Direction::BackwardBias)
    problem.w = bias;
  if (direction == Direction::Forward && flags.integer("bias") != 0)
    call.bias = bias;
  if (size_t per = flags.choice("scale", {"none", "tensor", "channel"});
      per > 0 && direction != Direction::BackwardBias)
    call.scale =
        Tensor::packed(ElementType::F32, {per == 1 ? 1 : problem.result().extents[1]}, {0});
  call.check();
  return call;
}

std::string whyMiopenRefuses(const Problem &problem) {
  if (problem.y.extents[0] == 0)
    return "the batch is empty";
  if (isInteger(problem.inputType()) &&
      (problem.direction != Direction::Forward || problem.conv.transposed))
    return "int8 runs only forward, in conv mode";
  for (const Window &window : problem.conv.windows)
    if (problem.conv.transposed && window.outputPad >= window.stride)
      return concat("output padding ", window.outputPad, " is not below the stride ",
                    window.stride);
  return "";
}

/// Refuses the flags that ask for tensors of a kind that we lack.
static void checkTensorKinds(const DriverFlags &flags, ElementType type) {
  bool isInt8x4 = type == ElementType::I8 && flags.text("tensor_vect") == "1";
  if (int64_t length = flags.integer("vector_length"); length != 1 && !(isInt8x4 && length == 4))
    refuse("--vector_length is ", length, ", but int8x4 is the only vectorized layout");
  for (std::string_view name : {"in_cast_type", "wei_cast_type", "out_cast_type"})
    if (flags.text(name) != "-1" && flags.text(name) != lowerCase(rowOf(type).miopenName))
      refuse("--", name, " is '", flags.text(name), "', but tensors cannot be cast");
}

std::vector<Call> callsOf(const DriverFlags &flags) {
  if (!flags.type)
    refuse("no op is given; expected conv, convfp16, convbfp16, convfp8, convbfp8 or convint8");
  ElementType type = *flags.type;
  checkTensorKinds(flags, type);
  bool isExtended = flags.choice("extended", {"0", "1"}) == 1;
  size_t mask = flags.choice("forw", {"0", "1", "2", "3", "4", "5", "6", "7"});
  if (mask == 0)
    mask = isInteger(type) && !isExtended ? 1 : 7;
  if ((mask & 4) != 0 && flags.integer("bias") != 0)
    mask |= 8;

  std::vector<Call> calls;
  for (unsigned bit = 0; bit < 4; ++bit) {
    if ((mask >> bit & 1) == 0)
      continue;
    calls.push_back(readCall(flags, type, static_cast<Direction>(bit)));
    if (std::string why = whyMiopenRefuses(calls.back().problem); !isExtended && !why.empty())
      refuse(why, " (as in MIOpen; --extended 1 admits it)");
  }
  return calls;
}

} // namespace conv
