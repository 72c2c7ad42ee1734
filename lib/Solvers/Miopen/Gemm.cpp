// MIOpen's nine GEMM variants. The problem alone says which of them applies.
#include "AmdCost.h"
#include "Miopen.h"
#include "conv/Solvers/GemmWorkspace.h"

namespace conv::miopen {
namespace {

struct Variant {
  std::string_view name;
  Unfolding unfolding;
};

constexpr auto kVariants = std::to_array<Variant>({
    {"GemmFwd1x1_0_1", Unfolding::None},
    {"GemmFwd1x1_0_1_int8", Unfolding::None},
    {"GemmFwd1x1_0_2", Unfolding::WholeBatch},
    {"GemmFwdRest", Unfolding::PerImage},
    {"GemmBwd1x1_stride1", Unfolding::None},
    {"GemmBwd1x1_stride2", Unfolding::WholeBatch},
    {"GemmBwdRest", Unfolding::PerImage},
    {"GemmWrw1x1_stride1", Unfolding::None},
    {"GemmWrwUniversal", Unfolding::PerImage},
});
enum Place : uint8_t {
  FwdPlain,
  FwdPlainInt8,
  FwdCnhw,
  FwdIm2col,
  BwdPlain,
  BwdCnhw,
  BwdCol2im,
  WrwPlain,
  WrwIm2col
};

} // namespace

static bool isUnitFilter(const Problem &normal, int64_t stride) {
  return product(normal.w.spatialExtents()) == 1 &&
         std::ranges::all_of(normal.conv.windows, [&](const Window &window) {
           return window.padLow == 0 && window.padHigh == 0 && window.stride == stride;
         });
}

/// Plain int8 pays for a transposed copy of x.
static bool isPlainInt8(const Problem &normal) {
  return normal.x.type == ElementType::I8 && normal.x.channelBlock == 1;
}

static Place variantOf(const Problem &normal) {
  bool isPointwise = isUnitFilter(normal, 1), isFlat = normal.conv.windows.size() == 2;
  bool isHalving = isFlat && isUnitFilter(normal, 2);
  if (normal.direction == Direction::BackwardWeights)
    return isPointwise ? WrwPlain : WrwIm2col;
  if (normal.direction == Direction::BackwardData)
    return isHalving ? BwdCnhw : isPointwise ? BwdPlain : BwdCol2im;
  if (isHalving || (isFlat && isPointwise && std::ranges::max(normal.x.spatialExtents()) <= 14))
    return FwdCnhw;
  return !isPointwise ? FwdIm2col : isPlainInt8(normal) ? FwdPlainInt8 : FwdPlain;
}

int64_t columnBytes(const Problem &normal) {
  int64_t copies = (isUnitFilter(normal, 1) ? 0 : 1) + (isPlainInt8(normal) ? 1 : 0);
  return product({copies, bytesOf(normal.x.type), normal.x.extents[1],
                  product(normal.w.spatialExtents()), product(normal.y.spatialExtents())});
}

int64_t channelMajorBytes(const Problem &normal) {
  int64_t perPixel = bytesOf(normal.x.type) * normal.x.extents[1] * (isPlainInt8(normal) ? 2 : 1) +
                     bytesOf(normal.y.type) * normal.y.extents[1];
  return product({normal.x.extents[0], product(normal.y.spatialExtents()), perPixel});
}

static Unfolding unfoldingOf(const Context &at) {
  return kVariants.at(variantOf(at.normal)).unfolding;
}

static int64_t gemmWorkspace(const Context &at) {
  return unfoldingOf(at) == Unfolding::WholeBatch ? channelMajorBytes(at.normal)
                                                  : columnBytes(at.normal);
}

template <size_t kPlace>
constexpr Clause kIsVariant{
    "gemm-variant", "a problem has one GEMM variant", [](const Context &at) {
      Place place = variantOf(at.normal);
      return require(place == kPlace, "this is a problem for ", kVariants.at(place).name);
    }};

constexpr Clause kUnderCap{"workspace-cap",
                           "MIOpen allocates no more than that, or than the device can",
                           [](const Context &at) {
                             constexpr int64_t kCap = 7'287'183'769;
                             return requireAtMost({{"the workspace", gemmWorkspace(at)}},
                                                  std::min(at.target.maxAllocation, kCap));
                           }};

static std::vector<Candidate> gemmCandidates(const Context &at) {
  std::vector<Candidate> candidates;
  addContractionsBothWays(candidates, unfolded(at.problem, unfoldingOf(at)), at.target, at.math);
  return candidates;
}

std::span<const Solver> gemmSolvers() {
  static const auto solvers = []<size_t... kPlaces>(std::index_sequence<kPlaces...>) {
    return std::array{Solver{kVariants.at(kPlaces).name, Algorithm::GEMM,
                             miopenClauses({kIsVariant<kPlaces>, kUnderCap}), gemmCandidates, "",
                             gemmWorkspace,
                             [](const Context &at) { return gemmTimeUs(at, unfoldingOf(at)); }}...};
  }(std::make_index_sequence<kVariants.size()>());
  return solvers;
}

} // namespace conv::miopen
