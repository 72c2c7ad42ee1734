#include "conv/Database/FindDb.h"

#include "conv/Problem/Descriptor.h"
#include "conv/Problem/DriverCalls.h"
#include "conv/Problem/Log.h"

#include <iomanip>

namespace conv {

constexpr std::string_view kHeader = "conv-opt find-db 1", kSuffix = ".v1.txt";
constexpr std::array<std::string_view, 4> kOutcomes{"right", "slower", "wrong", "hint"};

std::string formatRecord(std::string_view key, const Record &record) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << kHeader << '\n' << key << '\n' << std::fixed << std::setprecision(3);
  for (const Measurement &it : record)
    text << it.solver << ' ' << it.config << ' ' << kOutcomes.at(static_cast<size_t>(it.outcome))
         << ' ' << it.timeUs << ' ' << it.workspaceBytes << '\n';
  return text.str() + "end\n";
}

Record parseRecord(std::string_view key, const std::string &text) {
  std::istringstream words(text), expected(concat(kHeader, ' ', key));
  words.imbue(std::locale::classic());
  for (std::string word, wanted; expected >> wanted;)
    if (!(words >> word) || word != wanted)
      return {};
  Record record;
  for (Measurement it; words >> it.solver; record.push_back(it)) {
    if (it.solver == "end")
      return record;
    std::string outcome;
    words >> it.config >> outcome >> it.timeUs >> it.workspaceBytes;
    const auto *found = std::ranges::find(kOutcomes, outcome);
    if (!words || found == kOutcomes.end() || it.timeUs < 0 || it.workspaceBytes < 0)
      return {};
    it.outcome = static_cast<Outcome>(found - kOutcomes.begin());
  }
  return {};
}

/// All that bears on a config's time. Factors do not, and switches only filter what is loaded.
static std::string keyOf(const Context &context) {
  Problem problem = context.problem;
  problem.conv.lowpQuant = 1;
  const Target &target = context.target;
  std::vector<std::string> features = target.features;
  if (problem.inputType() != ElementType::I8)
    std::erase(features, "avx512vnni");
  if (problem.inputType() != ElementType::BF16)
    std::erase(features, "avx512bf16");
  std::string key =
      concat(target.name, " units=", target.computeUnits, " features=", join(features, ","),
             " math=", nameOf(context.math), " ", driverLineOf({problem}));
  if (!target.kernelPath.empty())
    key += " kernels=" + fileNameOf(target.kernelPath, "");
  for (const Tensor &operand : problem.epilogueOperands)
    key += concat(" operand=", nameOf(operand.type), ":", join(operand.strides, ","));
  return key + " ;";
}

static std::string hintKeyOf(std::string_view chip, std::string_view miopenKey) {
  return concat(chip, " miopen ", miopenKey, " ;");
}

Record FindDb::load(const std::string &key) const {
  std::optional<std::string> text = store.read(fileNameOf(key, kSuffix));
  Record record = text ? parseRecord(key, *text) : Record();
  logAt(LogLevel::Detail, "the find-db has ", record.size(), " measurements for ", key);
  return record;
}

void FindDb::save(const std::string &key, const Record &record) const {
  store.write(fileNameOf(key, kSuffix), formatRecord(key, record));
}

/// Our own key and, if MIOpen has one for the problem, that of its hints.
static std::vector<std::string> keysOf(const Context &context) {
  std::vector keys{keyOf(context)};
  if (context.problem.direction != Direction::BackwardBias && Descriptor::of(context.normal.conv))
    keys.push_back(hintKeyOf(context.target.chip(), findDbKey(context.problem)));
  return keys;
}

Record FindDb::load(const Context &context) const {
  for (const std::string &key : keysOf(context))
    if (Record record = load(key); !record.empty())
      return record;
  return {};
}

std::vector<std::string> FindDb::fileNamesOf(const Context &context) {
  std::vector<std::string> names = keysOf(context);
  for (std::string &name : names)
    name = fileNameOf(name, kSuffix);
  return names;
}

void FindDb::save(const Context &context, const Record &record) const {
  save(keyOf(context), record);
}

void FindDb::saveHints(std::string_view chip, std::string_view miopenKey,
                       const Record &hints) const {
  save(hintKeyOf(chip, miopenKey), hints);
}

} // namespace conv
