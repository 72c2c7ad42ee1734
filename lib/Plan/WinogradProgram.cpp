// Winograd's matrices, from their interpolation points. With M the product of (x - p) over the
// finite points, and M_p = M / (x - p), the rows for the point p are:
//
//   A: the powers of p      G: the same over M_p(p)      B^T: the coefficients of M_p
//
// The last point is infinity, where A and G pick the leading coefficient and B^T is M.
#include "conv/Plan/Transform.h"

#include <cmath>

namespace conv {

using Polynomial = std::vector<double>;

/// Opposite points share most of their sums. Six points round a third less at 5/8 and 3/2 than at 1
/// and 2, and all are exact in binary.
static std::vector<double> finitePoints(int64_t points) {
  std::vector<double> all{0, 1, -1, 2, -2, 0.5, -0.5};
  if (points == 6)
    all = {0, 0.625, -0.625, 1.5, -1.5};
  all.resize(points - 1);
  return all;
}

static Polynomial withRoots(const std::vector<double> &roots) {
  Polynomial product{1};
  for (double root : roots) {
    product.insert(product.begin(), 0);
    for (size_t power = 0; power + 1 < product.size(); ++power)
      product[power] -= root * product[power + 1];
  }
  return product;
}

static std::vector<double> rowOf(Factor factor, std::vector<double> finite, size_t point,
                                 int64_t positions) {
  std::vector<double> row(positions);
  if (point == finite.size()) {
    row.back() = 1;
    return factor == Factor::Window ? withRoots(finite) : row;
  }
  double at = finite[point], weight = 1;
  finite.erase(finite.begin() + static_cast<ptrdiff_t>(point));
  for (double other : finite)
    weight *= factor == Factor::Taps ? at - other : 1;
  for (int64_t power = 0; power < positions; ++power)
    row[power] = std::pow(at, power) / weight;
  return factor == Factor::Window ? withRoots(finite) : row;
}

LinearProgram winogradProgram(Factor factor, int64_t positions, int64_t points) {
  LinearProgram program(positions);
  for (int64_t point = 0; point < points; ++point) {
    std::vector<double> row = rowOf(factor, finitePoints(points), point, positions);
    row.resize(positions);
    std::array<Term, 2> evenAndOdd;
    for (size_t i = 0; i < row.size(); ++i)
      evenAndOdd.at(i % 2) = program.add(evenAndOdd.at(i % 2), {i, row[i]});
    program.outputs.push_back(program.add(evenAndOdd[0], evenAndOdd[1]));
  }
  return program;
}

} // namespace conv
