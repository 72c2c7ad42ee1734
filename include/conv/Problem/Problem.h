// One convolution in one direction, with static shapes: what a solver is asked to solve.
#pragma once

#include "conv/Problem/Convolution.h"

#include <array>

namespace conv {

enum class Direction : uint8_t { Forward, BackwardData, BackwardWeights, BackwardBias };

std::string_view nameOf(Direction direction);

/// Names a tensor by its part in the forward direction. A gradient goes by the name of its
/// tensor, and the bias gradient, of rank 1, by `W`.
enum class Operand : uint8_t { X, W, Y };

/// The operands that `direction` reads, in the order of its arguments, and the one it writes.
std::vector<Operand> inputsOf(Direction direction);
Operand resultOf(Direction direction);

/// What an epilogue does, as far as a prebuilt kernel or the cost model cares.
struct EpilogueSummary {
  /// Whether it adds its only operand, a packed f32 bias.
  bool addsBias = false;
  /// The slope of the leaky ReLU that follows: 0 for a ReLU.
  std::optional<float> slope;
  /// Whether it does anything else.
  bool doesMore = false;
  /// The divisions and functions such as `exp` that each sum passes through.
  int64_t slowOperations = 0;

  bool isEmpty() const { return !addsBias && !slope && !doesMore; }
  bool operator==(const EpilogueSummary &) const = default;
};

struct Problem {
  Direction direction = Direction::Forward;
  Convolution conv;
  Tensor x, w, y;
  /// What the epilogue reads beside the sum, each broadcast to the result's extents.
  std::vector<Tensor> epilogueOperands;
  EpilogueSummary epilogue;
  /// MIOpen's mark on a problem, which no plain convolution call sets. It adds no bias.
  bool biasFlag = false;
  /// Whether the caller may keep the results of the launches that read only the filter.
  bool hasConstantFilter = false;

  Tensor &operator[](Operand operand) { return this->*kTensors.at(static_cast<size_t>(operand)); }
  const Tensor &operator[](Operand operand) const {
    return this->*kTensors.at(static_cast<size_t>(operand));
  }
  const Tensor &result() const { return (*this)[resultOf(direction)]; }
  ElementType inputType() const { return (*this)[inputsOf(direction).front()].type; }

  /// Refuses a problem whose tensors do not fit its descriptor or each other.
  void check() const;

  /// The same work with explicit pads and not transposed. A transposed convolution is an ordinary
  /// one with x and y exchanged.
  Problem normalized() const;

  bool operator==(const Problem &) const = default;

private:
  static constexpr std::array kTensors{&Problem::x, &Problem::w, &Problem::y};
};

/// A problem as a library call states it:
/// result = alpha * scale * convolution + bias + beta * result.
struct Call {
  Problem problem;
  double alpha = 1;
  double beta = 0;
  /// One value for each channel of the result.
  std::optional<Tensor> bias;
  /// One f32 for the whole result, or for each of its channels.
  std::optional<Tensor> scale;

  void check() const;
  bool operator==(const Call &) const = default;
};

} // namespace conv
