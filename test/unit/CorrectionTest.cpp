// Where we depart from MIOpen on purpose: see the table in docs/miopen.md.
#include "Support.h"
#include "conv/Solvers/Selection.h"

namespace conv {

static Verdict verdictOf(std::string_view solver, std::string_view line,
                         const Target &target = Target::parse("gfx906"),
                         const Preferences &preferences = {}) {
  return judge(solverNamed(solver), {problemOfLine(line), target}, preferences);
}

static int64_t queryOf(std::string_view line, const Target &target = Target::parse("gfx906")) {
  return combinedWorkspace(explain({problemOfLine(line), target}, {Policy::Miopen}));
}

static bool isInvalid(const std::string &line, std::string_view words) {
  testing::AssertionResult result = refuses([&] { callsOf(line).front().check(); }, words);
  EXPECT_TRUE(result) << line;
  return result;
}

static const std::string kFftLayer = "conv -n 16 -c 16 -H 14 -W 14 -k 16 -y 5 -x 5 -p 2 -q 2 -F 1";

TEST(Corrections, AnOutputExtentBelowOneIsInvalid) {
  for (const char *flags : {"-H 2", "-H 2 -z valid", "-H 1 -p 2 -m trans"})
    EXPECT_TRUE(isInvalid(concat("conv -F 1 ", flags), "along h"));
}

TEST(Corrections, SizesAreExactPast32Bits) {
  // c * h * w is 2^32, which wraps to zero.
  EXPECT_TRUE(verdictOf("ConvBinWinogradRxS", "conv -c 4096 -H 1024 -W 1024 -k 2 -F 1")
                  .reason.starts_with("image-size"));
  Verdict fft = verdictOf("fft", kFftLayer + " -n 512 -k 512 -c 1024 -H 28 -W 28");
  EXPECT_EQ(fft.candidates.at(0).workspaceBytes, int64_t{16} * 544 * (1024 * 1024 + 128));
}

TEST(Corrections, FftTakesNoGroupsDilationOrIntegers) {
  EXPECT_TRUE(verdictOf("fft", kFftLayer).applies());
  EXPECT_TRUE(verdictOf("fft", kFftLayer + " -g 2").reason.starts_with("one-group"));
  EXPECT_TRUE(verdictOf("fft", kFftLayer + " -l 2").reason.starts_with("no-dilation"));
  EXPECT_TRUE(verdictOf("fft", "convint8" + kFftLayer.substr(4)).reason.starts_with("f32"));
  EXPECT_EQ(queryOf(kFftLayer + " -g 2"), 4 * 16 * 25 * 14 * 14);
}

TEST(Corrections, APointwiseWeightGradientIsPointwiseOnEveryAxis) {
  EXPECT_TRUE(verdictOf("GemmWrw1x1_stride1", "conv -y 1 -x 1 -F 4").applies());
  for (const char *flags : {"-x 3", "-q 1", "-v 2"})
    EXPECT_FALSE(verdictOf("GemmWrw1x1_stride1", concat("conv -y 1 -x 1 -F 4 ", flags)).applies());
  EXPECT_EQ(queryOf("conv -y 1 -x 3 -F 4"), 4 * 3 * 3 * 32 * 30);
}

TEST(Corrections, GroupsAndOutputPadsAreCheckedAtOnce) {
  Problem problem = problemOfLine("conv -c 8 -k 8 -g 2 -F 1");
  problem.conv.groups = 4;
  EXPECT_TRUE(refuses([&] { problem.check(); }, "channels"));
  problem.conv.groups = 0;
  EXPECT_TRUE(refuses([&] { problem.check(); }, "group count is 0"));
  EXPECT_TRUE(isInvalid("conv -m trans -Y -1", "-1"));
}

TEST(Corrections, SolversSeeTheEffectivePads) {
  constexpr std::string_view kLayer = "conv -c 32 -k 32 -F 1 ";
  EXPECT_TRUE(verdictOf("ConvBinWinograd3x3U", concat(kLayer, "-z same")).applies());
  EXPECT_FALSE(verdictOf("ConvBinWinograd3x3U", concat(kLayer, "-z valid -p 1 -q 1")).applies());
}

TEST(Corrections, GemmOverTheCapIsInapplicableInEveryDirection) {
  for (auto [solver, mask] : {std::pair("GemmFwdRest", 1), std::pair("GemmBwdRest", 2),
                              std::pair("GemmWrwUniversal", 4)}) {
    std::string line = concat("conv -n 1 -c 1024 -H 1024 -W 1024 -F ", mask);
    EXPECT_TRUE(verdictOf(solver, line).reason.starts_with("workspace-cap"));
    EXPECT_EQ(queryOf(line), 0);
  }
}

TEST(Corrections, AHalvingDataGradientInThreeDimensionsIsCol2im) {
  EXPECT_EQ(queryOf("conv -_ 3 -@ 1 -y 1 -x 1 -# 2 -u 2 -v 2 -F 2"), 4 * 3 * 16 * 16 * 16);
}

TEST(Corrections, TheStemAndTheFusedKernelShareTheAssemblyGate) {
  constexpr std::string_view kStem = "ConvAsm7x7c3h224w224k64u2v2p3q3f1";
  constexpr std::string_view kLine = "conv -H 224 -W 224 -k 64 -y 7 -x 7 -p 3 -q 3 -u 2 -v 2 -F 1";
  EXPECT_TRUE(verdictOf(kStem, kLine).applies());
  EXPECT_FALSE(verdictOf(kStem, kLine, Target::parse("gfx906:xnack+")).applies());

  Target fiji = Target::parse("gfx803");
  auto fusedTakes = [&](const char *flags) {
    return verdictOf("ConvBinWinogradRxSFused", concat("conv -c 32 -F 1 ", flags), fiji).applies();
  };
  EXPECT_TRUE(fusedTakes("-n 65535"));
  EXPECT_FALSE(fusedTakes("-n 65536"));
  EXPECT_FALSE(fusedTakes("-I NHWC"));
  EXPECT_FALSE(fusedTakes("-_ 3"));
  fiji.detectedCodeObject = 4;
  EXPECT_FALSE(fusedTakes(""));
}

TEST(Corrections, NoIntegerGradientIsOffered) {
  for (const char *blocks : {"-Z 0", "-Z 1"})
    for (auto [solver, mask] : {std::pair("GemmBwdRest", 2), std::pair("GemmWrwUniversal", 4)})
      EXPECT_TRUE(verdictOf(solver, concat("convint8 -c 8 --extended 1 ", blocks, " -F ", mask))
                      .reason.starts_with("miopen-types"));
}

TEST(Corrections, GemmReportsTheWorkspaceThatItUses) {
  EXPECT_EQ(queryOf("convint8 -c 8 -y 1 -x 1 -F 1"), 8 * 32 * 32);
  EXPECT_EQ(queryOf("conv -c 8 -g 2 -F 2"), 4 * 8 * 9 * 30 * 30);
  EXPECT_TRUE(verdictOf("GemmFwdRest", "conv -F 1", Target::parse("gfx906"), {.workspaceLimit = 64})
                  .isOverLimit);
}

TEST(Corrections, AProblemHasOneGemmVariant) {
  for (const char *flags : {"", "-y 1 -x 1", "-y 1 -x 1 -u 2 -v 2", "-y 1 -x 1 -H 7 -W 7"})
    for (const Call &call : callsOf(concat("conv ", flags)))
      EXPECT_EQ(
          std::ranges::count_if(explain({call.problem, Target::parse("gfx906")}, {Policy::Miopen}),
                                [](const Verdict &one) {
                                  return one.solver->algorithm == Algorithm::GEMM && one.applies();
                                }),
          1);
}

TEST(Corrections, ExactlyTheNamedSolverRuns) {
  Problem problem = problemOfLine("conv -c 32 -k 32 -p 1 -q 1 -F 1");
  Target target = Target::parse("gfx906");
  for (const char *name : {"ConvBinWinogradRxS", "ConvBinWinograd3x3U", "GemmFwdRest"})
    EXPECT_EQ(select({problem, target}, {.solver = name}).solver->name, name);
  EXPECT_TRUE(refuses([&] { select({problem, target}, {.solver = "fft"}); }, "5x5-pad-2"));
}

} // namespace conv
