// Replaces each convolution by a call of a private function on memrefs, which hands their
// addresses to the runtime. What is left holds upstream's dialects alone.
//
// No pass can tell that an address keeps a buffer alive. So addresses are taken only of that
// function's arguments, which its caller owns, and the function is never inlined.
#include "CallPayload.h"
#include "conv/Dialect/Conv/Diagnostics.h"
#include "conv/Dialect/Conv/Hosting.h"
#include "conv/Passes.h"
#include "conv/Problem/Checksum.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace conv {

#define GEN_PASS_DEF_CONVERTCONVTORUNTIMEPASS
#include "conv/Passes.h.inc"

/// Any buffer of the tensor can be cast to this type, so bufferization copies nothing to get it.
static MemRefType anyBufferOf(Type tensor) {
  auto type = cast<ShapedType>(tensor);
  SmallVector<int64_t> strides(type.getRank(), ShapedType::kDynamic);
  return MemRefType::get(type.getShape(), type.getElementType(),
                         StridedLayoutAttr::get(type.getContext(), ShapedType::kDynamic, strides));
}

/// The address of an array of `words` on the stack.
static Value arrayOf(ImplicitLocOpBuilder &b, ArrayRef<Value> words) {
  Value array = memref::AllocaOp::create(b, MemRefType::get(std::ssize(words), b.getIndexType()));
  for (auto [place, word] : llvm::enumerate(words))
    memref::StoreOp::create(b, word, array, Value(arith::ConstantIndexOp::create(b, place)));
  return memref::ExtractAlignedPointerAsIndexOp::create(b, array);
}

static void checkOperands(CallOp call) {
  for (Type type : call->getOperandTypes()) {
    auto buffer = dyn_cast<MemRefType>(type);
    if (buffer ? !buffer.isStrided() || buffer.getMemorySpace()
               : cast<RankedTensorType>(type).getEncoding() != nullptr)
      refuse("a runtime call takes tensors without an encoding, or strided buffers of the host");
  }
}

namespace {

/// Lowers the calls of one module, but for those of the modules in it.
class CallLowering {
public:
  explicit CallLowering(Operation *module) : symbols(module) {}

  void replace(CallOp call) {
    checkOperands(call);
    CallPayload payload(call);
    ImplicitLocOpBuilder b(call.getLoc(), call);
    SmallVector<Value> arguments(call.getInputs());
    bool isOnTensors = call.hasPureTensorSemantics();
    // The function allocates a tensor's result, and so takes its dynamic extents.
    if (isOnTensors)
      llvm::append_range(arguments,
                         tensor::createDynamicDimValues(b, b.getLoc(), call.getDestination()));
    else if (!payload.isInPlace)
      arguments.push_back(call.getDestination());
    FunctionType type = b.getFunctionType(ValueRange(arguments).getTypes(), call.getResultTypes());
    func::FuncOp &function = functions[{b.getStringAttr(payload.source), type}];
    if (!function)
      function = isOnTensors ? createOnTensors(call, type, payload)
                             : createOnBuffers(call.getLoc(), "conv_layer", type, payload);
    call->replaceAllUsesWith(func::CallOp::create(b, function, arguments));
    eraseCall(call);
  }

private:
  template <class Op, class... Arguments> Op createSymbol(Location at, Arguments... arguments) {
    OpBuilder apart(at.getContext());
    Op symbol = Op::create(apart, at, arguments...);
    symbol.setPrivate();
    symbols.insert(symbol);
    return symbol;
  }

  Value addressOf(ImplicitLocOpBuilder &b, const std::string &payload) {
    auto type = MemRefType::get(std::ssize(payload), b.getI8Type());
    Attribute bytes = DenseElementsAttr::getFromRawBuffer(
        RankedTensorType::get(type.getShape(), b.getI8Type()), {payload.data(), payload.size()});
    auto global = createSymbol<memref::GlobalOp>(b.getLoc(), "conv_code", StringAttr(), type, bytes,
                                                 /*constant=*/true, IntegerAttr());
    return memref::ExtractAlignedPointerAsIndexOp::create(
        b, memref::GetGlobalOp::create(b, type, global.getName()));
  }

