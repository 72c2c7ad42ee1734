// Each direction of a convolution as a nest.
#pragma once

#include "conv/Plan/Plan.h"

namespace conv {

/// A normalized problem whose tensors have addresses.
struct PlacedProblem : Problem {
  std::array<Address, 3> addresses;
  /// False once the result has moved to the workspace, where a later launch finishes it.
  bool finishes = true;

  explicit PlacedProblem(const Problem &problem);

  Address &addressOf(Operand operand) { return addresses.at(static_cast<size_t>(operand)); }
  View view(Operand operand, const std::vector<Linear> &indices) const;
  /// Makes `nest` write the result at `indices`, through the epilogue if that is still to run.
  void writeResult(Nest &nest, const std::vector<Linear> &indices) const;
};

View viewOf(const Tensor &tensor, Address address, const std::vector<Linear> &indices);

/// A strided data gradient is one stride-1 convolution for each phase of the stride, each with its
/// own share of the taps.
enum class Phases : uint8_t {
  /// Phases are separate tiles, and each reduces over just its own taps.
  Apart,
  /// Phases are further columns. They share their loads of dy, and missing taps are zeros.
  AsColumns,
  /// The same, but where it takes no further tap, the first phase starts at the first input.
  Aligned,
};

/// The first axes of every convolution's nest, until it is simplified.
constexpr AxisId kGroupAxis{0}, kImageAxis{1}, kFilterAxis{2}, kChannelAxis{3};

/// The nest of `problem`, with every axis and dimension of its definition. Pixels are rows and
/// channels columns, but for the weight gradient, whose rows are the filters and whose reduction is
/// over the pixels.
Nest writtenNestOf(const PlacedProblem &problem, Phases phases);

inline Nest nestOf(const PlacedProblem &problem, Phases phases) {
  return simplified(writtenNestOf(problem, phases));
}

/// A data gradient with the phases of its last `count` axes aligned, and the others apart.
Nest wovenNestOf(const PlacedProblem &problem, size_t count);

/// Whether the nest of a data gradient walks taps that the filter lacks, and reads as zeros.
bool hasAbsentTaps(const Nest &dataGradient);
/// Makes dy zero wherever the tap is absent, so that no NaN passes through it. Columns that dy thus
/// comes to use are no longer columns.
void maskAbsentTaps(Nest &dataGradient);

/// The plan for an empty batch: nothing, or a gradient of zeros.
Plan planEmptyBatch(const Problem &problem);

} // namespace conv
