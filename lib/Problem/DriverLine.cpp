// Writing a call as a command line.
#include "conv/Problem/DriverCalls.h"
#include "conv/Problem/Error.h"

#include <cctype>
#include <charconv>

namespace conv {
namespace {

class Line {
public:
  /// The i32 gradient of an int8 layer goes by that layer's op.
  explicit Line(ElementType type) {
    text = rowOf(isOperandType(type) ? type : ElementType::I8).driverOp;
  }

  /// MIOpen spells a flag by its letter if that is one of the alphabet's, but for the layouts.
  void add(std::string_view name, const auto &value) {
    char letter = findDriverFlag(concat("--", name))->letter;
    bool isShort = std::isalpha(letter) != 0 && !name.ends_with("_layout");
    text += isShort ? concat(" -", letter, " ", value) : concat(" --", name, " ", value);
  }

  void addAlongAxes(std::string_view stem, const Extents &values) {
    for (size_t axis = 0; axis < values.size(); ++axis)
      add(concat(stem, "dhw"[3 - values.size() + axis]), values[axis]);
  }

  void addUnless(std::string_view name, auto value, double usual) {
    std::array<char, 32> digits{};
    std::to_chars(digits.begin(), digits.end(), value);
    if (value != usual)
      add(name, digits.data());
  }

  void addLayout(std::string_view stem, const Tensor &tensor) {
    if (tensor.isPacked(channelsFirst(tensor.rank())))
      return;
    Order last = channelsLast(tensor.rank()), order = tensor.isPacked(last) ? last : tensor.order();
    if (tensor.isPacked(order) && tensor.channelBlock == 1)
      add(concat(stem, "_layout"), layoutName(order));
    else
      add(concat(stem, "_strides"), join(tensor.strides, ","));
  }

  std::string text;
};

} // namespace

/// A line states a bias gradient beside a weight gradient: here that of a pointwise filter.
static Problem withPointwiseFilter(Problem problem) {
  const Tensor &dy = problem.y;
  Extents x = dy.extents, w(dy.rank(), 1);
  std::swap(x[1], w[0]);
  problem.conv = {std::vector<Window>(dy.rank() - 2)};
  problem.x = Tensor::packed(dy.type, x, channelsFirst(dy.rank()));
  problem.w = Tensor::packed(problem.w.type, w, channelsFirst(dy.rank()));
  return problem;
}

static void addShape(Line &line, const Problem &problem) {
  line.add("batchsize", problem.x.extents[0]);
  line.add("in_channels", problem.x.extents[1]);
  line.addAlongAxes("in_", problem.x.spatialExtents());
  line.add("out_channels", problem.y.extents[1]);
  line.addAlongAxes("fil_", problem.w.spatialExtents());
  line.addAlongAxes("pad_", problem.conv.along(&Window::padLow));
  line.addAlongAxes("conv_stride_", problem.conv.along(&Window::stride));
  line.addAlongAxes("dilation_", problem.conv.along(&Window::dilation));
  line.addUnless("spatial_dim", problem.conv.windows.size(), 2);
  line.addLayout("in", problem.x);
  line.addLayout("fil", problem.w);
  line.addLayout("out", problem.y);
}

/// What MIOpen leaves out of its lines, or cannot say.
static void addRest(Line &line, const Problem &problem, const Call &call) {
  const Convolution &conv = problem.conv;
  if (Extents pads = conv.along(&Window::outputPad); std::ranges::max(pads) > 0)
    line.addAlongAxes("trans_output_pad_", pads);
  if (Extents pads = conv.along(&Window::padHigh); pads != conv.along(&Window::padLow))
    line.addAlongAxes("pad_high_", pads);
  if (call.bias || problem.direction == Direction::BackwardBias)
    line.add("bias", 1);
  ElementType input = problem.inputType(), output = problem.result().type;
  if (output != (isInteger(input) ? ElementType::F32 : input))
    line.add("out_type", nameOf(output));
  line.addUnless(
      "alignment",
      std::min({problem.x.alignment, problem.w.alignment, problem.y.alignment, kFullAlignment}),
      kFullAlignment);
  line.addUnless("lowp_quant", conv.lowpQuant, 1);
  if (call.scale)
    line.add("scale", call.scale->elements() == 1 ? "tensor" : "channel");
  line.addUnless("alpha", call.alpha, 1);
  line.addUnless("beta", call.beta, 0);
  if (!whyMiopenRefuses(problem).empty())
    line.add("extended", 1);
}

std::string driverLineOf(const Call &call) {
  Problem problem = call.problem.direction == Direction::BackwardBias
                        ? withPointwiseFilter(call.problem)
                        : call.problem;
  problem.conv = problem.conv.withExplicitPads(problem.x.extents, problem.w.extents);
  Line line(problem.inputType());
  addShape(line, problem);
  line.add("mode", problem.conv.transposed ? "trans" : "conv");
  line.add("group_count", problem.conv.groups);
  line.add("forw", std::min(1 << static_cast<int>(problem.direction), 4));
  line.add("time", 1);
  if (problem[inputsOf(problem.direction).front()].channelBlock > 1)
    line.add("tensor_vect", 1);
  addRest(line, problem, call);
  return line.text;
}

} // namespace conv
