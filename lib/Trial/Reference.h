// The reference: plain loops in float64, which share no code with the compiler.
#pragma once

#include "conv/Problem/Problem.h"
#include "conv/Trial/HostTensor.h"

namespace conv {

/// A sum, and the sum of its squared terms, which is the scale of its rounding errors.
struct ReferenceSum {
  double value = 0, squares = 0;

  void add(double term) {
    value += term;
    squares += term * term;
  }
};

/// The element `index` of the result of `problem`, whose pads are explicit. `first` and `second`
/// are its inputs; a bias gradient has only one, given twice.
ReferenceSum referenceSum(const Problem &problem, const HostTensor &first, const HostTensor &second,
                          const Extents &index);

/// The terms of one such sum, at most.
int64_t termsPerSum(const Problem &problem);

} // namespace conv
