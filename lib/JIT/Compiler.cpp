#include "conv/JIT/Compiler.h"

#include "conv/Dialect/Conv/Problems.h"
#include "conv/Dialect/Kernel/Steps.h"
#include "conv/JIT/Compilation.h"
#include "conv/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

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

static void addParameter(Executable &executable, func::FuncOp function, unsigned index) {
  using kernel::KernelDialect;
  auto type = cast<MemRefType>(function.getArgument(index).getType());
  SmallVector<int64_t> strides = type.getStridesAndOffset().first;
  executable.parameters.push_back(
      {elementTypeOf(type.getElementType()), type.getShape().vec(),
       Extents(strides.begin(), strides.end()),
       function.getArgAttrOfType<IntegerAttr>(index, KernelDialect::kAlign).getInt()});
  if (!function.getArgAttr(index, KernelDialect::kWriteOnly))
    ++executable.arguments;
  if (auto result = function.getArgAttrOfType<IntegerAttr>(index, KernelDialect::kResult)) {
    executable.results.resize(std::max<size_t>(executable.results.size(), result.getInt() + 1));
    executable.results[result.getInt()] = index;
  }
}

static void addLaunches(Executable &executable, func::FuncOp function, DictionaryAttr entries) {
  Operation *currentLoop = nullptr;
  function.walk([&](Operation *op) {
    if (!isa<kernel::LaunchOp, kernel::CallAsmOp>(op))
      return;
    Launch &launch =
        executable.launches.emplace_back(kernel::readLaunch(op, function.getNumArguments()));
    if (auto offset = entries.getAs<IntegerAttr>(launch.kernel))
      launch.entryOffset = offset.getInt();
    auto repeat = dyn_cast<kernel::RepeatOp>(op->getParentOp());
    if (std::exchange(currentLoop, op->getParentOp()) != op->getParentOp())
      executable.loops.push_back({0, repeat ? static_cast<int64_t>(repeat.getTurns()) : 1});
    ++executable.loops.back().launches;
  });
}

/// Keeps the entry, with a solver on each of its ops, and returns its name.
static std::string choose(Compilation &compilation, std::string_view entry,
                          const CompileOptions &options) {
  compilation.raise();
  std::string name = compilation.keepOnly(entry);
  compilation.run([&](OpPassManager &manager) { manager.addPass(createSelection(options)); });
  return name;
}

static ModuleOp lower(Compilation &compilation, const std::string &emit) {
  compilation.run([&](OpPassManager &manager) { buildLowering(manager, {emit}); });
  return compilation.module();
}

Executable compile(const Source &source, std::string_view entry, const CompileOptions &options) {
  Compilation compilation(source);
  std::string name = choose(compilation, entry, options);
  ModuleOp module = lower(compilation, "binary");

  auto function = module.lookupSymbol<func::FuncOp>(name);
  Executable executable{options.target.name, options.target.features};
  for (unsigned index = 0; index + 1 < function.getNumArguments(); ++index)
    addParameter(executable, function, index);
  executable.workspaceBytes = cast<MemRefType>(function.getArgumentTypes().back()).getNumElements();
  for (auto scratch : function.getOps<kernel::ScratchOp>())
    executable.scratchBytes = std::max(executable.scratchBytes, scratch.getType().getNumElements());
  auto entries = DictionaryAttr::get(module.getContext());
  for (auto binary : module.getOps<kernel::BinaryOp>()) {
    executable.binary = binary.getCode();
    entries = binary.getEntries();
  }
  addLaunches(executable, function, entries);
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
  for (auto binary : lower(compilation, "asm").getOps<kernel::BinaryOp>())
    text += binary.getCode();
  compilation.module().walk([&](kernel::CallAsmOp call) {
    text +=
        concat("; calls the prebuilt ", call.getSymbol().str(), " of ", call.getFile().str(), '\n');
  });
  return text;
}

} // namespace conv
