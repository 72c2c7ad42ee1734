// Replaces each convolution by a call of a private function on memrefs, which hands their addresses
// on. What is left holds upstream's dialects alone.
//
// No pass can tell that an address keeps a buffer alive. So addresses are taken only of that
// function's arguments, which its caller owns, and the function is never inlined.
#pragma once

#include "CallPayload.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace conv {

using FunctionBody = llvm::function_ref<void(mlir::ImplicitLocOpBuilder &, mlir::ValueRange)>;

/// The module that holds a call, and the private symbols that are added to it.
class HostModule {
public:
  explicit HostModule(mlir::Operation *module) : symbols(module) {}

  mlir::Operation *module() const { return symbols.getOp(); }

  /// The name gets a number if it is taken.
  template <class Op, class... Arguments> Op create(mlir::Location at, Arguments... arguments) {
    mlir::OpBuilder apart(at.getContext());
    Op symbol = Op::create(apart, at, arguments...);
    symbol.setPrivate();
    symbols.insert(symbol);
    return symbol;
  }

  /// A function on buffers that is never inlined, and whose body `build` writes.
  mlir::func::FuncOp createOnBuffers(mlir::Location at, llvm::StringRef name,
                                     mlir::TypeRange buffers, FunctionBody build);

  /// Calls a new `llvm.func`, whose body `build` writes. Buffer deallocation does not look into
  /// one, and would refuse an op of unknown effects, such as `gpu.launch_func`.
  void callOnAddresses(mlir::ImplicitLocOpBuilder &b, llvm::StringRef name,
                       mlir::ValueRange addresses, FunctionBody build);

  /// Calls the C function `name`, and asserts that it gives a status of 0. It is declared as an
  /// `llvm.func`, which `--llvm-request-c-wrappers` does not rename.
  void callChecked(mlir::ImplicitLocOpBuilder &b, llvm::StringRef name, mlir::ValueRange arguments,
                   llvm::StringRef failure);

private:
  mlir::SymbolTable symbols;
};

/// The address, as an index, of element zero of `buffer`.
mlir::Value addressOfElements(mlir::ImplicitLocOpBuilder &b, mlir::Value buffer);
/// The address of an array of `words` on the stack. They are of one type, and there is at least
/// one.
mlir::Value addressOfWords(mlir::ImplicitLocOpBuilder &b, llvm::ArrayRef<mlir::Value> words);

/// Writes the body of the function that runs the payload on `buffers`.
using CallBody = llvm::function_ref<void(mlir::ImplicitLocOpBuilder &b, HostModule &host,
                                         const CallPayload &payload, mlir::ValueRange buffers)>;

/// Lowers every `conv.call` under `module`.
mlir::LogicalResult lowerCalls(mlir::ModuleOp module, CallBody body);

} // namespace conv
