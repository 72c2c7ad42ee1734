#include "conv/JIT/Compilation.h"

#include "conv/CodeGen/Binary.h"
#include "conv/Dialect/Conv/Diagnostics.h"
#include "conv/Dialect/Conv/Hosting.h"
#include "conv/Dialect/Conv/Maps.h"
#include "conv/Dialect/Kernel/KernelOps.h"
#include "conv/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/FileSystem.h"

#include <atomic>

using namespace mlir;

namespace conv {

/// Owns a context that no module has used yet, or nothing.
static std::atomic<MLIRContext *> spareContext;

static std::unique_ptr<MLIRContext> takeContext() {
  if (MLIRContext *spare = spareContext.exchange(nullptr))
    return std::unique_ptr<MLIRContext>(spare);
  DialectRegistry registry;
  registerDialects(registry);
  return std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
}

void Compilation::prepare(const Target &target) {
  std::unique_ptr<MLIRContext> context = takeContext();
  context->loadDialect<ConvDialect, kernel::KernelDialect, func::FuncDialect>();
  DialectRegistry emitted;
  registerKernelDialects(emitted, target.isAmd());
  for (StringRef name : emitted.getDialectNames())
    context->getOrLoadDialect(name);
  context.reset(spareContext.exchange(context.release()));
}

Compilation::Compilation(const Source &source)
    : isNamed(!source.name.empty()), context(takeContext()) {
  context->getDiagEngine().registerHandler([this](Diagnostic &diagnostic) { note(diagnostic); });
  StringRef text = source.text;
  text.consume_front("\ufeff");
  parsed = parseSourceString<ModuleOp>(text, context.get(), source.name);
  throwUnless(success(static_cast<bool>(parsed)));
}

void Compilation::run(function_ref<void(OpPassManager &)> add) {
  PassManager manager(context.get(), ModuleOp::getOperationName(), PassManager::Nesting::Implicit);
  add(manager);
  throwUnless(manager.run(*parsed));
}

void Compilation::runUnverified(std::unique_ptr<Pass> pass) {
  PassManager manager(context.get(), ModuleOp::getOperationName());
  manager.enableVerifier(false);
  manager.addPass(std::move(pass));
  throwUnless(manager.run(*parsed));
}

void Compilation::enter(std::string_view entry) {
  auto functions = parsed->getOps<func::FuncOp>();
  if (entry.empty() ? functions.empty() : !parsed->lookupSymbol(entry)) {
    std::vector<std::string> names;
    SmallVector<ModuleOp> homes;
    parsed->walk([&](ModuleOp module) {
      for (auto function : module.getOps<func::FuncOp>())
        if (function.isPublic() && !function.isDeclaration()) {
          names.push_back(function.getName().str());
          if ((entry.empty() || entry == names.back()) && !llvm::is_contained(homes, module))
            homes.push_back(module);
        }
    });
    if (homes.size() > 1)
      refuse("several modules have a function named '", chooseEntry(names, entry, "function"), "'");
    if (!homes.empty() && homes.front() != *parsed) {
      ModuleOp home = homes.front();
      if (TargetAttr target = targetAround(home))
        home->setAttr(ConvDialect::kTarget, target);
      home->remove();
      parsed = home;
    }
  }
  // No function can call into these.
  for (Operation &op : llvm::make_early_inc_range(*parsed->getBody()))
    if (isa<ModuleOp>(op) || op.getName().getDialectNamespace() == "transform")
      op.erase();
}

void Compilation::raise() {
  // Loading the dialects that are raised from would slow down every plain call.
  if (!standsAlone(*parsed))
    run([](OpPassManager &manager) {
      buildRaising(manager);
      manager.addPass(createFuseNormsPass({.ifStandalone = true}));
    });
}

std::string chooseEntry(const std::vector<std::string> &names, std::string_view entry,
                        std::string_view kind) {
  if (names.empty())
    refuse("there is no ", kind);
  if (entry.empty() && names.size() > 1)
    refuse("there are several functions; name one of ", join(names, ", "), " as the entry");
  if (!entry.empty() && !llvm::is_contained(names, entry))
    refuse("no ", kind, " is named '", entry, "'; there are ", join(names, ", "));
  return std::string(entry.empty() ? names.front() : entry);
}

std::string Compilation::keepOnly(std::string_view entry) {
  // Calls on tensors are only a form of their ops.
  inlineCalls(*parsed);
  std::vector<std::string> names;
  for (auto function : parsed->getOps<func::FuncOp>())
    if (holdsTensorOps(function))
      names.push_back(function.getName().str());
  std::string name = chooseEntry(names, entry, "function with a conv op");
  for (Operation &op : llvm::make_early_inc_range(*parsed->getBody()))
    if (auto function = dyn_cast<func::FuncOp>(op); !function || function.getName() != name)
      op.erase();
  return name;
}

void Compilation::note(Diagnostic &diagnostic) {
  if (diagnostic.getSeverity() != DiagnosticSeverity::Error || firstError)
    return;
  auto at = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
  std::string place =
      at && isNamed ? concat(at.getFilename().str(), ":", at.getLine(), ":", at.getColumn(), ": ")
                    : "";
  firstError.emplace(statusOf(diagnostic), place, diagnostic.str());
}

void Compilation::throwUnless(LogicalResult outcome) {
  if (failed(outcome))
    throw firstError.value_or(Error(Status::InternalError, "compilation failed"));
}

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
                                    .kernelPath = options.target.kernelPath,
                                    .findDb = llvm::sys::fs::is_directory(findDb) ? findDb : ""});
}

CompileOptions optionsOf(TargetAttr target, const Settings &settings) {
  CompileOptions options{settings, target ? targetOf(target) : Target::parse("cpu")};
  options.math = target ? parseMath(target.getMath()) : Math();
  return options;
}

} // namespace conv
