#include "CallPayload.h"

#include "conv/Dialect/Conv/ConstantFilters.h"
#include "conv/Dialect/Conv/Hosting.h"
#include "conv/Dialect/Conv/Problems.h"
#include "conv/JIT/Compilation.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace conv {

/// Fills `function` with the body of `call`. Only the buffers say how their elements lie.
static void copyCallBody(CallOp call, func::FuncOp function) {
  IRMapping mapping;
  call.getBodies().front().cloneInto(&function.getBody(), mapping);
  Operation *yield = function.front().getTerminator();
  for (Value tensor :
       llvm::concat<Value>(ValueRange(function.getArguments()), yield->getOperands()))
    tensor.setType(cast<RankedTensorType>(tensor.getType()).dropEncoding());
  function.setType(FunctionType::get(call.getContext(), function.front().getArgumentTypes(),
                                     yield->getOperandTypes()));
  OpBuilder b(yield);
  func::ReturnOp::create(b, call.getLoc(), yield->getOperands());
  yield->erase();
}

CallPayload::CallPayload(CallOp call)
    : isCompiledAhead(isKnownAhead(call)), target(targetAround(call)) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(call.getLoc());
  if (target)
    (*module)->setAttr(ConvDialect::kTarget, target);
  auto b = ImplicitLocOpBuilder::atBlockEnd(call.getLoc(), module->getBody());
  auto function = func::FuncOp::create(b, "layer", b.getFunctionType({}, {}));
  copyCallBody(call, function);
  for (auto [number, input] : llvm::enumerate(call.getInputs()))
    if (input == call.getDestination() && call.hasPureBufferSemantics()) {
      function.setArgAttr(number, ConvDialect::kHoldsResult, b.getI64IntegerAttr(0));
      isInPlace = true;
    }
  call.walk([&](ConvOp op) {
    if (isCompiledAhead && op->hasAttr(kConstantFilter))
      filterFingerprint = fingerprintOfFilter(op);
  });
  // With fresh flags, the tool's own options for printing would reach the text.
  llvm::raw_string_ostream stream(source);
  module->print(stream, OpPrintingFlags().enableDebugInfo(false).printGenericOpForm(false));
}

std::string CallPayload::bytes() const {
  if (!isCompiledAhead)
    return source;
  if (compiled->launches.empty())
    *compiled = compile({source}, "", optionsOf(target, {.cacheDirectory = ""}));
  compiled->filterFingerprint = compiled->kept.empty() ? 0 : filterFingerprint;
  return compiled->serialize();
}

} // namespace conv
