#include "conv/JIT/Compiler.h"

#include "conv/CodeGen/Binary.h"
#include "conv/Dialect/Conv/Problems.h"
#include "conv/Dialect/Kernel/KernelOps.h"
#include "conv/JIT/Compilation.h"
#include "conv/Passes.h"
#include "conv/Problem/DriverCalls.h"
#include "conv/Problem/HostLimits.h"
#include "conv/Problem/Parallel.h"

using namespace mlir;

namespace conv {

std::string Settings::findDbFolder() const {
  return Environment::get().usesFindDb && !cacheDirectory.empty() ? cacheDirectory + "/find-db"
                                                                  : "";
}

CompileOptions CompileOptions::of(const Settings &settings, Target target) {
  target.switches = Switches::ofEnvironment();
  target.setKernelPath(settings.kernelPath);
  return {settings, std::move(target)};
}

/// Keeps the entry, with a solver on each of its ops, and returns its name.
static std::string choose(Compilation &compilation, std::string_view entry,
                          const CompileOptions &options) {
  compilation.enter(entry);
  compilation.raise();
  std::string name = compilation.keepOnly(entry);
  compilation.run([&](OpPassManager &manager) { manager.addPass(createSelection(options)); });
  return name;
}

static ModuleOp lower(Compilation &compilation, const std::string &emit, const Target &target) {
  compilation.run([](OpPassManager &manager) { manager.addPass(createConvertConvToKernelPass()); });
  // LLVM verifies the kernels once they are translated.
  compilation.runUnverified(createEmission(emit, target));
  return compilation.module();
}

/// A driver line has no epilogue, and so no i8 result.
static std::string loggedLineOf(ConvOp op) {
  Problem problem = problemOf(op);
  if (ElementType &result = problem[resultOf(problem.direction)].type; isInteger(result))
    result = widened(result);
  return driverLineOf({problem});
}

static Executable compile(Compilation &compilation, std::string_view entry,
                          const CompileOptions &options) {
  std::string name = choose(compilation, entry, options);
  std::vector<std::string> lines;
  compilation.module().walk([&](ConvOp op) { lines.push_back(loggedLineOf(op)); });
  Executable executable =
      executableOf(lower(compilation, "binary", options.target), name, options.target);
  executable.command = join(lines, "\n");
  return executable;
}

Executable compile(const Source &source, std::string_view entry, const CompileOptions &options) {
  Compilation compilation(source);
  return compile(compilation, entry, options);
}

static void sideBySide(function_ref<void()> first, function_ref<void()> second) {
  inParallel(2, [&](size_t number) { runWithRoomToCompile(number == 0 ? first : second); });
}

// A caller waits for this, so whatever can leaves the path from the source to machine code.
Executable compileFor(Device &device, const Source &source, const CompileOptions &options) {
  device.expectCode();
  std::optional<Compilation> compilation;
  Executable executable;
  sideBySide([&] { executable = compile(compilation.emplace(source), "", options); },
             [&] { wakeBackend(options.target); });
  sideBySide([&] { device.assemble(executable); }, [&] { compilation.reset(); });
  return executable;
}

Source withChoices(const Source &source, std::string_view entry, const CompileOptions &options) {
  Compilation compilation(source);
  choose(compilation, entry, options);
  Source chosen{"", source.name};
  llvm::raw_string_ostream stream(chosen.text);
  compilation.module().print(stream, OpPrintingFlags().enableDebugInfo());
  return chosen;
}

std::string compileToAssembly(const Source &source, const CompileOptions &options) {
  Compilation compilation(source);
  choose(compilation, "", options);
  std::string text;
  for (auto binary : lower(compilation, "asm", options.target).getOps<kernel::BinaryOp>())
    text += binary.getCode();
  compilation.module().walk([&](kernel::CallAsmOp call) {
    text +=
        concat("; calls the prebuilt ", call.getSymbol().str(), " of ", call.getFile().str(), '\n');
  });
  return text;
}

} // namespace conv
