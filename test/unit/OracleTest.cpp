// MIOpen's own answers, from tables that are not in this repository.
#include "Support.h"
#include "conv/Problem/Descriptor.h"
#include "conv/Solvers/GemmWorkspace.h"
#include "conv/Solvers/Selection.h"

#include <cmath>
#include <filesystem>
#include <fstream>
#include <regex>

namespace conv {
namespace {

using Row = std::map<std::string, std::string>;

std::vector<std::string> split(const std::string &text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text + separator);
  for (std::string part; std::getline(stream, part, separator);)
    parts.push_back(part);
  return parts;
}

Extents numbers(const std::string &text) {
  Extents values;
  for (const std::string &part : split(text, 'x'))
    if (!part.empty())
      values.push_back(std::stoll(part));
  return values;
}

int64_t placeOf(const std::string &word, const std::vector<std::string> &words) {
  return std::ranges::find(words, word) - words.begin();
}

ElementType typeNamed(const std::string &name) {
  return static_cast<ElementType>(
      placeOf(name == "i8x4" ? "i8" : name, {"f32", "f16", "bf16", "i8", "i32"}));
}

const Preferences kMiopen{Policy::Miopen};

class Oracle : public testing::Test {
protected:
  void SetUp() override {
    const char *given = std::getenv("CONV_SHARED");
    folder = std::filesystem::path(given ? given : CONV_TEST_DATA "/../../../shared") / "oracle";
    if (!exists(folder))
      GTEST_SKIP() << "needs the outside test data; set CONV_SHARED";
  }

  std::vector<Row> read(const std::string &name) const {
    std::ifstream file(folder / name);
    std::string line;
    std::getline(file, line);
    std::vector<std::string> header = split(line, ',');
    std::vector<Row> rows;
    while (std::getline(file, line)) {
      Row &row = rows.emplace_back(Row{{"line", line}});
      for (size_t column = 0; const std::string &cell : split(line, ','))
        row[header.at(column++)] = cell;
    }
    return rows;
  }

