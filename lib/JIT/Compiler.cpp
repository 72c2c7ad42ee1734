#include "conv/JIT/Compiler.h"

#include "conv/Dialect/Conv/Diagnostics.h"
#include "conv/Dialect/Conv/Problems.h"
#include "conv/Dialect/Kernel/Steps.h"
#include "conv/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;

namespace conv {
namespace {

std::unique_ptr<Pass> createSelection(const CompileOptions &options) {
  const Preferences &preferences = options.preferences;
  std::string findDb = options.findDbFolder();
  return createSelectAlgorithmPass({.target = options.target.name,
                                    .computeUnits = options.target.computeUnits,
                                    .maxAlloc = options.target.maxAllocation,
                                    .math = std::string(nameOf(options.math)),
                                    .policy = std::string(nameOf(preferences.policy)),
                                    .solver = preferences.solver,
                                    .algorithm = preferences.algorithm,
                                    .config = preferences.config,
                                    .workspaceLimit = preferences.workspaceLimit.value_or(-1),
                                    .switches = options.target.switches.text(),
                                    .findDb = llvm::sys::fs::is_directory(findDb) ? findDb : ""});
}

/// One module on its way through the pipeline. The first error becomes an exception.
class Compilation {
public:
  explicit Compilation(const Source &source) : isNamed(!source.name.empty()) {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) { note(diagnostic); });
    module = parseSourceString<ModuleOp>(source.text, &context, source.name);
    throwUnless(success(static_cast<bool>(module)));
  }

  /// Drops every function but the entry, and returns its name.
  std::string keepOnly(std::string_view entry) {
    std::vector<std::string> names;
    for (auto function : module->getOps<func::FuncOp>())
      if (function.walk([](ConvOp) { return WalkResult::interrupt(); }).wasInterrupted())
        names.push_back(function.getName().str());
    if (names.empty())
      refuse("there is no function with a conv op");
    if (entry.empty() && names.size() > 1)
      refuse("there are several functions; name one of ", join(names, ", "), " as the entry");
    if (!entry.empty() && !llvm::is_contained(names, entry))
      refuse("no function with a conv op is named '", entry, "'; there are ", join(names, ", "));
    std::string name(entry.empty() ? names.front() : entry);
    for (Operation &op : llvm::make_early_inc_range(*module->getBody()))
      if (auto function = dyn_cast<func::FuncOp>(op); !function || function.getName() != name)
        op.erase();
    return name;
  }

  ModuleOp run(const CompileOptions &options, const std::string &emit) {
    PassManager manager(&context);
    buildPipeline(manager, createSelection(options), {emit});
    throwUnless(manager.run(*module));
    return *module;
  }

  ModuleOp select(const CompileOptions &options) {
    PassManager manager(&context);
    manager.addPass(createInferShapesPass());
    manager.addPass(createSelection(options));
    throwUnless(manager.run(*module));
    return *module;
  }

private:
  void note(Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() != DiagnosticSeverity::Error || firstError)
      return;
    auto at = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
    std::string place =
        at && isNamed ? concat(at.getFilename().str(), ":", at.getLine(), ":", at.getColumn(), ": ")
                      : "";
    firstError.emplace(statusOf(diagnostic), place, diagnostic.str());
  }

  void throwUnless(LogicalResult outcome) {
    if (failed(outcome))
      throw firstError.value_or(Error(Status::InternalError, "compilation failed"));
  }

  bool isNamed;
  MLIRContext context{MLIRContext::Threading::DISABLED};
  std::optional<Error> firstError;
  OwningOpRef<ModuleOp> module;
};

} // namespace

std::string Settings::findDbFolder() const {
  return Environment::get().usesFindDb && !cacheDirectory.empty() ? cacheDirectory + "/find-db"
                                                                  : "";
}

CompileOptions CompileOptions::of(const Settings &settings, Target target) {
  target.switches = Switches::ofEnvironment();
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

static void addLaunches(Executable &executable, func::FuncOp function, kernel::BinaryOp binary) {
  Operation *currentLoop = nullptr;
  function.walk([&](kernel::LaunchOp op) {
    Launch &launch =
        executable.launches.emplace_back(kernel::readLaunch(op, function.getNumArguments()));
    if (auto offset = binary.getEntries().getAs<IntegerAttr>(launch.kernel))
      launch.entryOffset = offset.getInt();
    auto repeat = dyn_cast<kernel::RepeatOp>(op->getParentOp());
    if (std::exchange(currentLoop, op->getParentOp()) != op->getParentOp())
      executable.loops.push_back({0, repeat ? static_cast<int64_t>(repeat.getTurns()) : 1});
    ++executable.loops.back().launches;
  });
}

Executable compile(const Source &source, std::string_view entry, const CompileOptions &options) {
  Compilation compilation(source);
  std::string name = compilation.keepOnly(entry);
  ModuleOp module = compilation.run(options, "binary");

  auto function = module.lookupSymbol<func::FuncOp>(name);
  Executable executable{options.target.name, options.target.features};
  for (unsigned index = 0; index + 1 < function.getNumArguments(); ++index)
    addParameter(executable, function, index);
  executable.workspaceBytes = cast<MemRefType>(function.getArgumentTypes().back()).getNumElements();
  for (auto scratch : function.getOps<kernel::ScratchOp>())
    executable.scratchBytes = std::max(executable.scratchBytes, scratch.getType().getNumElements());
  for (auto binary : module.getOps<kernel::BinaryOp>()) {
    executable.binary = binary.getCode();
    addLaunches(executable, function, binary);
  }
  return executable;
}

Source withChoices(const Source &source, std::string_view entry, const CompileOptions &options) {
  Compilation compilation(source);
  compilation.keepOnly(entry);
  Source chosen{"", source.name};
  llvm::raw_string_ostream stream(chosen.text);
  compilation.select(options).print(stream, OpPrintingFlags().enableDebugInfo());
  return chosen;
}

std::string compileToAssembly(const Source &source, const CompileOptions &options) {
  Compilation compilation(source);
  std::string text;
  for (auto binary : compilation.run(options, "asm").getOps<kernel::BinaryOp>())
    text += binary.getCode();
  return text;
}

} // namespace conv
