// The table of element types. Code asks a type's row, and never goes by its number or its size.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace conv {

/// Executables store these numbers.
enum class ElementType : uint8_t {
  F32 = 0,
  F16 = 1,
  BF16 = 2,
  I8 = 3,
  I32 = 4,
  E4M3 = 5,
  E5M2 = 6
};

/// What the bits mean. Numbered as DLPack numbers its type codes.
enum class Encoding : uint8_t { Signed = 0, Ieee = 2, Brain = 4, E4M3 = 10, E5M2 = 12 };

struct ElementRow {
  ElementType type;
  Encoding encoding;
  int bits;
  /// Its name in MLIR, in NumPy and PyTorch, and in MIOpen's find-db.
  std::string_view name, arrayName, miopenName;
  /// MIOpenDriver's op for operands of this type, or nothing if only results have it.
  std::string_view driverOp;
  /// Its ConvDataType.
  int cType;
  /// The type in which its products are summed.
  ElementType sums;
  /// The bound of docs/numerics.md under strict math; for fp8, that of a result.
  double errorBound;
};

inline constexpr auto kElementTypes = [] {
  using enum ElementType;
  using Encoding::Brain, Encoding::Ieee, Encoding::Signed;
  return std::to_array<ElementRow>({
      {F32, Ieee, 32, "f32", "float32", "FP32", "conv", 0, F32, 2e-5},
      {F16, Ieee, 16, "f16", "float16", "FP16", "convfp16", 1, F32, 1e-3},
      {BF16, Brain, 16, "bf16", "bfloat16", "BF16", "convbfp16", 2, F32, 4e-3},
      {I8, Signed, 8, "i8", "int8", "INT8", "convint8", 3, I32, 0},
      {I32, Signed, 32, "i32", "int32", "INT32", "", 4, I32, 0},
      {E4M3, Encoding::E4M3, 8, "f8E4M3FN", "float8_e4m3fn", "FP8", "convfp8", 6, F32, 6.5e-2},
      {E5M2, Encoding::E5M2, 8, "f8E5M2", "float8_e5m2", "BF8", "convbfp8", 7, F32, 1.3e-1},
  });
}();

/// The row whose `column` holds `value`, or null.
template <class Column, class Value>
constexpr const ElementRow *findElementType(Column ElementRow::*column, const Value &value) {
  const auto *found = std::ranges::find(kElementTypes, value, column);
  return found == kElementTypes.end() ? nullptr : found;
}

constexpr const ElementRow &rowOf(ElementType type) {
  return *findElementType(&ElementRow::type, type);
}
constexpr std::string_view nameOf(ElementType type) { return rowOf(type).name; }
constexpr int64_t bytesOf(ElementType type) { return rowOf(type).bits / 8; }
constexpr bool isInteger(ElementType type) { return rowOf(type).encoding == Encoding::Signed; }
constexpr bool isHalf(ElementType type) { return !isInteger(type) && rowOf(type).bits == 16; }
constexpr bool isFloat8(ElementType type) { return !isInteger(type) && rowOf(type).bits == 8; }
constexpr bool isOperandType(ElementType type) { return !rowOf(type).driverOp.empty(); }
/// The type in which values of `type` are summed.
constexpr ElementType widened(ElementType type) { return rowOf(type).sums; }

} // namespace conv
