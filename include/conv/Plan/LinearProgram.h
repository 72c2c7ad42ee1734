// A linear map as straight-line code, in which every operation is one multiply-add.
#pragma once

#include <cstddef>
#include <map>
#include <tuple>
#include <vector>

namespace conv {

/// A multiple of a value of a program. Factors ride along for free until two terms are added.
struct Term {
  size_t value = 0;
  double factor = 0;

  Term operator*(double by) const { return {value, factor * by}; }
  bool isZero() const { return factor == 0; }
};
using Terms = std::vector<Term>;

/// Its values are the inputs, and then the result of each operation.
class LinearProgram {
public:
  /// The value `base` plus `addend`.
  struct Operation {
    size_t base;
    Term addend;
  };

  explicit LinearProgram(size_t inputs = 0) : inputs(inputs) {}

  /// Costs nothing if a term is zero, or if a multiple of this sum is known already.
  Term add(Term x, Term y);
  /// The program of the transposed matrix, at about the same cost.
  LinearProgram transposed() const;

  /// Computes the outputs over any kind of value, from `multiplyAdd(x, factor, sum)` and
  /// `scale(x, factor)`.
  template <class Values>
  Values run(Values values, const auto &multiplyAdd, const auto &scale) const {
    for (const Operation &op : operations)
      values.push_back(multiplyAdd(values[op.addend.value], op.addend.factor, values[op.base]));
    Values results;
    for (const Term &output : outputs)
      results.push_back(scale(values[output.value], output.factor));
    return results;
  }

  size_t inputs;
  std::vector<Operation> operations;
  Terms outputs;

private:
  std::map<std::tuple<size_t, size_t, float>, size_t> known;
};

} // namespace conv
