// Rewrites of a problem into an equal one that the hardware loads better, with the copies through
// the workspace that each needs.
#pragma once

#include "conv/Plan/Directions.h"
#include "conv/Plan/Formulation.h"

namespace conv {

struct Staging {
  PlacedProblem problem;
  /// The copies that come before the convolution.
  Plan plan;
  /// If the sums go to the workspace, unrounded: the copy that makes the result of them.
  std::optional<Nest> gather;

  /// If the finished result goes to the workspace: the copy that puts it in its place.
  std::vector<PlannedLaunch> after;

  /// Starts with int8x4 operands unpacked, since views cannot describe their layout.
  explicit Staging(const Problem &original);

  /// Gives `input` contiguous channels and strides that are multiples of 16 bytes, unless it has
  /// them.
  void alignChannelsLast(Operand input);
  /// The same with rows of pixels contiguous.
  void alignChannelsFirst(Operand input);
  /// The same with the images or the filters contiguous, which gradients sum over.
  void alignOutermostLast(Operand input);

  /// Makes the filters neighbours in memory, as the channels of the output are.
  void putFiltersLast();

  /// Sums the weight gradient with its channels last, unless it already is.
  void sumChannelsLast();

  /// Writes the result with its dimensions in `order`, and transposes it afterwards.
  void writeInOrder(const Order &order);

  /// Treats the phases of the strides and the few channels of each as one channel axis (space to
  /// depth). What is left has unit strides and a smaller filter.
  bool canFoldStrides() const;
  /// Whether the folded filter needs no zero taps.
  bool stridesFoldEvenly() const;
  void foldStrides();

  /// Treats the taps along the width and the few channels of each as one long channel axis. The
  /// rows of x are padded in memory, so that overlapping windows of them are a strided view. Each
  /// window starts at a multiple of `alignment` bytes.
  bool canFoldWidth() const;
  void foldWidth(int64_t alignment);

  /// Treats `count` neighbouring groups as one, whose filter is block-diagonal.
  void mergeGroups(int64_t count);

  Formulation formulation(std::string suffix, Phases phases) const {
    return {std::move(suffix), plan, nestOf(problem, phases), gather, after};
  }

private:
  using Indices = std::vector<Linear>;

  void unpackBlocks(Operand input);
  void align(Operand input, const Order &order);
  /// Copies `source` into a new tensor, at `indices`, and returns its address.
  Address copy(Nest nest, View source, const Tensor &destination, const Indices &indices);
  /// Makes `replacement` the filter, whose element `within` is element `original` of the old one.
  void replaceWeights(const Nest &nest, const Indices &original, const Tensor &replacement,
                      const Indices &within);
  /// Makes `replacement` the weight gradient, and gathers the original from `source` in it.
  void redirectWeights(Nest nest, const Indices &original, Tensor replacement,
                       const Indices &source);
};

} // namespace conv
