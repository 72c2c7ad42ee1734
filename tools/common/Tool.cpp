#include "common/Tool.h"

#include "common/Simulator.h"
#include "conv/Database/Store.h"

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

void writeFile(const std::string &path, std::string_view bytes) {
  if (path == "-")
    llvm::outs() << bytes;
  else
    replaceFile(path, bytes);
}

int runTool(std::string_view tool, llvm::function_ref<int()> main) {
  try {
    return main();
  } catch (const std::exception &error) {
    llvm::outs().flush();
    llvm::errs() << tool << ": error: " << error.what() << '\n';
    return 1;
  }
}

} // namespace conv
