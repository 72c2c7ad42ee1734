// Each clause of each solver, by a problem that it alone keeps from applying.
#include "Support.h"
#include "conv/Solvers/Solver.h"

#include <set>

namespace conv {
namespace {

/// A problem that the solver takes on gfx803, or on `target`.
struct Home {
  std::string solver, line, target = "gfx803";
  Math math;
};

const Home kRxS{"ConvBinWinogradRxS", "conv -n 2 -c 32 -k 32 -p 1 -q 1 -F 1", "gfx906"};
const Home k3x3{"ConvBinWinograd3x3U", kRxS.line};
const Home kFused{"ConvBinWinogradRxSFused", kRxS.line};
const Home kStem{"ConvAsm7x7c3h224w224k64u2v2p3q3f1",
                 "conv -c 3 -H 224 -W 224 -k 64 -y 7 -x 7 -p 3 -q 3 -u 2 -v 2 -F 1"};
const Home kFft{"fft", "conv -n 16 -c 4 -H 14 -W 14 -k 4 -y 5 -x 5 -p 2 -q 2 -F 1"};
const Home kGemm{"GemmFwdRest", "conv -F 1"};
const Home kImplicit{"ConvHipImplicitGemmV4Fwd", "conv -n 8 -c 16 -H 10 -W 10 -k 128 -F 1"};
const Home kPointwise{"ConvHipImplicitGemmV4_1x1", "conv -n 8 -c 16 -k 128 -y 1 -x 1 -F 1"};
const Home kStatic{"ConvSCGemmFGemm", kPointwise.line, "gfx906"};
const Home kWgmma{"ImplicitGemmWgmma", "convfp16 -F 1", "sm_90a", {.isLocal = true}};
const Home kWinograd{"Winograd", "conv -F 1", "cpu"};
const Home kBias{"BiasSum", "conv -F 4 -b 1", "cpu"};

using Change = std::function<void(Problem &, Target &)>;

Change on(const char *name) {
  return [=](Problem &, Target &target) { target = Target::parse(name); };
}

Change under(const char *switches) {
  return [=](Problem &, Target &target) { target.switches = Switches::parse(switches); };
}

struct Breach {
  Home home;
  std::string clause, flags, evidence;
  Change change = [](Problem &, Target &) {};
};

const std::vector<Breach> kBreaches{
    {kGemm, "is-convolution", "-F 4 -b 1", "bwd_bias"},
    {kGemm, "miopen-descriptor", "--spatial_dim 1", "1-D"},
    {kGemm, "miopen-descriptor", "-n 0 --extended 1", "the batch is empty"},
    {kGemm, "miopen-descriptor", "-m trans -l 2 -Y 1 --extended 1", "output padding 1"},
    {kGemm, "default-layout", "-O NHWC", "y has the strides"},
    {kGemm, "miopen-types", "", "f32 operands give f16",
     [](Problem &problem, Target &) { problem.y.type = ElementType::F16; }},
    {kGemm, "gemm-variant", "-y 1 -x 1", "GemmFwd1x1_0_1"},
    {kGemm, "workspace-cap", "-c 900 -H 482 -W 482", "above 4294967296"},
    {kRxS, "assembly-gate", "", "sm_80", on("sm_80")},
    {kRxS, "assembly-gate", "", "xnack+", on("gfx906:xnack+")},
    {kRxS, "assembly-gate", "", "version is 4",
     [](Problem &, Target &target) { target.detectedCodeObject = 4; }},
    {kRxS, "assembly-gate", "", "is off", under("MIOPEN_DEBUG_GCN_ASM_KERNELS=0")},
    {kRxS, "two-axes", "--spatial_dim 3", "3-D"},
    {kRxS, "one-group", "-g 2", "2 groups"},
    {kRxS, "no-dilation", "-j 2", "1x2"},
    {kRxS, "even-pads", "--pad_high_w 0", "1x1 and 1x0"},
    {kRxS, "no-bias-flag", "", "flag", [](Problem &problem, Target &) { problem.biasFlag = true; }},
    {kRxS, "enabled", "", "RXS is off", under("MIOPEN_DEBUG_AMD_WINOGRAD_RXS=no")},
    {kRxS, "direction-enabled", "-F 2", "BWD", under("MIOPEN_DEBUG_AMD_WINOGRAD_RXS_FWD_BWD=0")},
    {kRxS, "direction-enabled", "-F 4", "WRW", under("MIOPEN_DEBUG_AMD_WINOGRAD_RXS_WRW=0")},
    {kRxS, "stride-1-or-2", "-u 2", "2x1"},
    {kRxS, "stride-1-or-2", "-u 2 -v 2 -F 4", "2x2"},
    {kRxS, "type-and-chip", "-F 4", "gfx803", on("gfx803")},
    {kRxS, "backward-pads", "-p 3 -F 2", "3x1"},
    {kRxS, "16-bit-extents", "-n 65536", "n is 65536"},
    {kRxS, "16-bit-units", "", "65536",
     [](Problem &, Target &target) { target.computeUnits = 1 << 16; }},
    {kRxS, "plane-size", "-H 2049 -W 4096", "8392704"},
    {kRxS, "image-size", "-c 258 -H 1024 -W 1024", "c * h * w"},
    {kRxS, "filter-size", "-k 60000 -H 70 -W 70 -y 70 -x 70", "k * r * s"},
    {kRxS, "byte-strides", "-c 1024 -H 1024 -W 512 -F 4", "2147483648"},
    {kRxS, "channel-pairs", "-c 33", "c is 33"},
    {kRxS, "depth", "-c 16", "16, below 18"},
    {kRxS, "depth", "-y 1 -p 0 -u 2 -v 2 -F 2", "one row"},
    {kRxS, "no-epilogue", "", "epilogue",
     [](Problem &problem, Target &) { problem.epilogue.addsBias = true; }},
    {k3x3, "enabled", "", "3X3", under("MIOPEN_DEBUG_AMD_WINOGRAD_3X3=disable")},
    {k3x3, "not-weights", "-F 4", "bwd_weights"},
    {k3x3, "chip", "", "gfx90a", on("gfx90a")},
    {k3x3, "3x3-pad-1", "-q 0", "1x0"},
    {k3x3, "unit-stride", "-u 2 -v 2", "2x2"},
    {k3x3, "enough-channels", "-c 16", "c is 16", on("gfx900")},
    {kFused, "enabled", "", "FUSED", under("MIOPEN_DEBUG_AMD_FUSED_WINOGRAD=false")},
    {kFused, "forward", "-F 2", "bwd_data"},
    {kFused, "chip", "", "gfx900", on("gfx900")},
    {kFused, "bias-and-relu", "", "something else",
     [](Problem &problem, Target &) { problem.epilogue.doesMore = true; }},
    {kStem, "chip", "", "gfx902", on("gfx902")},
    {kStem, "imagenet-stem", "-k 32", "32x3x7x7"},
    {kStem, "imagenet-stem", "-v 1", "2x1"},
    {kFft, "f32", "convfp16", "f16"},
    {kFft, "5x5-pad-2", "-y 3", "3x5"},
    {kFft, "plane-size", "-H 15 -W 15", "15x15"},
    {kFft, "batch-and-filters", "-n 528", "N is 528"},
    {kFft, "planes-in-16s", "-k 2", "K * C is 8"},
    {kImplicit, "no-pads", "-p 1", "1x0"},
    {kImplicit, "f32-or-f16", "convbfp16", "bf16"},
    {kImplicit, "images-in-8s", "-n 12", "N is 12"},
    {kImplicit, "whole-tiles", "-k 24", "k is 24"},
    {kPointwise, "1x1", "-x 2", "1x2"},
    {kPointwise, "whole-tiles", "-k 64", "k is 64"},
    {kStatic, "prebuilt-binaries", "", "gfx900", on("gfx900")},
    {kStatic, "prebuilt-binaries", "", "off",
     under("MIOPEN_DEBUG_AMD_ROCM_PRECOMPILED_BINARIES=0")},
    {kStatic, "whole-tiles", "-c 12", "12"},
    {kStatic, "static-sizes", "-H 4097", "H is 4097"},
    {kWgmma, "has-wgmma", "", "sm_90", on("sm_90")},
    {kWgmma, "half-precision", "conv", "f32"},
    {kWinograd, "floating-point", "convint8", "i8"},
    {kWinograd, "has-tiles", "-y 1 -x 1", "1x1"},
    {kWinograd, "meets-input", "-W 2 -x 5 -v 3 -q 5 --pad_high_w 0", "axis 1"},
    {kBias, "is-bias-gradient", "-F 1", "fwd"},
};

/// Why the solver refuses the last call of its home line, under other flags.
std::string failureOf(const Home &home, const std::string &flags, const Change &change) {
  bool namesOp = flags.starts_with("conv");
  Problem problem =
      callsOf(namesOp ? flags + home.line.substr(home.line.find(' ')) : home.line + " " + flags)
          .back()
          .problem;
  Target target = Target::parse(home.target);
  change(problem, target);
  return firstFailure(solverNamed(home.solver).clauses, {problem, target, home.math});
}

class Clauses : public testing::TestWithParam<size_t> {};

TEST_P(Clauses, RefuseWithTheirNumbers) {
  const Breach &breach = kBreaches[GetParam()];
  EXPECT_EQ(failureOf(breach.home, "", Breach().change), "");
  std::string failure = failureOf(breach.home, breach.flags, breach.change);
  EXPECT_TRUE(failure.starts_with(breach.clause + ": ")) << failure;
  EXPECT_LT(failure.find(breach.evidence), failure.find("; ")) << failure;
}

INSTANTIATE_TEST_SUITE_P(Each, Clauses, testing::Range<size_t>(0, kBreaches.size()),
                         [](const auto &each) {
                           std::string name = concat(kBreaches[each.param].clause, each.param);
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

TEST(EveryClause, HasABreachAbove) {
  std::set<std::string_view> breached;
  for (const Breach &breach : kBreaches)
    for (const Clause &clause : solverNamed(breach.home.solver).clauses)
      if (clause.name == breach.clause)
        breached.insert(clause.reason);
  for (const Solver *solver : allSolvers())
    for (const Clause &clause : solver->clauses)
      EXPECT_TRUE(breached.contains(clause.reason)) << solver->name << ": " << clause.name;
}

} // namespace
} // namespace conv
