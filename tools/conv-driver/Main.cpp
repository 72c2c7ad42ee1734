#include "CardReport.h"
#include "Driver.h"
#include "common/Tool.h"
#include "conv/Database/FindDb.h"
#include "conv/Problem/Progress.h"
#include "llvm/Support/FormatVariadic.h"

namespace conv {
namespace {

namespace cl = llvm::cl;

struct DriverOptions : CompileFlags {
  cl::list<std::string> op{
      cl::Positional, Help("conv|convfp16|convbfp16|convfp8|convbfp8|convint8 FLAGS..."), shown};
  Option<std::string> problems{
      "problems", Help("A list, a script or a log of problems, or - for standard input"), shown};
  Option<std::string> importFindDb{
      "import-find-db", Help("Take one of MIOpen's find-db files as hints for the target"), shown};
  Option<bool> explain{"explain", Help("Run nothing: list every solver with its verdict"), shown};
  Option<unsigned> configs{"configs", Help("List this many of each solver's configs"), shown};
  Option<unsigned> survey{"survey", Help("Run this many configs of every applicable solver"),
                          shown};
  Option<std::string> shapes{
      "shapes", Help("exact, or any for kernels that take the batch and the image as arguments"),
      cl::init("exact"), shown};
  Option<std::string> report{
      "report", Help("Check and time a spread of layers and solvers, into a file of timings"),
      shown};
  Option<double> seconds{"seconds", Help("About how long --report takes"), cl::init(300), shown};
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
                .fixesMath = given.math.getNumOccurrences() > 0};
  bool needsDevice =
      (driver.action == Action::Run && given.importFindDb.empty()) || given.target.empty();
  driver.device = needsDevice ? Device::open(given.target) : nullptr;
  driver.options =
      given.optionsFor(needsDevice ? driver.device->target() : Target::parse(given.target));
  driver.options.shapes = parseShapes(given.shapes);
  return driver;
}

/// A bad command is reported, and the rest go on.
bool handleCommand(Driver &driver, const Command &command, const std::string &place,
                   const DriverFlags &overrides) {
  try {
    Request request{command, command.flags(), place,
                    command.origin != Origin::List && !overrides.has("solution")};
    request.flags.overrideWith(overrides);
    return driver.handle(request);
  } catch (const Error &error) {
    driver.printer.printError(command.text, place, error.what());
    return false;
  }
}

bool handleFile(Driver &driver, const std::string &path, const DriverFlags &overrides) {
  using namespace std::string_view_literals;
  std::string text = readText(path);
  if (text.find("c\0o\0n\0v"sv) != std::string::npos)
    refuse(path, " is not UTF-8 text: it holds UTF-16 without a byte order mark");
  std::vector<Command> commands = findCommands(text);
  size_t total = std::ranges::count(commands, "", &Command::whySkipped), done = 0;
  if (total == 0 && text.find('\0') != std::string::npos)
    refuse(path, " is not UTF-8 text: it holds a zero byte");
  Progress progress(total, "problems done");
  bool allPass = true;
  for (const Command &command : commands) {
    std::string place = concat(path, ":", command.line, ": ");
    if (!command.whySkipped.empty()) {
      Printer::printWarning(place, concat(command.whySkipped, ": ", command.text));
      continue;
    }
    progress.show(done++);
    allPass &= handleCommand(driver, command, place, overrides);
  }
  if (total == 0)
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
  MiopenFindDb read = parseMiopenFindDb(readText(path));
  std::string folder = options.findDbFolder();
  if (folder.empty())
    refuse("there is no find-db on disk to import into");
  if (read.hintsByKey.empty() && read.uselessLines == 0 && !read.damage.empty())
    refuse("cannot import ", path, ", of which no line is a record: line ",
           read.damage.begin()->first, ": ", read.damage.begin()->second);
  for (const auto &[line, fault] : read.damage)
    Printer::printWarning(concat(path, ":", line, ": "), "the line is skipped: " + fault);
  Progress progress(read.hintsByKey.size() / 1000, "thousand records imported");
  for (size_t done = 0; const auto &[key, hints] : read.hintsByKey) {
    if (done++ % 1000 == 0)
      progress.show(done / 1000);
    FindDb(folder).saveHints(options.target.chip(), key, hints);
  }
  Progress::Aside aside;
  llvm::outs() << "Imported " << read.hintsByKey.size() << " records for " << options.target.chip()
               << " into " << folder << '\n';
  if (read.uselessLines > 0)
    llvm::outs() << "Left out " << read.uselessLines
                 << " whose key is stale, or that name none of our solvers\n";
  llvm::outs().flush();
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
  if (!given.report.empty()) {
    if (!words.empty() || driver.action != Action::Run || given.json || given.survey > 0 ||
        driver.fixesMath || driver.options.preferences != Preferences())
      refuse("--report takes only --target, --simulate, --kernel-path, --problems and --seconds");
    return reportOnCard(*driver.device, driver.options.target, given.problems, given.seconds,
                        given.report)
               ? 0
               : 1;
  }
  bool allPass =
      given.problems.empty()
          ? handleCommand(driver, {.text = conv::join(words, " "), .words = words}, "", {})
          : handleFile(driver, given.problems, DriverFlags::fromWords(words));
  driver.printer.printSummary(driver.times);
  writeEmitted(driver, given.output);
  return allPass ? 0 : 1;
}

} // namespace
} // namespace conv

extern "C" int convDriverMain(int argc, char **argv) {
  return conv::runTool("conv-driver",
                       [&] { return conv::drive({argv, static_cast<size_t>(argc)}); });
}
