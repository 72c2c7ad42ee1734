#include "conv/Plan/LinearProgram.h"

#include <cmath>

namespace conv {

Term LinearProgram::add(Term x, Term y) {
  if (x.isZero() || y.isZero())
    return x.isZero() ? y : x;
  if (x.value == y.value)
    return {x.value, x.factor + y.factor};
  // The sum takes the factor of its base, and a factor of one needs no multiplication in the end.
  auto rank = [](Term term) { return std::pair(std::abs(term.factor) != 1, term.value); };
  if (rank(y) < rank(x))
    std::swap(x, y);
  double ratio = y.factor / x.factor;
  auto [entry, isNew] =
      known.try_emplace({x.value, y.value, static_cast<float>(ratio)}, inputs + operations.size());
  if (isNew)
    operations.push_back({x.value, {y.value, ratio}});
  return {entry->second, x.factor};
}

LinearProgram LinearProgram::transposed() const {
  LinearProgram result(outputs.size());
  Terms adjoints(inputs + operations.size());
  auto accumulate = [&](size_t value, Term term) {
    adjoints[value] = result.add(adjoints[value], term);
  };
  for (size_t output = 0; output < outputs.size(); ++output)
    accumulate(outputs[output].value, {output, outputs[output].factor});
  for (size_t number = operations.size(); number-- > 0;) {
    const auto &[base, addend] = operations[number];
    accumulate(base, adjoints[inputs + number]);
    accumulate(addend.value, adjoints[inputs + number] * addend.factor);
  }
  adjoints.resize(inputs);
  result.outputs = adjoints;
  return result;
}

} // namespace conv
