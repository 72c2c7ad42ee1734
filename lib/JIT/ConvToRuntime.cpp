// Each convolution becomes a call of our runtime, on code or source that the module holds.
#include "CallLowering.h"
#include "conv/Dialect/Conv/Hosting.h"
#include "conv/Passes.h"
#include "conv/Problem/Checksum.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace conv {

#define GEN_PASS_DEF_CONVERTCONVTORUNTIMEPASS
#include "conv/Passes.h.inc"

static Value addressOfBytes(ImplicitLocOpBuilder &b, HostModule &host, const std::string &payload) {
  auto type = MemRefType::get(std::ssize(payload), b.getI8Type());
  Attribute bytes = DenseElementsAttr::getFromRawBuffer(
      RankedTensorType::get(type.getShape(), b.getI8Type()), {payload.data(), payload.size()});
  auto global = host.create<memref::GlobalOp>(b.getLoc(), "conv_code", StringAttr(), type, bytes,
                                              /*constant=*/true, IntegerAttr());
  return memref::ExtractAlignedPointerAsIndexOp::create(
      b, memref::GetGlobalOp::create(b, type, global.getName()));
}

static void callRuntime(ImplicitLocOpBuilder &b, HostModule &host, const CallPayload &payload,
                        ValueRange buffers) {
  auto number = [&](auto value) -> Value {
    return arith::ConstantIndexOp::create(b, static_cast<int64_t>(value));
  };
  SmallVector<Value> addresses, shapes;
  for (Value buffer : buffers) {
    addresses.push_back(addressOfElements(b, buffer));
    auto parts = memref::ExtractStridedMetadataOp::create(b, buffer);
    llvm::append_range(shapes, llvm::concat<Value>(parts.getSizes(), parts.getStrides()));
  }
  std::string code = payload.bytes();
  SmallVector<Value> arguments{addressOfBytes(b, host, code), number(code.size()),
                               number(checksumOf(code)),      addressOfWords(b, addresses),
                               number(addresses.size()),      addressOfWords(b, shapes),
                               number(shapes.size())};
  host.callChecked(b, payload.isCompiledAhead ? "convCallExecutableStrided" : "convCallSource",
                   arguments, "a convolution failed");
}

namespace {
struct ConvertConvToRuntime final : impl::ConvertConvToRuntimePassBase<ConvertConvToRuntime> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (unlessStandalone && standsAlone(module))
      return;
    OpPassManager outlining(ModuleOp::getOperationName());
    outlining.addPass(createOutlinePass());
    if (failed(runPipeline(outlining, module)) || failed(lowerCalls(module, callRuntime)))
      signalPassFailure();
  }
};
} // namespace

} // namespace conv
