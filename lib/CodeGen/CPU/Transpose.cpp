#include "Transpose.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace conv {

/// Within each `span` lanes: the even or the odd units of `x`, and then those of `y`.
static Value unzip(Code &code, Value x, Value y, int64_t unit, int64_t span, bool odd) {
  int64_t lanes = Code::lanesOf(x), half = span / 2;
  llvm::SmallVector<int64_t> sources;
  for (int64_t lane = 0; lane < lanes; ++lane) {
    int64_t start = lane / span * span + (lane % span < half ? 0 : lanes), place = lane % half;
    sources.push_back(start + (place / unit * 2 + (odd ? 1 : 0)) * unit + place % unit);
  }
  return mlir::vector::ShuffleOp::create(code.b, x, y, sources);
}

/// Transposes the squares of units that each `span` lanes of every `unit`th vector make up.
static Values transposeUnits(Code &code, Values vectors, int64_t unit, int64_t span) {
  int64_t side = span / unit;
  for (int64_t round = 1; round < side; round *= 2) {
    Values next;
    for (int64_t i = 0; i < std::ssize(vectors); ++i) {
      int64_t row = i % span / unit, first = i - row * unit + 2 * row % side * unit;
      next.push_back(
          unzip(code, vectors[first], vectors[first + unit], unit, span, 2 * row >= side));
    }
    vectors = next;
  }
  return vectors;
}

Values transposed(Code &code, Values square) {
  // The quick shuffles move either lanes within 128 bits, or whole pieces of that size.
  constexpr int64_t kPiece = 4;
  int64_t lanes = std::ssize(square);
  return transposeUnits(code, transposeUnits(code, std::move(square), 1, kPiece), kPiece, lanes);
}

} // namespace conv
