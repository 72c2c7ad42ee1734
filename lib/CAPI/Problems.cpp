// Describing a convolution, and the options to compile it with.
#include "Handles.h"

using namespace conv;

static void checkEnum(int value, int last, const char *name) {
  if (value < 0 || value > last)
    refuse(name, " is ", value, ", but must be from 0 to ", last);
}

static Convolution &convolutionOf(ConvProblem *problem) {
  return nonNull(problem, "problem")->call.problem.conv;
}

ConvStatus convCreateProblem(ConvDirection direction, int spatialRank, ConvProblem **problem) {
  return guarded([&] {
    checkEnum(direction, ConvBackwardBias, "the direction");
    if (spatialRank < 1 || spatialRank > 3)
      refuse("a convolution has 1 to 3 spatial axes, not ", spatialRank);
    nonNull(problem, "problem");
    *problem =
        new ConvProblem{{{static_cast<Direction>(direction), {std::vector<Window>(spatialRank)}}}};
  });
}

void convDestroyProblem(ConvProblem *problem) { delete problem; }

ConvStatus convSetTensor(ConvProblem *problem, ConvOperand operand, ConvDataType type,
                         const int64_t *extents, const int64_t *strides, int64_t alignment) {
  return guarded([&] {
    checkEnum(operand, ConvOperandBias, "the operand");
    checkEnum(type, ConvI8x4, "the data type");
    bool isBias = operand == ConvOperandBias, isBlocked = type == ConvI8x4;
    size_t spatialRank = convolutionOf(problem).windows.size(), rank = isBias ? 1 : spatialRank + 2;
    Extents shape(nonNull(extents, "extents"), extents + rank);
    if (std::ranges::min(shape) < 0)
      refuse("a tensor cannot have the extents ", join(shape, "x"));
    if (isBias && isBlocked)
      refuse("a bias cannot be int8x4");

    Tensor tensor = Tensor::packed(isBlocked ? ElementType::I8 : static_cast<ElementType>(type),
                                   shape, channelsFirst(rank), isBlocked ? 4 : 1);
    if (strides)
      tensor.strides.assign(strides, strides + rank);
    tensor.alignment = alignment;
    tensor.checkStorage();
    Call &call = problem->call;
    if (!isBias)
      call.problem[static_cast<Operand>(operand)] = tensor;
    else if (call.problem.direction == Direction::BackwardBias)
      call.problem.w = tensor;
    else
      call.bias = tensor;
  });
}

ConvStatus convSetWindow(ConvProblem *problem, int axis, int64_t stride, int64_t dilation,
                         int64_t padLow, int64_t padHigh, int64_t outputPad) {
  return guarded([&] {
    std::vector<Window> &windows = convolutionOf(problem).windows;
    checkEnum(axis, static_cast<int>(windows.size()) - 1, "the axis");
    windows[axis] = {stride, dilation, padLow, padHigh, outputPad};
  });
}

ConvStatus convSetGroups(ConvProblem *problem, int64_t groups) {
  return guarded([&] { convolutionOf(problem).groups = groups; });
}

ConvStatus convSetTransposed(ConvProblem *problem, int transposed) {
  return guarded([&] { convolutionOf(problem).transposed = transposed != 0; });
}

ConvStatus convSetPaddingMode(ConvProblem *problem, ConvPaddingMode mode) {
  return guarded([&] {
    checkEnum(mode, ConvPaddingValid, "the padding mode");
    convolutionOf(problem).paddingMode = static_cast<PaddingMode>(mode);
  });
}

ConvStatus convSetLowpQuant(ConvProblem *problem, float scale) {
  return guarded([&] { convolutionOf(problem).lowpQuant = scale; });
}

ConvStatus convSetBlend(ConvProblem *problem, double alpha, double beta) {
  return guarded([&] {
    nonNull(problem, "problem")->call.alpha = alpha;
    problem->call.beta = beta;
  });
}

ConvStatus convGetOutputExtents(const ConvProblem *problem, int64_t *extents) {
  return guarded([&] {
    const Problem &described = nonNull(problem, "problem")->call.problem;
    std::ranges::copy(described.conv.outputExtents(described.x.extents, described.w.extents),
                      nonNull(extents, "extents"));
  });
}

ConvStatus convCreateOptions(ConvOptions **options) {
  return guarded([&] {
    nonNull(options, "options");
    *options = new ConvOptions;
  });
}

void convDestroyOptions(ConvOptions *options) { delete options; }

ConvStatus convSetOption(ConvOptions *options, const char *name, const char *value) {
  return guarded([&] {
    ConvOptions changed = *nonNull(options, "options");
    std::string_view key = nonNull(name, "name"), text = nonNull(value, "value");
    if (key == "math")
      changed.math = parseMath(text);
    else if (key == "policy")
      changed.preferences.policy = parsePolicy(text);
    else if (key == "algorithm")
      changed.preferences.algorithm = text;
    else if (key == "solver")
      changed.preferences.solver = text;
    else if (key == "config")
      changed.preferences.config = text;
    else
      refuse("unknown option '", key, "'; the options are math, policy, algorithm, solver, config");
    changed.preferences.check();
    *options = changed;
  });
}

ConvStatus convSetWorkspaceLimit(ConvOptions *options, int64_t bytes) {
  return guarded([&] {
    if (bytes < 0)
      refuse("the workspace limit is ", bytes, ", but must not be negative");
    nonNull(options, "options")->preferences.workspaceLimit = bytes;
  });
}
