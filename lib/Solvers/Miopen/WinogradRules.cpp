// Where MIOpen's Winograd assembly kernels apply.
#include "AmdCost.h"
#include "WinogradAssembly.h"
#include "conv/Solvers/Selection.h"

namespace conv::miopen {

WinogradShape::WinogradShape(const Problem &normal)
    : view(KernelView::of(normal)), stride(normal.conv.windows[0].stride),
      tileTaps(normal.direction == Direction::BackwardWeights ? 2 : 3),
      isNarrow(stride == 1 && view.s <= tileTaps),
      isUpsampled(stride == 2 && normal.direction == Direction::BackwardData) {}

int64_t WinogradShape::depth() const {
  auto inPairs = [&](int64_t taps) { return 2 * ceilDiv(taps, 2 * tileTaps); };
  bool isSingly = stride == 1 || view.r % (2 * tileTaps) == 1;
  return product({view.c, isSingly ? ceilDiv(view.r, tileTaps) : inPairs(view.r),
                  isNarrow ? 1 : inPairs(view.s)});
}

static bool isWeights(const Context &at) {
  return at.normal.direction == Direction::BackwardWeights;
}

constexpr int64_t kLargestShort = 0xffff, kLargestVolume = 1 << 28;

constexpr Clause kNoBiasFlag{
    "no-bias-flag", "MIOpen keeps marked problems for its fused kernels", [](const Context &at) {
      return require(!at.normal.biasFlag, "the problem's bias flag is set");
    }};

constexpr Clause kStrideOneOrTwo{
    "stride-1-or-2", "there is a kernel for each, but for the weight gradient at 2",
    [](const Context &at) {
      bool takesTwo = !isWeights(at) && at.normal.conv.windows[0].stride == 2;
      return requireAll(at, "strides", &Window::stride, takesTwo ? 2 : 1);
    }};

constexpr Clause kRxSTypeAndChip{
    "type-and-chip", "f16 needs the dot instructions, and has no weight gradient",
    [](const Context &at) -> Objection {
      ElementType type = at.normal.inputType();
      if (type == ElementType::F16 && !isWeights(at))
        return requireChip(at, {"gfx906", "gfx908"});
      if (type != ElementType::F32)
        return concat("the operands of ", nameOf(at.normal.direction), " are ", nameOf(type));
      return isWeights(at) ? requireChip(at, {"gfx900", "gfx906", "gfx908"})
                           : requireChip(at, {"gfx803", "gfx900", "gfx906", "gfx908"});
    }};

constexpr Clause kBackwardPads{
    "backward-pads", "a gradient pads by the filter's extent less one less the pad",
    [](const Context &at) {
      Extents pads = at.normal.conv.along(&Window::padLow), filter = at.normal.w.spatialExtents();
      return require(at.normal.direction == Direction::Forward ||
                         (pads[0] < filter[0] && pads[1] < filter[1]),
                     "the pads are ", describe(pads), " and the filter is ", describe(filter));
    }};

constexpr Clause kShortExtents{"16-bit-extents", "the kernel keeps its sizes in 16 bits",
                               [](const Context &at) {
                                 KernelView it = KernelView::of(at.normal);
                                 Extents pads = at.normal.conv.along(&Window::padLow);
                                 return requireAtMost({{"n", it.n},
                                                       {"c", it.c},
                                                       {"h", it.h},
                                                       {"w", it.w},
                                                       {"k", it.k},
                                                       {"r", it.r},
                                                       {"s", it.s},
                                                       {"oh", it.oh},
                                                       {"ow", it.ow},
                                                       {"a pad", std::ranges::max(pads)}},
                                                      kLargestShort);
                               }};

constexpr Clause kShortUnits{
    "16-bit-units", "the kernel counts its workgroups in 16 bits", [](const Context &at) {
      return requireAtMost({{"the number of compute units", at.target.computeUnits}},
                           kLargestShort);
    }};

constexpr Clause kSmallPlane{"plane-size", "the kernel addresses an output plane with 23 bits",
                             [](const Context &at) {
                               KernelView it = KernelView::of(at.normal);
                               return requireAtMost({{"oh * ow", it.oh * it.ow}}, 1 << 23);
                             }};

constexpr Clause kSmallImages{"image-size", "the kernel addresses an image with 28 bits",
                              [](const Context &at) {
                                KernelView it = KernelView::of(at.normal);
                                return requireAtMost({{"c * h * w", it.c * it.h * it.w},
                                                      {"k * oh * ow", it.k * it.oh * it.ow}},
                                                     kLargestVolume);
                              }};

constexpr Clause kSmallFilters{
    "filter-size", "the kernel addresses a filter with 28 bits", [](const Context &at) {
      KernelView it = KernelView::of(at.normal);
      return requireAtMost({{"k * r * s", it.k * it.r * it.s}, {"c * r * s", it.c * it.r * it.s}},
                           kLargestVolume);
    }};

constexpr Clause kStridesFit{"byte-strides", "the weight gradient passes its strides as i32",
                             [](const Context &at) {
                               KernelView it = KernelView::of(at.normal);
                               return requireAtMost({{"an image's size", 4 * it.n * it.h * it.w},
                                                     {"a filter's size", 4 * it.n * it.oh * it.ow}},
                                                    isWeights(at) ? INT32_MAX : kSaturated);
                             }};

constexpr Clause kChannelPairs{
    "channel-pairs", "channels go in pairs where tiles do not, and f16 packs two more",
    [](const Context &at) {
      WinogradShape shape(at.normal);
      int64_t packed = 4 / bytesOf(at.normal.inputType());
      return requireMultiples({{"c", shape.view.c}},
                              packed * (shape.isNarrow || shape.isUpsampled ? 2 : 1));
    }};

constexpr Clause kDeepEnough{
    "depth", "the kernel's pipeline takes that many steps to fill",
    [](const Context &at) -> Objection {
      WinogradShape shape(at.normal);
      const KernelView &it = shape.view;
      bool isHalf = at.normal.inputType() == ElementType::F16;
      int64_t least = isHalf || shape.isUpsampled ? 36 : 18, depth = shape.depth();
      if (shape.isUpsampled && isHalf)
        depth = std::min(depth, it.c * (ceilDiv(it.r, 6) + (it.r + 4) / 6) * ceilDiv(it.s, 6));
      if (shape.isUpsampled && !isHalf && it.r == 1)
        return "a filter of one row leaves a phase with no step";
      return require(depth >= least, "channels times filter tiles are ", depth, ", below ", least);
    }};

constexpr Clause kIsThreeByThree{
    "3x3-pad-1", "the kernel is for that filter alone", [](const Context &at) {
      Extents filter = at.normal.w.spatialExtents();
      return filter == Extents{3, 3} ? requireAll(at, "pads", &Window::padLow, 1)
                                     : concat("the filter is ", describe(filter));
    }};

constexpr Clause kEnoughChannels{
    "enough-channels", "it takes channels in pairs, and needs 16 on gfx803 and 18 elsewhere",
    [](const Context &at) {
      int64_t c = KernelView::of(at.normal).c;
      return require(c % 2 == 0 && c >= (at.target.chip() == "gfx803" ? 16 : 18), "c is ", c);
    }};

constexpr Clause kFusesEpilogue{
    "bias-and-relu", "it adds an f32 bias and applies a ReLU, leaky or not",
    [](const Context &at) -> Objection {
      if (at.problem.conv.transposed)
        return "the convolution is transposed";
      return require(!at.normal.epilogue.doesMore, "the epilogue does something else");
    }};

template <Switch kWhich>
constexpr Clause kEnabled{"enabled", "a switch turns it off",
                          [](const Context &at) { return requireNotOff(at, kWhich); }};

constexpr Clause kDirectionEnabled{
    "direction-enabled", "a switch turns it off", [](const Context &at) {
      return requireNotOff(at,
                           isWeights(at) ? Switch::WinogradRxSWeights : Switch::WinogradRxSData);
    }};

constexpr Clause kThreeByThreeChip{
    "chip", "the kernel is built for those",
    [](const Context &at) { return requireChip(at, {"gfx803", "gfx900", "gfx906", "gfx908"}); }};
constexpr Clause kFusedChip{"chip", "the kernel is built for that",
                            [](const Context &at) { return requireChip(at, {"gfx803"}); }};

template <AssemblyCall (*kCallOf)(const Context &)>
static Solver solverOf(std::string_view name, std::initializer_list<Clause> clauses) {
  return {name,
          Algorithm::Winograd,
          assemblyClauses(clauses),
          [](const Context &at) { return callCandidates(at, winogradCallUs(at), kCallOf(at)); },
          "",
          noWorkspace,
          winogradTimeUs};
}

std::span<const Solver> winogradSolvers() {
  static const std::array solvers{
      solverOf<threeByThreeCall>("ConvBinWinograd3x3U",
                                 {kEnabled<Switch::Winograd3x3>, kNotWeights, kF32,
                                  kThreeByThreeChip, kIsThreeByThree, kUnitStride, kShortExtents,
                                  kShortUnits, kSmallImages, kEnoughChannels, kNoEpilogue}),
      solverOf<rxsCall>("ConvBinWinogradRxS",
                        {kNoBiasFlag, kEnabled<Switch::WinogradRxS>, kDirectionEnabled,
                         kStrideOneOrTwo, kRxSTypeAndChip, kBackwardPads, kShortExtents,
                         kShortUnits, kSmallPlane, kSmallImages, kSmallFilters, kStridesFit,
                         kChannelPairs, kDeepEnough, kNoEpilogue}),
      solverOf<fusedCall>("ConvBinWinogradRxSFused",
                          {kEnabled<Switch::FusedWinograd>, kForward, kF32, kFusedChip,
                           kStrideOneOrTwo, kShortExtents, kSmallImages, kSmallFilters,
                           kChannelPairs, kDeepEnough, kFusesEpilogue}),
  };
  return solvers;
}

} // namespace conv::miopen

bool conv::isWinogradFast(const Context &context) {
  if (context.math.isLocal ||
      !firstFailure(miopen::winogradSolvers().front().clauses, context).empty())
    return false;
  int64_t outputs = miopen::KernelView::of(context.normal).k;
  return outputs >= 16 && outputs % 2 == 0;
}
