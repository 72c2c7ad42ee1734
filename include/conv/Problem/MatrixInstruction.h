// The table of the instructions with which a warp multiplies matrices.
#pragma once

#include "conv/Problem/ElementType.h"

#include <span>

namespace conv {

/// What multiplies a tile, and so the op that is emitted.
enum class Engine : uint8_t { Vector, Fma, Mma, Wgmma, Mfma, Dot };

/// How a warp reads operands from shared memory, 16 bytes for each lane.
enum class Feed : uint8_t {
  /// A lane reads neighbouring positions of a side, which serve several instructions.
  SideVectors,
  /// A lane reads neighbouring depths. The order of a sum is free, so any will do.
  DepthVectors,
  /// NVIDIA's `ldmatrix`.
  Matrices,
};

/// In the sums, a row and a column. In an operand, a position on its side and a depth.
using Cell = std::array<int64_t, 2>;

/// Where a warp's registers lie in a matrix. Each bit of the lane and of the element must move the
/// place by a step of its own, as is so in every manual.
struct Layout {
  /// Of one lane.
  int64_t elements;
  Cell (*placeOf)(int64_t lane, int64_t element);
};

/// sums[row][column] += operands[0][row][depth] * operands[1][column][depth]
struct MatrixInstruction {
  std::string_view name;
  Engine engine;
  /// Of both operands. The sums are of its wide type.
  ElementType type;
  /// Rows and columns.
  Cell sides;
  int64_t depth, lanes;
  Feed feed;
  std::array<Layout, 2> operands;
  Layout sums;
  /// Whether it takes f32 that is rounded to TF32, which only relaxed math admits.
  bool rounds = false;
  /// The separate products along each side that the instruction is made of.
  int64_t blocks = 1;
};

std::span<const MatrixInstruction> matrixInstructions();
const MatrixInstruction &matrixInstructionNamed(std::string_view name);

} // namespace conv
