// Describing a convolution.
#include "Handles.h"
#include "conv/Problem/DriverCalls.h"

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

ConvStatus convParseProblem(const char *line, ConvProblem **problem) {
  return guarded([&] {
    std::vector<Call> calls =
        callsOf(DriverFlags::fromLine(nonNull(line, "line")).value_or(DriverFlags()));
    if (calls.size() > 1)
      refuse("the line asks for ", calls.size(), " directions; choose one with -F");
    nonNull(problem, "problem");
    *problem = new ConvProblem{calls.front()};
  });
}

void convDestroyProblem(ConvProblem *problem) { delete problem; }

ConvStatus convSetTensor(ConvProblem *problem, ConvOperand operand, ConvDataType type,
                         const int64_t *extents, const int64_t *strides, int64_t alignment) {
  return guarded([&] {
    checkEnum(operand, ConvOperandScale, "the operand");
    checkEnum(type, ConvF8E5M2, "the data type");
    bool isVector = operand >= ConvOperandBias, isBlocked = type == ConvI8x4;
    ElementType element = findElementType(&ElementRow::cType, isBlocked ? ConvI8 : type)->type;
    size_t spatialRank = convolutionOf(problem).windows.size();
    size_t rank = isVector ? 1 : spatialRank + 2;
    Extents shape(nonNull(extents, "extents"), extents + rank);
    if (std::ranges::min(shape) < 0)
      refuse("a tensor cannot have the extents ", join(shape, "x"));
    if (isVector && isBlocked)
      refuse(operand == ConvOperandBias ? "a bias" : "a scale", " cannot be int8x4");

    Tensor tensor = Tensor::packed(element, shape, channelsFirst(rank), isBlocked ? 4 : 1);
    if (strides)
      tensor.strides.assign(strides, strides + rank);
    tensor.alignment = alignment;
    tensor.checkStorage();
    Call &call = problem->call;
    if (!isVector)
      call.problem[static_cast<Operand>(operand)] = tensor;
    else if (operand == ConvOperandScale)
      call.scale = tensor;
    else if (call.problem.direction == Direction::BackwardBias)
      call.problem.w = tensor;
    else
      call.bias = tensor;
  });
}

ConvStatus convSetConstantFilter(ConvProblem *problem, int isConstant) {
  return guarded([&] {
    Problem &described = nonNull(problem, "problem")->call.problem;
    if (isConstant != 0 && resultOf(described.direction) == Operand::W)
      refuse("a gradient of the weights or the bias reads no filter");
    described.hasConstantFilter = isConstant != 0;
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
