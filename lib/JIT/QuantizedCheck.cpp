#include "conv/JIT/Quantized.h"
#include "conv/Problem/Error.h"

namespace conv {

static bool isShifted(ConvQuantization it) { return it.isUnsigned != 0 || it.zeroPoints != 0; }

/// The plain call with a result of `type`, whose checks hold for the quantized one too.
static Call plainCallWith(Call call, ElementType type) {
  call.problem.y.type = type;
  call.problem.y.alignment = kFullAlignment;
  (type == ElementType::I32 ? call.scale : call.bias).reset();
  return call;
}

void QuantizedCall::check() const {
  const Problem &problem = call.problem;
  if (problem.direction != Direction::Forward || call.alpha != 1 || call.beta != 0 ||
      problem.conv.lowpQuant != 1)
    refuse("a quantized convolution is a forward one, with no blend and no lowp_quant");
  for (const Tensor *input : {&problem.x, &problem.w})
    if (input->type != ElementType::I8 || input->channelBlock != 1)
      refuse("a quantized convolution takes x and w of plain bytes, but one is ",
             input->channelBlock == 1 ? nameOf(input->type) : "int8x4");
  plainCallWith(call, ElementType::I32).check();
  plainCallWith(call, ElementType::F32).check();

  ElementType result = problem.y.type;
  if (!isInteger(result) && result != ElementType::F32)
    refuse("a quantized convolution gives i32, f32 or bytes, but y is ", nameOf(result));
  if (call.scale.has_value() == (result == ElementType::I32))
    refuse("y is ", nameOf(result),
           call.scale ? ", which takes no scale" : ", which needs a scale");
  if (isShifted(y) && result != ElementType::I8)
    refuse("y is ", nameOf(result), ", which is not unsigned and has no zero point");

  for (auto [name, count] : {std::pair("x", x.zeroPoints), std::pair("y", y.zeroPoints)})
    if (count != 0 && count != 1)
      refuse(name, " has ", count, " zero points, but takes one");
  if (int64_t filters = problem.y.extents[1];
      w.zeroPoints != 0 && w.zeroPoints != 1 && w.zeroPoints != filters)
    refuse("w has ", w.zeroPoints, " zero points, but takes 1 or ", filters);
  if (problem.conv.transposed && (isShifted(x) || isShifted(w)))
    refuse("a transposed convolution takes x and w that are signed and have no zero points");
  // Each filter is summed in f32, which is exact up to 2^24.
  constexpr int64_t kMostWeights = 1 << 17;
  if (int64_t all = problem.w.elements();
      isShifted(x) && all > saturatingMultiply(problem.w.extents[0], kMostWeights))
    refuse("with a zero point for x, a filter has at most ", kMostWeights, " weights");
}

} // namespace conv
