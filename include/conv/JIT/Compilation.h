// One module on its way through passes. The first error becomes an exception.
#pragma once

#include "conv/Dialect/Conv/ConvOps.h"
#include "conv/JIT/Compiler.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "mlir/Pass/PassManager.h"

namespace conv {

class Compilation {
public:
  explicit Compilation(const Source &source);

  /// Loads the dialects that the next compilation for `target` is going to need.
  static void prepare(const Target &target);

  mlir::ModuleOp module() { return *parsed; }
  /// Runs the passes that `add` puts into a manager.
  void run(llvm::function_ref<void(mlir::OpPassManager &)> add);
  /// Runs a pass whose result only the compiler sees, and spends no time on verifying it.
  void runUnverified(std::unique_ptr<mlir::Pass> pass);
  /// Keeps the one module, however deep, that has the function `entry` or, if that is empty, any.
  void enter(std::string_view entry);
  /// Raises, fuses and infers shapes.
  void raise();
  /// Drops every function but the entry, and returns its name.
  std::string keepOnly(std::string_view entry);

private:
  void note(mlir::Diagnostic &diagnostic);
  void throwUnless(mlir::LogicalResult outcome);

  bool isNamed;
  std::unique_ptr<mlir::MLIRContext> context;
  std::optional<Error> firstError;
  mlir::OwningOpRef<mlir::ModuleOp> parsed;
};

/// `entry` or, if that is empty, the only one of `names`. Messages call them by their `kind`.
std::string chooseEntry(const std::vector<std::string> &names, std::string_view entry,
                        std::string_view kind);

/// The function `entry` of a module that `--convert-kernel-to-target` has compiled for `target`.
Executable executableOf(mlir::ModuleOp module, std::string_view entry, const Target &target);

/// `--conv-select-algorithm`, with these options.
std::unique_ptr<mlir::Pass> createSelection(const CompileOptions &options);

/// The options that a module's `conv.target` records, if it has one, with `settings` for the rest.
CompileOptions optionsOf(TargetAttr target, const Settings &settings);

} // namespace conv