  void callRuntime(ImplicitLocOpBuilder &b, const CallPayload &payload, ValueRange buffers) {
    auto number = [&](auto value) -> Value {
      return arith::ConstantIndexOp::create(b, static_cast<int64_t>(value));
    };
    SmallVector<Value> addresses, shapes;
    for (Value buffer : buffers) {
      Value start = memref::ExtractAlignedPointerAsIndexOp::create(b, buffer);
      auto parts = memref::ExtractStridedMetadataOp::create(b, buffer);
      Value bytes = number(getElementTypeOrSelf(buffer).getIntOrFloatBitWidth() / 8);
      Value skipped = arith::MulIOp::create(b, parts.getOffset(), bytes);
      addresses.push_back(arith::AddIOp::create(b, start, skipped));
      llvm::append_range(shapes, llvm::concat<Value>(parts.getSizes(), parts.getStrides()));
    }
    std::string code = payload.bytes();
    SmallVector<Value> arguments{addressOf(b, code),       number(code.size()),
                                 number(checksumOf(code)), arrayOf(b, addresses),
                                 number(addresses.size()), arrayOf(b, shapes),
                                 number(shapes.size())};

    StringRef name = payload.isCompiledAhead ? "convCallExecutableStrided" : "convCallSource";
    auto entry = symbols.lookup<func::FuncOp>(name);
    if (!entry)
      entry = createSymbol<func::FuncOp>(
          b.getLoc(), name, b.getFunctionType(ValueRange(arguments).getTypes(), b.getI32Type()));
    Value status = func::CallOp::create(b, entry, arguments).getResult(0);
    Value zero = arith::ConstantIntOp::create(b, 0, 32);
    cf::AssertOp::create(b, arith::CmpIOp::create(b, arith::CmpIPredicate::eq, status, zero),
                         "a convolution failed");
  }

  func::FuncOp createOnBuffers(Location at, StringRef name, FunctionType type,
                               const CallPayload &payload) {
    auto function = createSymbol<func::FuncOp>(at, name, type);
    function.setNoInline(true);
    auto b = ImplicitLocOpBuilder::atBlockEnd(at, function.addEntryBlock());
    callRuntime(b, payload, function.getArguments());
    func::ReturnOp::create(b);
    return function;
  }

  /// This is not inlined either: bufferization sees each call read its operands, but would not see
  /// what reads a `to_buffer` that two calls had come to share.
  func::FuncOp createOnTensors(CallOp call, FunctionType type, const CallPayload &payload) {
    auto function = createSymbol<func::FuncOp>(call.getLoc(), "conv_layer", type);
    function.setNoInline(true);
    auto b = ImplicitLocOpBuilder::atBlockEnd(call.getLoc(), function.addEntryBlock());
    SmallVector<Value> buffers;
    for (Value input : function.getArguments().take_front(call.getInputs().size()))
      buffers.push_back(bufferization::ToBufferOp::create(b, anyBufferOf(input.getType()), input,
                                                          b.getUnitAttr()));
    auto result = cast<RankedTensorType>(type.getResult(0));
    buffers.push_back(memref::AllocOp::create(
        b, MemRefType::get(result.getShape(), result.getElementType()),
        function.getArguments().drop_front(buffers.size()), b.getI64IntegerAttr(64)));
    FunctionType onBuffers = b.getFunctionType(ValueRange(buffers).getTypes(), {});
    func::CallOp::create(b, createOnBuffers(b.getLoc(), "conv_run", onBuffers, payload), buffers);
    func::ReturnOp::create(
        b, Value(bufferization::ToTensorOp::create(b, result, buffers.back(), /*restrict=*/true,
                                                   /*writable=*/true)));
    return function;
  }

  SymbolTable symbols;
  DenseMap<std::pair<Attribute, Type>, func::FuncOp> functions;
};

struct ConvertConvToRuntime final : impl::ConvertConvToRuntimePassBase<ConvertConvToRuntime> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (unlessStandalone && standsAlone(module))
      return;
    OpPassManager outlining(ModuleOp::getOperationName());
    outlining.addPass(createOutlinePass());
    if (failed(runPipeline(outlining, module)))
      return signalPassFailure();
    SmallVector<CallOp> calls;
    module.walk([&](CallOp call) { calls.push_back(call); });
    DenseMap<Operation *, CallLowering> lowerings;
    for (CallOp call : calls) {
      Operation *table = SymbolTable::getNearestSymbolTable(call);
      CallLowering &lowering = lowerings.try_emplace(table, table).first->second;
      if (failed(reportErrors(call.getLoc(), [&] { lowering.replace(call); })))
        return signalPassFailure();
    }
    module.walk([](ModuleOp each) { each->removeAttr(ConvDialect::kTarget); });
  }
};

} // namespace
} // namespace conv
