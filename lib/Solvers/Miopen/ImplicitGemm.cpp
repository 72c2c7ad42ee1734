// MIOpen's rules for its implicit and its static compiled GEMM. Our contraction, compiled for the
// shape, serves them with no workspace.
#include "AmdCost.h"
#include "Miopen.h"

namespace conv::miopen {

constexpr Clause kNoPads{"no-pads", "it checks no bounds", [](const Context &at) {
                           Objection low = requireAll(at, "pads", &Window::padLow, 0);
                           return low ? low : requireAll(at, "high pads", &Window::padHigh, 0);
                         }};

constexpr Clause kUnitFilter{"1x1", "it is for that filter alone", [](const Context &at) {
                               Extents filter = at.normal.w.spatialExtents();
                               return require(product(filter) == 1, "the filter is ",
                                              describe(filter));
                             }};

constexpr Clause kImagesInEights{"images-in-8s", "a thread takes 8 images", [](const Context &at) {
                                   return requireMultiples({{"N", at.normal.x.extents[0]}}, 8);
                                 }};

constexpr Clause kF32OrF16{"f32-or-f16", "it has no other type", [](const Context &at) {
                             ElementType type = at.normal.inputType();
                             return require(type == ElementType::F32 || type == ElementType::F16,
                                            "the operands are ", nameOf(type));
                           }};

static Objection requireTiles(const Context &at, int64_t pixels, int64_t filters, int64_t depth) {
  KernelView it = KernelView::of(at.normal);
  const Extents &y = at.normal.y.extents;
  if (Objection objection =
          requireMultiples({{"N * OH * OW", product({y[0], y[2], y[3]})}}, pixels))
    return objection;
  if (Objection objection = requireMultiples({{"k", it.k}}, filters))
    return objection;
  return requireMultiples({{"c * r * s", product({it.c, it.r, it.s})}}, depth);
}

constexpr std::string_view kWholeTiles = "its tiles do not overhang";
constexpr Clause kGeneralTiles{
    "whole-tiles", kWholeTiles, [](const Context &at) {
      return requireTiles(at, 64, 16, at.normal.inputType() == ElementType::F16 ? 16 : 8);
    }};
constexpr Clause kPointwiseTiles{"whole-tiles", kWholeTiles,
                                 [](const Context &at) { return requireTiles(at, 128, 128, 16); }};
constexpr Clause kStaticTiles{"whole-tiles", kWholeTiles,
                              [](const Context &at) { return requireTiles(at, 1, 8, 8); }};

constexpr Clause kHasBinaries{"prebuilt-binaries", "MIOpen ships them for gfx906",
                              [](const Context &at) {
                                Objection chip = requireChip(at, {"gfx906"});
                                return chip || at.target.switches.isOn(Switch::Scgemm)
                                           ? chip
                                           : requireNotOff(at, Switch::PrecompiledBinaries);
                              }};

constexpr Clause kStaticSizes{
    "static-sizes", "the binaries index no further", [](const Context &at) {
      const Problem &problem = at.normal;
      KernelView it = KernelView::of(problem);
      for (const Objection &objection :
           {requireAtMost({{"N", it.n}, {"C", it.c}, {"K", it.k}}, 8192),
            requireAtMost({{"H", it.h}, {"W", it.w}}, 4096),
            requireAtMost({{"H * W", product({it.h, it.w})}}, (1 << 24) - 1),
            requireAtMost(
                {{"the size of x", problem.x.bytes()}, {"the size of y", problem.y.bytes()}},
                UINT32_MAX)})
        if (objection)
          return objection;
      return Objection();
    }};

static std::vector<Candidate> miopenImplicitGemmCandidates(const Context &at) {
  std::vector<Candidate> candidates;
  for (Formulation &form : formulate("", Staging(at.problem), at.math)) {
    form.before.sumsBuffer = kScratchBuffer;
    form.splitsFreely = false;
    addContractionsBothWays(candidates, form, at.target, at.math);
  }
  return candidates;
}

static Solver implicitGemmSolverOf(std::string_view name, Algorithm algorithm,
                                   std::initializer_list<Clause> own) {
  std::vector<Clause> clauses = miopenClauses({kTwoAxes, kOneGroup, kNoPads});
  clauses.insert(clauses.end(), own);
  return {name, algorithm,   clauses,           miopenImplicitGemmCandidates,
          "",   noWorkspace, implicitGemmTimeUs};
}

std::span<const Solver> implicitGemmSolvers() {
  static const std::array solvers{
      implicitGemmSolverOf("ConvHipImplicitGemmV4Fwd", Algorithm::ImplicitGEMM,
                           {kForward, kF32OrF16, kImagesInEights, kGeneralTiles}),
      implicitGemmSolverOf(
          "ConvHipImplicitGemmV4_1x1", Algorithm::ImplicitGEMM,
          {kNotWeights, kF32, kUnitFilter, kNoDilation, kImagesInEights, kPointwiseTiles}),
      implicitGemmSolverOf("ConvSCGemmFGemm", Algorithm::StaticCompiledGEMM,
                           {kHasBinaries, kForward, kF32, kUnitFilter, kUnitStride, kNoDilation,
                            kStaticTiles, kStaticSizes}),
  };
  return solvers;
}

} // namespace conv::miopen
