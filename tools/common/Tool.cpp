#include "common/Tool.h"

#include "common/Simulator.h"
#include "conv-c/Runtime.h"
#include "conv/Database/Store.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"

#include <csignal>

namespace conv {

void CompileFlags::parse(llvm::ArrayRef<const char *> arguments, llvm::StringRef overview) {
  llvm::cl::HideUnrelatedOptions(category);
  llvm::cl::ParseCommandLineOptions(static_cast<int>(arguments.size()), arguments.data(), overview);
  if (simulate)
    startSimulator(target, !kernelPath.empty());
}

CompileOptions CompileFlags::optionsFor(Target base) const {
  base.describeDevice(computeUnits, maxAlloc);
  Preferences preferences{parsePolicy(policy), solver, algorithm, config, std::nullopt};
  if (workspaceLimit < 0)
    refuse("workspace-limit is ", workspaceLimit.getValue(), ", but must not be negative");
  if (workspaceLimit.getNumOccurrences() > 0)
    preferences.workspaceLimit = workspaceLimit;
  preferences.check();
  return CompileOptions::of({parseMath(math), preferences, cacheDir, kernelPath}, base);
}

static void writeToDescriptor(const std::string &path, int descriptor, std::string_view bytes) {
  llvm::outs().flush();
  llvm::raw_fd_ostream stream(descriptor, /*shouldClose=*/false, /*unbuffered=*/true);
  stream << bytes;
  std::error_code failure = stream.error();
  stream.clear_error();
  if (failure)
    refuse("cannot write '", path, "': ", failure.message());
}

void writeFile(const std::string &path, std::string_view bytes) {
  namespace fs = std::filesystem;
  constexpr int kMostLinks = 40;
  std::error_code ignored;
  fs::path target = path == "-" ? "/proc/self/fd/1" : path;
  for (int links = 0; links < kMostLinks; ++links) {
    // /dev/stdout and its like. Opened anew, they would lose what the shell has put in the file.
    if (int descriptor = 0;
        (path == "-" || fs::equivalent(target.parent_path(), "/proc/self/fd", ignored)) &&
        llvm::to_integer(target.filename().string(), descriptor))
      return writeToDescriptor(path, descriptor, bytes);
    if (!fs::is_symlink(target, ignored))
      break;
    target = target.parent_path() / fs::read_symlink(target);
  }
  bool hasOtherNames = fs::is_regular_file(target, ignored) && fs::hard_link_count(target) > 1;
  if (hasOtherNames || fs::is_other(target, ignored) || fs::is_symlink(target, ignored))
    writeInPlace(target, bytes);
  else
    replaceFile(target, bytes);
}

int runTool(std::string_view tool, llvm::function_ref<int()> main) {
  // A write past the limit on file sizes then fails with a message.
  std::signal(SIGXFSZ, SIG_IGN);
  llvm::cl::SetVersionPrinter([tool](llvm::raw_ostream &stream) {
    stream << tool << ' ' << convVersion() << " (LLVM " LLVM_VERSION_STRING ")\n";
  });
  try {
    return main();
  } catch (const std::exception &error) {
    llvm::outs().flush();
    llvm::errs() << tool << ": error: " << error.what() << '\n';
    return 1;
  }
}

} // namespace conv
