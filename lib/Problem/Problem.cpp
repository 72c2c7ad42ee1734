#include "conv/Problem/Problem.h"

#include "conv/Problem/Error.h"

#include <cmath>

namespace conv {

std::string_view nameOf(Direction direction) {
  constexpr std::array kNames{"fwd", "bwd_data", "bwd_weights", "bwd_bias"};
  return kNames.at(static_cast<size_t>(direction));
}

std::vector<Operand> inputsOf(Direction direction) {
  switch (direction) {
  case Direction::Forward:
    return {Operand::X, Operand::W};
  case Direction::BackwardData:
    return {Operand::Y, Operand::W};
  case Direction::BackwardWeights:
    return {Operand::X, Operand::Y};
  case Direction::BackwardBias:
    break;
  }
  return {Operand::Y};
}

Operand resultOf(Direction direction) {
  constexpr std::array kResults{Operand::Y, Operand::X, Operand::W, Operand::W};
  return kResults.at(static_cast<size_t>(direction));
}

static bool areCompatible(const Extents &a, const Extents &b) {
  return std::ranges::equal(
      a, b, [](int64_t x, int64_t y) { return x == y || x == kDynamic || y == kDynamic; });
}

static void checkBiasGradient(const Tensor &dy, const Tensor &db) {
  if (dy.rank() < 3 || dy.rank() > 5)
    refuse("output gradient has rank ", dy.rank(), ", but must have 3 to 5");
  for (size_t dim = 0; dim < dy.rank(); ++dim)
    if (int64_t extent = dy.extents[dim];
        extent != kDynamic && (extent < (dim == 0 ? 0 : 1) || extent > kMaxExtent))
      refuse("output gradient cannot have the extents ", describe(dy.extents));
  if (!areCompatible(db.extents, {dy.extents[1]}))
    refuse("bias gradient is ", describe(db.extents), ", but the output has ", dy.extents[1],
           " channels");
}

void Problem::check() const {
  if (direction == Direction::BackwardBias)
    checkBiasGradient(y, w);
  else if (Extents expected = conv.outputExtents(x.extents, w.extents);
           !areCompatible(y.extents, expected))
    refuse("output is ", describe(y.extents), ", but the convolution gives ", describe(expected),
           " (in N, C, spatial order)");

  std::vector<Operand> inputs = inputsOf(direction);
  checkTypes(inputType(), (*this)[inputs.back()].type, result().type);
  for (Operand input : inputs)
    (*this)[input].checkStorage();
  result().checkStorage();
  if (result().channelBlock != 1)
    refuse("a result cannot be int8x4");
  if (std::ranges::count(result().extents, kDynamic) == 0 && result().mayOverlapItself())
    refuse("the result's strides (", join(result().strides, ", "), ") make its elements overlap");
  if (!std::isfinite(conv.lowpQuant))
    refuse("lowp_quant is ", conv.lowpQuant, ", but must be finite");
}

Problem Problem::normalized() const {
  if (direction == Direction::BackwardBias)
    return *this;
  Problem normal = *this;
  normal.conv = conv.withExplicitPads(x.extents, w.extents);
  if (!conv.transposed)
    return normal;
  normal.conv.transposed = false;
  std::swap(normal.x, normal.y);
  if (direction != Direction::BackwardWeights)
    normal.direction =
        direction == Direction::Forward ? Direction::BackwardData : Direction::Forward;
  return normal;
}

static void checkFactor(std::string_view name, double factor, ElementType result) {
  if (!std::isfinite(static_cast<float>(factor)))
    refuse(name, " is ", factor, ", but must be finite in f32");
  bool isInt32 = factor == std::trunc(factor) && std::abs(factor) <= INT32_MAX;
  if (isInteger(result) && !isInt32)
    refuse(name, " is ", factor, ", but an i32 result takes whole numbers that fit it");
}

static void checkScale(const Tensor &scale, const Tensor &result) {
  if (scale.extents != Extents{1} && scale.extents != Extents{result.extents[1]})
    refuse("scale is ", describe(scale.extents), ", but must be 1 or the result's ",
           result.extents[1], " channels");
  if (scale.type != ElementType::F32)
    refuse("a scale must be f32, not ", nameOf(scale.type));
  if (isInteger(result.type))
    refuse("a result of ", nameOf(result.type), " cannot be scaled");
  scale.checkStorage();
}

void Call::check() const {
  problem.check();
  const Tensor &result = problem.result();
  if (result.type == ElementType::I8)
    refuse("i8 operands give i32 or f32; an i8 result takes an epilogue that requantises");
  checkFactor("alpha", alpha, result.type);
  checkFactor("beta", beta, result.type);
  if (scale && problem.direction == Direction::BackwardBias)
    refuse("a bias gradient takes no scale");
  if (scale)
    checkScale(*scale, result);
  if (!bias)
    return;
  if (problem.direction != Direction::Forward)
    refuse("only the forward direction adds a bias");
  if (bias->extents != Extents{result.extents[1]})
    refuse("bias is ", describe(bias->extents), ", but the output has ", result.extents[1],
           " channels");
  if (widened(bias->type) != widened(result.type))
    refuse("a bias of ", nameOf(bias->type), " cannot be added to a result of ",
           nameOf(result.type));
  bias->checkStorage();
}

} // namespace conv
