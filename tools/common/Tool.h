// What conv-driver and conv-run share: options, files, and how they end.
#pragma once

#include "conv/CodeGen/Refusals.h"
#include "conv/JIT/Compiler.h"
#include "llvm/Support/CommandLine.h"

namespace conv {

/// The command-line options that say what to compile for, and how to choose.
struct CompileFlags {
  template <class T> using Option = llvm::cl::opt<T>;
  using Help = llvm::cl::desc;

  llvm::cl::OptionCategory category{"Options"};
  llvm::cl::cat shown{category};
  Option<std::string> target{
      "target", Help("cpu, sm_80, sm_90a, ...; by default the GPU present, else cpu"), shown};
  Option<int64_t> computeUnits{"compute-units", Help("Multiprocessors or threads to plan for"),
                               shown};
  Option<int64_t> maxAlloc{"max-alloc", Help("The largest buffer, in bytes"), shown};
  Option<std::string> math{
      "math",
      Help("strict; relaxed admits TF32; local keeps each output to its window; or local,relaxed"),
      llvm::cl::init("strict"), shown};
  Option<std::string> policy{"policy", Help("auto for all solvers, or miopen for MIOpen's alone"),
                             llvm::cl::init("auto"), shown};
  Option<std::string> solver{"solver", Help("Use this solver"), shown};
  Option<std::string> algorithm{"algorithm", Help("Use a solver of this algorithm"), shown};
  Option<std::string> config{"config", Help("Use this point of the solver's tuning space"), shown};
  Option<int64_t> workspaceLimit{"workspace-limit", Help("The most workspace, in bytes"), shown};
  Option<std::string> cacheDir{"cache-dir", Help("Where the find-db and the kernel cache are"),
                               llvm::cl::init(Environment::get().cacheDirectory), shown};
  Option<std::string> kernelPath{
      "kernel-path", Help("A folder of assembly kernels to use instead of ours"), shown};
  Option<bool> simulate{"simulate", Help("Run an AMD target on the simulator"), shown};

  /// Parses the command line, showing only the options of `category` under --help.
  void parse(llvm::ArrayRef<const char *> arguments, llvm::StringRef overview);
  CompileOptions optionsFor(Target base) const;
};

/// Replaces the file whole, or leaves it as it was.
void writeFile(const std::string &path, std::string_view bytes);

/// Runs `main`, and reports an exception as an error of `tool`. `--version` then gives our release.
int runTool(std::string_view tool, llvm::function_ref<int()> main);

} // namespace conv