  std::filesystem::path folder;
};

Target targetOf(const Row &row) {
  std::map<std::string, std::string> features{{"any", ""}, {"on", ":xnack+"}, {"off", ":xnack-"}};
  Target target = Target::parse(row.at("target") + features.at(row.at("xnack")));
  target.describeDevice(std::stoll(row.at("cu")), std::stoll(row.at("max_alloc")));
  target.detectedCodeObject = std::stoll(row.at("co"));
  // The table is of a MIOpen that ignored these spellings, which today's takes.
  auto settings = split(row.at("env"), ';');
  std::erase_if(settings, [](std::string_view it) {
    return it == "none" ||
           std::ranges::any_of(std::array{"=off", "=OFF", "=False", "=on", "=TRUE"},
                               [&](const char *word) { return it.ends_with(word); });
  });
  target.switches = Switches::parse(join(settings, ","));
  return target;
}

Descriptor descriptorOf(const Row &row) {
  return {std::stoll(row.at("dims")),
          placeOf(row.at("mode"), {"conv", "trans", "group", "depthwise"}),
          placeOf(row.at("pad_mode"), {"default", "same", "valid"}),
          numbers(row.at("pads")),
          numbers(row.at("strides")),
          numbers(row.at("dilations")),
          numbers(row.at("out_pads")),
          std::stoll(row.at("groups"))};
}

Problem problemOf(const Row &row) {
  Problem problem{static_cast<Direction>(placeOf(row.at("dir"), {"fwd", "bwd", "wrw"})),
                  descriptorOf(row).convolution()};
  auto tensor = [&](const Extents &extents, ElementType type, bool isBlocked) {
    size_t rank = extents.size();
    return Tensor::packed(
        type, extents, row.at("layout").ends_with('C') ? channelsLast(rank) : channelsFirst(rank),
        isBlocked ? 4 : 1);
  };
  Extents x = numbers(row.at("x_shape")), w = numbers(row.at("w_shape")),
          y = problem.conv.outputExtents(x, w);
  ElementType type = typeNamed(row.at("x_type"));
  if (row.at("x_type") != row.at("w_type"))
    refuse("the types differ");
  problem.x = tensor(x, type, row.at("x_type") == "i8x4");
  problem.w = tensor(w, type, row.at("x_type") == "i8x4");
  problem.y = tensor(y, miopenOutputType(type, typeNamed(row.at("y_type_asked"))), false);
  problem.biasFlag = row.at("bias") == "1";
  return problem;
}

void addCall(Row &answers, const std::string &stem, const AssemblyCall &call) {
  Extents words;
  for (int64_t word = 0; word < std::ssize(call.words); ++word)
    if ((word < 8 || word > 15) && word != 22 && word != 23)
      words.push_back(call.words[word]);
  answers.insert({{stem + "_file", call.file},
                  {stem + "_symbol", call.symbol},
                  {stem + "_grid", describe(call.grid)},
                  {stem + "_wg", describe(call.workgroup)},
                  {stem + "_defsym", concat(call.metadataVersion)},
                  {stem + "_args", join(words, " ")}});
}

Row answersTo(const Row &row) {
  Problem problem;
  try {
    problem = problemOf(row);
  } catch (const Error &) {
    return {{"y_shape", "invalid"}};
  }
  Target target = targetOf(row);
  Context at{problem, target};
  std::vector<Verdict> verdicts = explain(at, kMiopen);
  Row answers{{"y_shape", describe(problem.y.extents)},
              {"y_type", std::string(nameOf(problem.y.type))},
              {"wino_fast", concat(isWinogradFast(at))},
              {"ws_fft", "0"},
              {"ws_gemm", "0"},
              {"ws_col", concat(miopen::columnBytes(at.normal))},
              {"ws_cnhw", concat(miopen::channelMajorBytes(at.normal))},
              {"ws_total", concat(combinedWorkspace(verdicts))},
              {"key", findDbKey(problem)},
              {"printed", std::regex_replace(descriptorOf(row).printed(), std::regex(", "), "|")}};
  const std::map<std::string_view, std::string> columns{
      {"ConvBinWinogradRxS", "rxs"},
      {"ConvBinWinograd3x3U", "w3x3"},
      {"ConvBinWinogradRxSFused", "fused"},
      {"ConvAsm7x7c3h224w224k64u2v2p3q3f1", "a7x7"},
      {"fft", "fft"}};
  for (const Verdict &verdict : verdicts) {
    Algorithm algorithm = verdict.solver->algorithm;
    auto column = columns.find(verdict.solver->name);
    if (column != columns.end())
      answers[column->second] = concat(verdict.applies());
    if (!verdict.applies())
      continue;
    if (algorithm == Algorithm::GEMM || algorithm == Algorithm::FFT)
      answers[algorithm == Algorithm::GEMM ? "ws_gemm" : "ws_fft"] =
          concat(verdict.candidates[0].workspaceBytes);
    else if (column != columns.end())
      addCall(answers, column->second, verdict.candidates[0].plan().call.value_or(AssemblyCall()));
  }
  return answers;
}

TEST_F(Oracle, EveryCellOfTheRulesAgrees) {
  const std::vector<std::string> questions =
      split("line target cu xnack co max_alloc env dir x_type w_type y_type_asked layout bias mode "
            "pad_mode dims x_shape w_shape pads strides dilations out_pads groups",
            ' ');
  int64_t cells = 0, wrong = 0;
  for (const Row &row : read("rules.csv")) {
    Row answers = answersTo(row);
    for (const auto &[column, fact] : row) {
      if (fact == "-" || std::ranges::count(questions, column) > 0)
        continue;
      ++cells;
      if (answers[column] != fact && ++wrong <= 10)
        ADD_FAILURE() << column << " is " << answers[column] << ", not " << fact << ": "
                      << row.at("line");
    }
  }
  std::cout << cells << " cells\n";
  EXPECT_EQ(wrong, 0);
  EXPECT_GT(cells, 100'000);
}

/// A key omits the padding mode, so y is taken as the key has it.
Problem problemOfKey(const std::string &key) {
  std::vector<std::string> fields = split(key, '-');
  size_t dims = fields.size() == 17 ? 3 : 2, next = 0;
  auto take = [&](size_t count) {
    Extents values;
    while (values.size() < count)
      std::ranges::copy(numbers(fields.at(next++)), std::back_inserter(values));
    return values;
  };
  Extents x = take(dims + 1), w = take(dims), y = take(dims + 1), batch = take(1);
  Extents pads = take(dims), strides = take(dims), dilations = take(dims);
  std::vector<std::string> last = split(fields.back(), 'g');
  Problem problem{static_cast<Direction>(std::string_view("FBW").find(last[0][0]))};
  problem.conv = Descriptor{std::ssize(pads),
                            0,
                            0,
                            pads,
                            strides,
                            dilations,
                            Extents(dims),
                            last.size() > 1 ? std::stoll(last[1]) : 1}
                     .convolution();
  if (problem.direction != Direction::Forward)
    std::swap(x, y);
  w.insert(w.begin(), {y[0], x[0] / problem.conv.groups});
  x.insert(x.begin(), batch[0]);
  y.insert(y.begin(), batch[0]);
  auto type = static_cast<ElementType>(placeOf(fields.at(next + 2), {"FP32", "FP16", "BF16"}));
  problem.x = Tensor::packed(type, x, channelsFirst(dims + 2));
  problem.w = Tensor::packed(type, w, channelsFirst(dims + 2));
  problem.y = Tensor::packed(type, y, channelsFirst(dims + 2));
  return problem;
}

TEST_F(Oracle, EveryFindDbEntryAppliesWithItsWorkspace) {
  std::vector<Row> rows = read("finddb.csv");
  ASSERT_EQ(rows.size(), 8000U);
  for (const Row &row : rows) {
    Problem problem = problemOfKey(row.at("key"));
    Target target = Target::parse(row.at("target"));
    target.describeDevice(0, kSaturated);
    Verdict verdict = judge(solverNamed(row.at("solver")), {problem, target}, kMiopen);
    ASSERT_TRUE(verdict.applies()) << row.at("line") << ": " << verdict.reason;
    ASSERT_EQ(concat(verdict.candidates[0].workspaceBytes), row.at("workspace")) << row.at("line");
    ASSERT_EQ(findDbKey(problem), row.at("key"));
  }
}

TEST_F(Oracle, TheEstimatesPickWithinATenthOfTheBestRecordedTime) {
  std::vector<Row> rows = read("ranking.csv");
  double logs = 0;
  for (Row &row : rows) {
    Target target = Target::parse(row.at("target"));
    target.describeDevice(std::stoll(row.at("cu")), 0);
    Problem problem = problemOfLine(row.at("problem"));
    double best = HUGE_VAL, picked = HUGE_VAL, lowest = HUGE_VAL;
    for (const Verdict &verdict : explain({problem, target}, kMiopen)) {
      const std::string &recorded = row[std::string(nameOf(verdict.solver->algorithm))];
      if (recorded.empty())
        continue;
      best = std::min(best, std::stod(recorded));
      if (verdict.applies() && verdict.candidates[0].estimateUs < lowest) {
        lowest = verdict.candidates[0].estimateUs;
        picked = std::stod(recorded);
      }
    }
    logs += std::log(picked / best);
  }
  double mean = std::exp(logs / rows.size());
  std::cout << mean << " times the best, over " << rows.size() << " rows\n";
  EXPECT_LT(mean, 1.10);
}

} // namespace
} // namespace conv
