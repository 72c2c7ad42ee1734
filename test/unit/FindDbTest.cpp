#include "conv/Database/FindDb.h"
#include "Support.h"
#include "conv/Solvers/Selection.h"

#include <fstream>

namespace conv {

static const Record &sampleRecord() {
  static const Record record{{"ImplicitGemm", "8x16x64", Outcome::Right, 12.5, 0},
                             {"Winograd", "4x32x8-f4.3x4.3", Outcome::Wrong, 3, 4096}};
  return record;
}

TEST(FindDb, FormatVersionOneStillReads) {
  std::ostringstream text;
  text << std::ifstream(CONV_TEST_DATA "/find-db-v1.txt").rdbuf();
  std::string folder = testing::TempDir() + "conv-XXXXXX";
  Store::at(mkdtemp(folder.data())).write("1e512c2d683545fc.v1.txt", text.str());
  Problem problem = problemOfLine("conv -n 2 -c 8 -H 9 -W 9 -k 8 -F 1");
  EXPECT_EQ(FindDb(folder).load({problem, Target::parse("sm_80")}), sampleRecord());
  std::filesystem::remove_all(folder);
}

TEST(FindDb, ARecordCutAnywhereIsEmpty) {
  std::string text = formatRecord("key ;", sampleRecord());
  EXPECT_EQ(parseRecord("key ;", text), sampleRecord());
  EXPECT_EQ(parseRecord("other ;", text), Record());
  for (size_t length = 0; length + 1 < text.size(); ++length)
    EXPECT_EQ(parseRecord("key ;", text.substr(0, length)), Record()) << length;
}

TEST(FindDb, TheKeyTellsDevicesMathAndLayoutsApart) {
  Problem problem = problemOfLine("conv -F 1");
  Target target = Target::parse("sm_80"), smaller = target;
  smaller.describeDevice(7, 0);
  FindDb database("");
  database.save({problem, target}, sampleRecord());
  EXPECT_EQ(database.load({problem, target}), sampleRecord());
  EXPECT_EQ(database.load({problem, smaller}), Record());
  EXPECT_EQ(database.load({problem, target, Math{.isRelaxed = true}}), Record());
  EXPECT_EQ(database.load({problemOfLine("conv -F 1 -O NHWC"), target}), Record());
}

TEST(FindDb, MeasurementsOverruleTheModel) {
  Problem problem = problemOfLine("conv -F 1");
  Target target = Target::parse("sm_80");
  std::vector<Choice> ranked = rank({problem, target}, {});
  auto measured = [&](size_t place, Outcome outcome, double timeUs) {
    return Measurement{std::string(ranked[place].solver->name), ranked[place].candidate.config,
                       outcome, timeUs};
  };
  auto isChosen = [&](size_t place, const Record &record) {
    Choice choice = select({problem, target, Math(), record}, {});
    return choice.solver == ranked[place].solver &&
           choice.candidate.config == ranked[place].candidate.config;
  };
  EXPECT_TRUE(isChosen(2, {measured(0, Outcome::Right, 9), measured(2, Outcome::Right, 8)}));
  EXPECT_FALSE(isChosen(0, {measured(0, Outcome::Wrong, 1)}));
  // Only its time, which may be damaged, speaks for a config that was never checked.
  EXPECT_TRUE(isChosen(0, {measured(0, Outcome::Right, 9), measured(2, Outcome::Slower, 0)}));
  // Nothing says that this is faster than the model's favourite.
  EXPECT_TRUE(isChosen(0, {measured(2, Outcome::Right, 8)}));
}

TEST(FindDb, AnUncheckedConfigRanksBehindTheCheckedOneOfItsSolver) {
  Problem problem = problemOfLine("conv -F 1");
  Target target = Target::parse("sm_80");
  std::vector<Candidate> all = judge(solverNamed("ImplicitGemm"), {problem, target}, {}).candidates;
  std::erase_if(all, [](const Candidate &it) { return it.workspaceBytes > 0; });
  Record record{{"ImplicitGemm", all[0].config, Outcome::Slower, 0},
                {"ImplicitGemm", all[1].config, Outcome::Right, 9},
                {"ImplicitGemm", all[2].config, Outcome::Slower, 1}};
  Choice choice =
      select({problem, target, {}, record}, {.solver = "ImplicitGemm", .workspaceLimit = 0});
  EXPECT_EQ(choice.candidate.config, all[1].config);
}

TEST(FindDb, SolverIdsAreDistinct) {
  for (const Solver *solver : allSolvers())
    EXPECT_EQ(&solverWithId(idOf(*solver)), solver);
  EXPECT_EQ(solverWithId(15).name, "ConvBinWinogradRxS");
  EXPECT_EQ(solverWithId(130).name, "ConvBinWinogradRxSFused");
  EXPECT_EQ(idOf(solverWithId(130)), 1007);
  EXPECT_EQ(solverWithId(1001).name, "ImplicitGemmWgmma");
}

constexpr std::string_view kKey = "8-9-9-3x3-8-7-7-2-0x0-1x1-1x1-0-NCHW-FP32-F";

TEST(MiopenFindDb, ReadsBothFormatsAndSkipsWhatItCannotUse) {
  auto hints = [](std::string_view entries) {
    return parseMiopenFindDb(concat("\r\n", kKey, "=", entries, "\r\n"))
        .hintsByKey[std::string(kKey)];
  };
  Record fft{{"fft", "*", Outcome::Hint, 250, 64}};
  EXPECT_EQ(hints("Other<3-2>:1,0,Direct;fft:2.5e-1,64,FFT"), fft);
  EXPECT_EQ(hints("FFT:fft,0.25,64,slot,<unused>;"), fft);
  EXPECT_EQ(hints("GEMM:gemm,1,0,a,b").size(), 9U);
  EXPECT_EQ(hints("FFT:fft,0.25,64,slot,not used"), fft);
  MiopenFindDb stale =
      parseMiopenFindDb("4-2-9-9-1x3x3-4-2-7-7-1-0x0-1x1-1x1-0-NCHW-FP32-F=fft:1,0,FFT");
  EXPECT_TRUE(stale.hintsByKey.empty());
  EXPECT_EQ(stale.uselessLines, 1U);
}

TEST(MiopenFindDb, ADamagedLineIsNamedAndTheRestAreRead) {
  const std::string key(kKey), whole = key + "=fft:1,0,FFT";
  for (const auto &[line, fault] : std::map<std::string, std::string>{
           {key, "expected key=entry"},
           {key + "=", "expected key=entry"},
           {concat(key, "=fft:1,", whole), "expected key=entry"},
           {key + "=fft:1,0", "3 or 5 values"},
           {key + "=fft:nan,0,FFT", "'nan' is not a time"},
           {whole.substr(20), "has only"},
           {"AlgoFFT" + whole, "'AlgoFFT8' in the place of a size"}}) {
    MiopenFindDb read = parseMiopenFindDb(concat('\n', line, '\n', whole));
    EXPECT_EQ(read.hintsByKey.size(), 1U) << line;
    EXPECT_NE(read.damage[2].find(fault), std::string::npos) << line;
    EXPECT_EQ(read.damage.size(), 1U) << line;
  }
}

TEST(DriverLine, ReproducesItsCall) {
  for (std::string_view line :
       {"conv -F 1 -b 1 --alpha 0.1 --beta -2", "convfp16 -_ 3 -! 5 -@ 2 -I NDHWC -u 2 -F 2",
        "convbfp16 -m trans -u 2 -v 3 -X 2 -c 4 -g 2 -F 4", "conv -_ 1 --pad_high_w 2 -F 1",
        "convint8 -Z 1 -c 8 --lowp_quant 0.3", "convint8 --extended 1 --out_type i32 -F 2",
        "conv -F 1 --in_strides 9000,3000,-64,2 --alignment 4"}) {
    Call call = callsOf(line).front();
    EXPECT_TRUE(callsOf(driverLineOf(call)).front() == call) << driverLineOf(call);
  }
}

} // namespace conv
