#include "conv/Solvers/Selection.h"
#include "Support.h"

#include <set>

namespace conv {

static Target targetUnder(std::string_view name, std::string_view switches) {
  Target target = Target::parse(name);
  target.switches = Switches::parse(switches);
  return target;
}

static Choice chosenFor(std::string_view line, std::string_view target,
                        const Preferences &preferences = {}, std::string_view switches = "") {
  return select({problemOfLine(line), targetUnder(target, switches)}, preferences);
}

TEST(Selection, DepthwiseGoesToTheStencil) {
  EXPECT_EQ(chosenFor("conv -c 96 -k 96 -g 96 -F 1", "sm_80").solver->name, "DirectStencil");
}

TEST(Selection, NoTileOfTheCpuReadsManyRowsThatShareACacheSet) {
  // Two rows of the input are 14 pages. The third size of a tile is along the height.
  Choice choice = chosenFor("conv -n 1 -c 128 -H 56 -W 56 -k 128 -p 1 -q 1 -u 2 -v 2 -F 1 "
                            "-I NHWC -f NHWC -O NHWC",
                            "cpu", {.solver = "DirectStencil"});
  Plan plan = choice.candidate.plan();
  EXPECT_LE(present(plan.launches.back().registers).sizes.at(2), 8) << choice.candidate.config;
}

TEST(Selection, LongSumsOfF32OnAGpuComeInShortChainsWhereThereIsRoom) {
  auto partsOf = [](const Choice &choice) {
    size_t at = choice.candidate.config.find("split");
    return at == std::string::npos ? 1 : std::stoi(choice.candidate.config.substr(at + 5));
  };
  // 2^18 terms, of which wgmma adds up to 32 at a time.
  const std::string line = "conv -n 256 -c 512 -k 512 -y 1 -x 1 -F 4";
  EXPECT_GE(partsOf(chosenFor(line + " -g 512", "sm_90a")), 256);
  EXPECT_GE(partsOf(chosenFor(line, "sm_90a", {.solver = "ImplicitGemm"})), 256);
  Choice tripled = chosenFor(line, "sm_90a");
  bool isShallow = tripled.candidate.config.find("x16-") != std::string::npos;
  EXPECT_GE(partsOf(tripled), isShallow ? 16 : 8) << tripled.candidate.config;
  constexpr std::string_view kLine = "conv -n 32 -c 512 -k 512 -y 1 -x 1 -F 4 -I NHWC -O NHWC";
  EXPECT_EQ(partsOf(chosenFor(kLine, "sm_90a", {.solver = "ImplicitGemm", .workspaceLimit = 0})),
            1);
  EXPECT_EQ(partsOf(chosenFor(kLine, "sm_90a", {.config = "128x128x16"})), 1);
}

TEST(Selection, AHalfLayerLeavesUntimedTensorCoresOnlyForAFarLeadOrAMeasuredOne) {
  EXPECT_EQ(
      chosenFor("convfp16 -n 32 -c 64 -H 64 -W 64 -k 64 -y 15 -x 15 -F 1", "sm_86").solver->name,
      "TiledFft");
  Problem problem = problemOfLine("convfp16 -n 1 -c 512 -H 128 -W 128 -k 512 -p 1 -q 1 -F 1");
  Target target = Target::parse("sm_86");
  Context context{problem, target};
  EXPECT_EQ(select(context, {}).solver->name, "ImplicitGemm");
  for (const Choice &it : contenders(explain(context, {}), {}, 1))
    context.record.push_back({std::string(it.solver->name), it.candidate.config, Outcome::Right,
                              it.candidate.estimateUs});
  EXPECT_EQ(select(context, {}).solver->name, "Winograd");
}

TEST(Selection, DeepF32LayersGoThroughSpectra) {
  EXPECT_EQ(chosenFor("conv -n 32 -c 512 -H 28 -W 28 -k 512 -p 1 -q 1 -F 1", "sm_90a").solver->name,
            "Winograd");
  EXPECT_EQ(chosenFor("conv -n 128 -c 64 -H 27 -W 27 -k 192 -y 5 -x 5 -p 2 -q 2 -F 1", "sm_90a")
                .solver->algorithm,
            Algorithm::FFT);
}

TEST(Selection, StridedPointwiseLayersReachWgmmaInEveryDirectionAndLayout) {
  for (const char *line : {"convfp16 -n 16 -c 1024 -H 14 -W 14 -k 2048 -y 1 -x 1 -u 2 -v 2",
                           "convfp16 -n 8 -c 256 -H 7 -W 7 -k 512 -y 1 -x 1 -u 2 -v 2",
                           "convfp16 -n 8 -c 256 -H 7 -W 7 -k 512 -y 1 -x 1 -u 2 -v 2 -I NHWC "
                           "-f NHWC -O NHWC"})
    for (const Call &call : callsOf(line)) {
      Context context{call.problem, Target::parse("sm_90a")};
      EXPECT_FALSE(judge(solverNamed("ImplicitGemmWgmma"), context, {}).candidates.empty()) << line;
    }
}

TEST(Selection, AWorkspaceLimitIsKept) {
  constexpr std::string_view kLine = "convfp16 -n 32 -c 64 -k 64 -F 1";
  EXPECT_GT(chosenFor(kLine, "sm_90a").candidate.workspaceBytes, 0);
  EXPECT_EQ(chosenFor(kLine, "sm_90a", {.workspaceLimit = 0}).candidate.workspaceBytes, 0);
}

TEST(Selection, EveryPlanFitsTheWorkspaceThatItReports) {
  for (const char *line : {"convfp16 -n 64 -c 24 -k 40", "convint8 -c 8 -y 1 -x 1 -u 2 -v 2",
                           "conv -n 16 -c 48 -H 7 -W 7 -k 16 -y 5 -x 5 -p 2 -q 2"})
    for (const Call &call : callsOf(line))
      for (const Verdict &verdict : explain({call.problem, Target::parse("sm_90a")}, {}))
        for (const Candidate &candidate : verdict.candidates) {
          int64_t used = candidate.plan().workspaceBytes;
          ASSERT_TRUE(verdict.solver->isMiopens() ? used <= candidate.workspaceBytes
                                                  : used == candidate.workspaceBytes)
              << line << ": " << verdict.solver->name << ' ' << candidate.config;
        }
}

/// The unswapped tiles for a product of 20 rows and 100 columns.
static std::set<std::string> smallProductsTiles(const Preferences &preferences,
                                                const Record &record = {}) {
  Problem problem =
      problemOfLine("conv -n 1 -c 8 -H 4 -W 5 -k 100 -y 1 -x 1 -I NHWC -f NHWC -O NHWC -F 1");
  Target target = Target::parse("cpu:avx2");
  Context context{problem, target, Math(), record};
  std::set<std::string> configs;
  for (const Candidate &one : judge(solverNamed("ImplicitGemm"), context, preferences).candidates)
    if (one.config.ends_with("x256"))
      configs.insert(one.config);
  return configs;
}

TEST(Selection, CpuTilesThatComeToTheSameCodeCompeteOnce) {
  EXPECT_EQ(smallProductsTiles({}), (std::set<std::string>{"24x64x256", "24x128x256"}));
}

TEST(Selection, AnOversizedCpuTileMayBeNamedOrRecorded) {
  EXPECT_TRUE(smallProductsTiles({.config = "512x512x256"}).contains("512x512x256"));
  EXPECT_TRUE(smallProductsTiles({}, {{"ImplicitGemm", "512x512x256", Outcome::Right, 1}})
                  .contains("512x512x256"));
}

TEST(Selection, AWrongConfigDoesNotReturnUnderAnotherName) {
  EXPECT_EQ(smallProductsTiles({}, {{"ImplicitGemm", "24x128x256", Outcome::Wrong, 1}}),
            std::set<std::string>{"24x64x256"});
}

TEST(Selection, WinogradFastLeavesTheRestOutUnderMiopensPolicyAlone) {
  Problem problem = problemOfLine("conv -c 32 -k 32 -p 1 -q 1 -F 1");
  for (Policy policy : {Policy::Auto, Policy::Miopen}) {
    std::vector<Verdict> verdicts = explain({problem, Target::parse("gfx906")}, {policy});
    EXPECT_EQ(combinedWorkspace(verdicts) == 0, policy == Policy::Miopen);
    for (const Verdict &verdict : verdicts)
      EXPECT_EQ(verdict.exclusion.starts_with("winograd-fast"),
                policy == Policy::Miopen && verdict.applies() &&
                    !verdict.solver->name.starts_with("ConvBinWinograd"));
  }
  EXPECT_FALSE(isWinogradFast({problem, targetUnder("gfx906", "MIOPEN_DEBUG_AMD_WINOGRAD_3X3=0")}));
  EXPECT_FALSE(
      isWinogradFast({problemOfLine("conv -c 32 -k 14 -p 1 -q 1 -F 1"), Target::parse("gfx906")}));
}

TEST(Switches, LeaveAnAlgorithmOutOnlyForTheirExactWords) {
  auto competes = [](std::string_view value) {
    return judge(solverNamed("GemmFwdRest"),
                 {problemOfLine("conv -F 1"),
                  targetUnder("gfx906", concat("MIOPEN_DEBUG_CONV_GEMM=", value))},
                 {})
        .exclusion.empty();
  };
  for (const char *off : {"0", "no", "false", "disable", "disabled", "off", "OFF", "No", "FALSE"})
    EXPECT_FALSE(competes(off)) << off;
  for (const char *neither : {"", "1", "ON", "00", "never"})
    EXPECT_TRUE(competes(neither)) << neither;
  EXPECT_TRUE(refuses([] { Switches::parse("MIOPEN_GEMM=0"); }, "the switches are"));
}

TEST(Switches, LeaveOutEveryWinogradSolver) {
  constexpr std::string_view kLine = "conv -n 32 -c 512 -H 28 -W 28 -k 512 -p 1 -q 1 -F 1";
  for (const char *target : {"sm_90a", "gfx906"}) {
    EXPECT_EQ(chosenFor(kLine, target).solver->algorithm, Algorithm::Winograd);
    EXPECT_NE(chosenFor(kLine, target, {}, "MIOPEN_DEBUG_CONV_WINOGRAD=0").solver->algorithm,
              Algorithm::Winograd);
  }
}

TEST(Switches, ChooseTheAssemblyFileAndItsMetadata) {
  auto callUnder = [](std::string_view switches) {
    return chosenFor("convfp16 -c 64 -F 1", "gfx906", {.solver = "ConvBinWinogradRxS"}, switches)
        .candidate.plan()
        .call.value_or(AssemblyCall());
  };
  EXPECT_EQ(callUnder("").file, "Conv_Winograd_v14_3_3_fp16dot_stride1.s");
  EXPECT_EQ(callUnder("MIOPEN_DEBUG_SRAM_EDC_DISABLED=1").file,
            "Conv_Winograd_v13_3_12_fp16dot_stride1.s");
  EXPECT_EQ(callUnder("").metadataVersion, 5);
  EXPECT_EQ(callUnder("MIOPEN_DEBUG_AMD_ROCM_METADATA_ENFORCE=0x1").metadataVersion, 4);
}

} // namespace conv
