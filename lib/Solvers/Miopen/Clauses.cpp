#include "Miopen.h"

namespace conv::miopen {

KernelView KernelView::of(const Problem &normal) {
  const Extents &x = normal.x.extents, &w = normal.w.extents, &y = normal.y.extents;
  Extents pads = normal.conv.along(&Window::padLow);
  if (normal.direction == Direction::Forward)
    return {x[0], x[1], x[2], x[3], y[1], w[2], w[3], y[2], y[3], pads[0], pads[1]};
  if (normal.direction == Direction::BackwardWeights)
    return {x[1], x[0], x[2], x[3], y[1], y[2], y[3], w[2], w[3], pads[0], pads[1]};
  return {
      y[0], y[1], y[2], y[3], x[1], w[2], w[3], x[2], x[3], w[2] - 1 - pads[0], w[3] - 1 - pads[1]};
}

Objection requireAll(const Context &at, std::string_view name, int64_t Window::*field,
                     int64_t wanted) {
  Extents values = at.normal.conv.along(field);
  return require(values == Extents(values.size(), wanted), "the ", name, " are ", describe(values));
}

Objection requireChip(const Context &at, std::initializer_list<std::string_view> chips) {
  return require(std::ranges::count(chips, at.target.chip()) > 0, "the target is ", at.target.name,
                 ", and not one of ", join(chips, ", "));
}

Objection requireNotOff(const Context &at, Switch which) {
  return require(!at.target.switches.isOff(which), nameOf(which), " is off");
}

Objection requireAtMost(NamedValues values, int64_t most) {
  for (auto [name, value] : values)
    if (value > most)
      return concat(name, " is ", value, ", above ", most);
  return std::nullopt;
}

Objection requireMultiples(NamedValues values, int64_t divisor) {
  for (auto [name, value] : values)
    if (value % divisor != 0)
      return concat(name, " is ", value, ", no multiple of ", divisor);
  return std::nullopt;
}

constexpr Clause kTwoAxes{"two-axes", "it is for 2-D convolutions", [](const Context &at) {
                            size_t axes = at.normal.conv.windows.size();
                            return require(axes == 2, "the convolution is ", axes, "-D");
                          }};
constexpr Clause kOneGroup{"one-group", "it has no groups", [](const Context &at) {
                             return require(at.normal.conv.groups == 1, "there are ",
                                            at.normal.conv.groups, " groups");
                           }};
constexpr Clause kNoDilation{"no-dilation", "its taps are neighbours", [](const Context &at) {
                               return requireAll(at, "dilations", &Window::dilation, 1);
                             }};
constexpr Clause kUnitStride{"unit-stride", "it computes every output", [](const Context &at) {
                               return requireAll(at, "strides", &Window::stride, 1);
                             }};
constexpr Clause kF32{"f32", "it computes in f32 only", [](const Context &at) {
                        ElementType type = at.normal.inputType();
                        return require(type == ElementType::F32, "the operands are ", nameOf(type));
                      }};
constexpr Clause kForward{"forward", "it runs forward, after any transposition",
                          [](const Context &at) {
                            return require(at.normal.direction == Direction::Forward,
                                           "the direction is ", nameOf(at.normal.direction));
                          }};
constexpr Clause kNotWeights{"not-weights", "it has no weight gradient", [](const Context &at) {
                               return require(at.normal.direction != Direction::BackwardWeights,
                                              "the direction is bwd_weights");
                             }};
constexpr Clause kEvenPads{
    "even-pads", "it takes one pad for both ends of an axis, or 'same'", [](const Context &at) {
      Extents low = at.normal.conv.along(&Window::padLow),
              high = at.normal.conv.along(&Window::padHigh);
      return require(low == high || at.problem.conv.paddingMode == PaddingMode::Same,
                     "the pads are ", describe(low), " and ", describe(high));
    }};
constexpr Clause kNoEpilogue{"no-epilogue", "the kernel stores its sums as they are",
                             [](const Context &at) {
                               return require(at.normal.epilogue.isEmpty(),
                                              "there is an epilogue, a bias, an alpha or a beta");
                             }};

static Objection checkDescriptor(const Context &at) {
  const Convolution &conv = at.problem.conv;
  if (conv.windows.size() == 1)
    return "the convolution is 1-D";
  for (const Window &window : conv.windows)
    if (conv.transposed && window.outputPad >= window.stride)
      return concat("output padding ", window.outputPad, " is not below the stride");
  return require(at.problem.x.extents[0] > 0, "the batch is empty");
}

static Objection checkLayouts(const Context &at) {
  for (auto [name, tensor] : {std::pair("x", &at.problem.x), std::pair("w", &at.problem.w),
                              std::pair("y", &at.problem.y)})
    if (!tensor->isPacked(channelsFirst(tensor->rank())))
      return concat(name, " has the strides ", join(tensor->strides, ", "));
  return std::nullopt;
}

static Objection checkTypes(const Context &at) {
  const Problem &problem = at.problem;
  ElementType input = problem.inputType(), result = problem.result().type;
  if (isFloat8(input))
    return concat("the operands are ", nameOf(input));
  if (!isInteger(input))
    return require(result == input, nameOf(input), " operands give ", nameOf(result));
  if (problem.direction != Direction::Forward || problem.conv.transposed)
    return concat("i8 operands run ", nameOf(at.normal.direction),
                  problem.conv.transposed ? ", transposed" : "");
  return require(problem.x.channelBlock == problem.w.channelBlock, "only one operand is int8x4");
}

std::vector<Clause> miopenClauses(std::initializer_list<Clause> own) {
  std::vector<Clause> clauses{
      kIsConvolution,
      {"miopen-descriptor", "MIOpen cannot describe that", checkDescriptor},
      {"default-layout", "it takes packed NCHW or NCDHW tensors", checkLayouts},
      {"miopen-types", "MIOpen keeps one float type throughout, and runs integers forward only",
       checkTypes},
  };
  clauses.insert(clauses.end(), own);
  return clauses;
}

static constexpr Clause kRunsAssembly{
    "assembly-gate", "the kernel is GCN assembly, without page-fault replay",
    [](const Context &at) -> Objection {
      if (at.target.vendor != Vendor::Amd || at.target.hasXnack())
        return concat("the target is ", at.target.name);
      if (int64_t version = at.target.codeObjectVersion(); version != 2 && version != 3)
        return concat("the code-object version is ", version);
      return requireNotOff(at, Switch::AssemblyKernels);
    }};

std::vector<Clause> assemblyClauses(std::initializer_list<Clause> own) {
  std::vector<Clause> clauses =
      miopenClauses({kRunsAssembly, kTwoAxes, kOneGroup, kNoDilation, kEvenPads});
  clauses.insert(clauses.end(), own);
  return clauses;
}

std::vector<Candidate> callCandidates(const Context &at, double timeUs, AssemblyCall call) {
  call.metadataVersion = at.target.codeObjectVersion() + 2;
  return {{.estimateUs = timeUs, .plan = [call = std::move(call)] { return Plan{.call = call}; }}};
}

} // namespace conv::miopen
