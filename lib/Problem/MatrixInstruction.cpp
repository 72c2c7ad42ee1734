#include "conv/Problem/MatrixInstruction.h"

#include "conv/Problem/Error.h"

namespace conv {
namespace {

// Layouts, of lane l and element e.

/// Plain multiply-adds, as 4 by 8 lanes with one sum each. No shared load then has a conflict.
constexpr Layout kFmaRows{1, [](int64_t l, int64_t) { return Cell{l / 8, 0}; }};
constexpr Layout kFmaColumns{1, [](int64_t l, int64_t) { return Cell{l % 8, 0}; }};
constexpr Layout kFmaSums{1, [](int64_t l, int64_t) { return Cell{l / 8, l % 8}; }};

/// `mma.sync` from sm_75 on. A register holds `Run` neighbouring depths, and the registers go
/// through `Eights` times 8 positions of the side before they go deeper.
template <int64_t Run, int64_t Eights, int64_t Registers>
constexpr Layout kMma{Run * Registers, [](int64_t l, int64_t e) {
                        return Cell{l / 4 + e / Run % Eights * 8,
                                    l % 4 * Run + e % Run + e / Run / Eights * 4 * Run};
                      }};

/// Volta's `mma.sync` is four products of 8 by 8, each in two groups of four lanes. Here they are
/// the quarters of one product.
constexpr Layout kVoltaRows{
    4, [](int64_t l, int64_t e) { return Cell{l % 4 + l / 16 * 4 + l / 4 % 2 * 8, e}; }};
constexpr Layout kVoltaColumns{
    4, [](int64_t l, int64_t e) { return Cell{l % 4 + l / 16 * 4 + l / 8 % 2 * 8, e}; }};
constexpr Layout kVoltaSums{8, [](int64_t l, int64_t e) {
                              return Cell{l % 2 + (e & 2) + l / 16 * 4 + l / 4 % 2 * 8,
                                          e % 2 + (l & 2) + (e & 4) + l / 8 % 2 * 8};
                            }};

/// MFMA, where a lane holds `Run` neighbouring depths.
template <int64_t Run>
constexpr Layout kMfma{Run, [](int64_t l, int64_t e) { return Cell{l % 16, l / 16 * Run + e}; }};
constexpr Layout kMfmaSums{4, [](int64_t l, int64_t e) { return Cell{l / 16 * 4 + e, l % 16}; }};

/// WMMA. On RDNA 3 both halves of a wave hold all 16 depths, and a lane's sums are every second
/// row. Here the rows are renumbered, the even ones first, so that those are neighbours.
constexpr Layout kRdna3Rows{16,
                            [](int64_t l, int64_t e) { return Cell{l % 2 * 8 + l / 2 % 8, e}; }};
constexpr Layout kRdna3Columns{16, [](int64_t l, int64_t e) { return Cell{l % 16, e}; }};
constexpr Layout kWmmaSums{8, [](int64_t l, int64_t e) { return Cell{l / 16 * 8 + e, l % 16}; }};

/// A warp is half of one of AMD's waves here, since these lanes need no order among them.
constexpr MatrixInstruction plainFma(std::string_view name, ElementType type) {
  return {name,    Engine::Fma, type, {4, 8}, 1, 32, Feed::SideVectors, {kFmaRows, kFmaColumns},
          kFmaSums};
}

/// The same lanes, each of which multiplies a word of neighbouring depths.
template <ElementType Type> constexpr MatrixInstruction dot(std::string_view name) {
  constexpr int64_t kDepth = 4 / bytesOf(Type);
  return {.name = name,
          .engine = Engine::Dot,
          .type = Type,
          .sides = {4, 8},
          .depth = kDepth,
          .lanes = 32,
          .feed = Feed::DepthVectors,
          .operands = {Layout{kDepth, [](int64_t l, int64_t e) { return Cell{l / 8, e}; }},
                       Layout{kDepth, [](int64_t l, int64_t e) { return Cell{l % 8, e}; }}},
          .sums = kFmaSums};
}

template <ElementType Type, int64_t Rows, int64_t Depth>
constexpr MatrixInstruction mma(std::string_view name) {
  constexpr int64_t kRun = 4 / bytesOf(Type), kEights = Rows / 8, kDeep = Depth / 4 / kRun;
  return {.name = name,
          .engine = Engine::Mma,
          .type = Type,
          .sides = {Rows, 8},
          .depth = Depth,
          .lanes = 32,
          .feed = Feed::Matrices,
          .operands = {kMma<kRun, kEights, kEights * kDeep>, kMma<kRun, 1, kDeep>},
          .sums = kMma<2, kEights, kEights>,
          .rounds = Type == ElementType::F32};
}

template <ElementType Type, int64_t Depth> constexpr MatrixInstruction mfma(std::string_view name) {
  return {.name = name,
          .engine = Engine::Mfma,
          .type = Type,
          .sides = {16, 16},
          .depth = Depth,
          .lanes = 64,
          .feed = Feed::DepthVectors,
          .operands = {kMfma<Depth / 4>, kMfma<Depth / 4>},
          .sums = kMfmaSums};
}

constexpr MatrixInstruction wmma(std::string_view name, ElementType type, Layout rows,
                                 Layout columns) {
  return {.name = name,
          .engine = Engine::Mfma,
          .type = type,
          .sides = {16, 16},
          .depth = 16,
          .lanes = 32,
          .feed = Feed::DepthVectors,
          .operands = {rows, columns},
          .sums = kWmmaSums};
}

constexpr auto kMatrixInstructions = [] {
  using enum ElementType;
  return std::array{
      plainFma("fma.f32", F32),
      plainFma("fma.i32", I32),
      dot<F16>("dot2.f16"),
      dot<I8>("dot4.i8"),
      MatrixInstruction{.name = "mma.m8n8k4.f16",
                        .engine = Engine::Mma,
                        .type = F16,
                        .sides = {16, 16},
                        .depth = 4,
                        .lanes = 32,
                        .feed = Feed::DepthVectors,
                        .operands = {kVoltaRows, kVoltaColumns},
                        .sums = kVoltaSums,
                        .blocks = 2},
      mma<F16, 16, 8>("mma.m16n8k8.f16"),
      mma<I8, 8, 16>("mma.m8n8k16.i8"),
      mma<F32, 16, 8>("mma.m16n8k8.tf32"),
      mma<F16, 16, 16>("mma.m16n8k16.f16"),
      mma<BF16, 16, 16>("mma.m16n8k16.bf16"),
      mma<I8, 16, 32>("mma.m16n8k32.i8"),
      mma<E4M3, 16, 32>("mma.m16n8k32.e4m3"),
      mma<E5M2, 16, 32>("mma.m16n8k32.e5m2"),
      mfma<F32, 4>("mfma.16x16x4.f32"),
      mfma<F16, 16>("mfma.16x16x16.f16"),
      mfma<BF16, 8>("mfma.16x16x8.bf16"),
      mfma<BF16, 16>("mfma.16x16x16.bf16"),
      mfma<I8, 16>("mfma.16x16x16.i8"),
      mfma<I8, 32>("mfma.16x16x32.i8"),
      mfma<F16, 32>("mfma.16x16x32.f16"),
      mfma<BF16, 32>("mfma.16x16x32.bf16"),
      mfma<I8, 64>("mfma.16x16x64.i8"),
      mfma<E4M3, 32>("mfma.16x16x32.e4m3"),
      mfma<E5M2, 32>("mfma.16x16x32.e5m2"),
      wmma("wmma.rdna3.f16", F16, kRdna3Rows, kRdna3Columns),
      wmma("wmma.rdna3.bf16", BF16, kRdna3Rows, kRdna3Columns),
      wmma("wmma.rdna3.i8", I8, kRdna3Rows, kRdna3Columns),
      wmma("wmma.rdna4.f16", F16, kMfma<8>, kMfma<8>),
      wmma("wmma.rdna4.bf16", BF16, kMfma<8>, kMfma<8>),
      wmma("wmma.rdna4.i8", I8, kMfma<8>, kMfma<8>),
      wmma("wmma.rdna4.e4m3", E4M3, kMfma<8>, kMfma<8>),
      wmma("wmma.rdna4.e5m2", E5M2, kMfma<8>, kMfma<8>),
  };
}();

} // namespace

std::span<const MatrixInstruction> matrixInstructions() { return kMatrixInstructions; }

const MatrixInstruction &matrixInstructionNamed(std::string_view name) {
  const auto *found = std::ranges::find(kMatrixInstructions, name, &MatrixInstruction::name);
  if (found == kMatrixInstructions.end())
    throw Error(Status::InternalError, "there is no matrix instruction ", name);
  return *found;
}

} // namespace conv
