#include "Driver.h"
#include "common/Tool.h"
#include "conv/Database/FindDb.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <regex>

namespace conv {
namespace {

namespace cl = llvm::cl;

struct DriverOptions : CompileFlags {
  cl::list<std::string> op{cl::Positional, Help("conv|convfp16|convbfp16|convint8 FLAGS..."),
                           shown};
  Option<std::string> problems{
      "problems", Help("A file with a problem a line, or - for standard input"), shown};
  Option<std::string> importFindDb{
      "import-find-db", Help("Take one of MIOpen's find-db files as hints for the target"), shown};
  Option<bool> explain{"explain", Help("Run nothing: list every solver with its verdict"), shown};
  Option<unsigned> configs{"configs", Help("List this many of each solver's configs"), shown};
  Option<unsigned> survey{"survey", Help("Run this many configs of every applicable solver"),
                          shown};
  Option<bool> json{"json", Help("Print one JSON object a line"), shown};
  Option<Action> emit{
      "emit", Help("Write this, and run nothing"), cl::init(Action::Run), shown,
      cl::values(
          clEnumValN(Action::EmitMlir, "mlir", "The conv-dialect function"),
          clEnumValN(Action::EmitAssembly, "asm", "PTX, or the target's assembly"),
          clEnumValN(Action::EmitExecutable, "executable", "A file for convLoadExecutable"))};
  Option<std::string> output{"output", Help("Where --emit writes"), cl::init("-"), shown};
};

std::string describeFlags() {
  std::string text = "\nFlags, as MIOpenDriver's:\n\n";
  for (const DriverFlag &flag : driverFlags())
    text += llvm::formatv("  {0,2} --{1,-19} {2}{3}\n", flag.letter ? concat('-', flag.letter) : "",
                          flag.name, flag.help,
                          flag.fallback.empty() ? "" : concat(" (", flag.fallback, ")"));
  return text;
}

Driver makeDriver(const DriverOptions &given) {
  if (given.explain && given.emit != Action::Run)
    refuse("--explain and --emit exclude each other");
  Driver driver{.action = given.explain ? Action::Explain : given.emit.getValue(),
                .printer = {given.json, given.explain || given.configs > 0, given.configs},
                .survey = given.survey,
                .simulates = given.simulate};
  bool needsDevice =
      (driver.action == Action::Run && given.importFindDb.empty()) || given.target.empty();
  driver.device = needsDevice ? Device::open(given.target) : nullptr;
  driver.options =
      given.optionsFor(needsDevice ? driver.device->target() : Target::parse(given.target));
  return driver;
}

/// A bad line is reported, and the rest go on.
bool handleLine(Driver &driver, const std::string &line, const std::string &place,
                llvm::function_ref<std::optional<DriverFlags>()> read) {
  try {
    std::optional<DriverFlags> flags = read();
    return !flags || driver.handle(line, *flags);
  } catch (const Error &error) {
    driver.printer.printError(line, place, error.what());
    return false;
  }
}

bool handleFile(Driver &driver, const std::string &path, const DriverFlags &overrides) {
  std::string text = readText(path);
  if (text.find('\0') != std::string::npos)
    refuse(path, " is not UTF-8 text: it holds a zero byte");
  // A log that is copied from a terminal keeps its colours.
  text = std::regex_replace(text, std::regex("\x1b\\[[0-9;]*[mK]"), "");
  text = std::regex_replace(text, std::regex("\r\n?"), "\n");
  bool allPass = true, hasProblem = false;
  size_t number = 0;
  for (llvm::StringRef line : llvm::split(text, '\n'))
    allPass &= handleLine(driver, line.trim().str(), concat(path, ":", ++number, ": "), [&] {
      std::optional<DriverFlags> flags = DriverFlags::fromLine(line);
      hasProblem |= flags.has_value();
      if (flags)
        flags->overrideWith(overrides);
      return flags;
    });
  if (allPass && !hasProblem)
    refuse(path, " holds no convolution");
  return allPass;
}

void writeEmitted(const Driver &driver, const std::string &path) {
  if (driver.action == Action::EmitExecutable && driver.emitted.size() > 1)
    refuse("a file holds one executable, but there are ", driver.emitted.size(),
           "; choose one direction with -F");
  if (!driver.emitted.empty())
    writeFile(path, conv::join(driver.emitted,
                               driver.action == Action::EmitMlir ? "\n// -----\n\n" : "\n"));
}

void importHints(const std::string &path, const CompileOptions &options) {
  std::string text = readText(path), folder = options.findDbFolder();
  if (folder.empty())
    refuse("there is no find-db on disk to import into");
  std::map<std::string, Record> records;
  try {
    records = parseMiopenFindDb(text);
  } catch (const Error &error) {
    refuse("cannot import ", path, ": ", error.what());
  }
  for (const auto &[key, hints] : records)
    FindDb(folder).saveHints(options.target.chip(), key, hints);
  llvm::outs() << "Imported " << records.size() << " records for " << options.target.chip()
               << " into " << folder << '\n';
}

int drive(llvm::ArrayRef<const char *> arguments) {
  // MIOpenDriver's flags are not LLVM's kind of option, so they are set aside first.
  std::vector<const char *> options;
  std::vector<std::string> flagWords;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!findDriverFlag(arguments[i])) {
      options.push_back(arguments[i]);
      continue;
    }
    flagWords.emplace_back(arguments[i]);
    if (i + 1 < arguments.size())
      flagWords.emplace_back(arguments[++i]);
  }
  DriverOptions given;
  std::string flagHelp = describeFlags();
  cl::extrahelp help(flagHelp);
  given.parse(options,
              "Runs, checks and times convolutions that are given as MIOpenDriver's are\n");

  std::vector<std::string> words(given.op.begin(), given.op.end());
  llvm::append_range(words, flagWords);
  Driver driver = makeDriver(given);
  if (!given.importFindDb.empty()) {
    if (!words.empty() || !given.problems.empty())
      refuse("--import-find-db takes no problems");
    importHints(given.importFindDb, driver.options);
    return 0;
  }
  bool allPass = given.problems.empty()
                     ? handleLine(driver, conv::join(words, " "), "",
                                  [&] { return DriverFlags::fromWords(words); })
                     : handleFile(driver, given.problems, DriverFlags::fromWords(words));
  writeEmitted(driver, given.output);
  return allPass ? 0 : 1;
}

} // namespace
} // namespace conv

extern "C" int convDriverMain(int argc, char **argv) {
  return conv::runTool("conv-driver",
                       [&] { return conv::drive({argv, static_cast<size_t>(argc)}); });
}
