#include "CallLowering.h"

#include "conv/Dialect/Conv/Diagnostics.h"
#include "conv/Dialect/Conv/Hosting.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"

using namespace mlir;

namespace conv {

func::FuncOp HostModule::createOnBuffers(Location at, StringRef name, TypeRange buffers,
                                         FunctionBody build) {
  auto function = create<func::FuncOp>(at, name, FunctionType::get(at.getContext(), buffers, {}));
  function.setNoInline(true);
  auto b = ImplicitLocOpBuilder::atBlockEnd(at, function.addEntryBlock());
  build(b, function.getArguments());
  func::ReturnOp::create(b);
  return function;
}

static SmallVector<Value> asIntegers(ImplicitLocOpBuilder &b, ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) {
    return value.getType().isIndex() ? b.createOrFold<arith::IndexCastOp>(b.getI64Type(), value)
                                     : value;
  });
}

static LLVM::LLVMFunctionType cFunctionType(Type result, ValueRange arguments) {
  return LLVM::LLVMFunctionType::get(result, llvm::to_vector(arguments.getTypes()));
}

void HostModule::callOnAddresses(ImplicitLocOpBuilder &b, StringRef name, ValueRange addresses,
                                 FunctionBody build) {
  SmallVector<Value> words = asIntegers(b, addresses);
  auto function = create<LLVM::LLVMFuncOp>(
      b.getLoc(), name, cFunctionType(LLVM::LLVMVoidType::get(b.getContext()), words),
      LLVM::Linkage::Internal);
  auto inside = ImplicitLocOpBuilder::atBlockEnd(b.getLoc(), function.addEntryBlock(b));
  build(inside, llvm::map_to_vector(function.getArguments(), [&](Value word) -> Value {
          return arith::IndexCastOp::create(inside, inside.getIndexType(), word);
        }));
  LLVM::ReturnOp::create(inside, ValueRange());
  LLVM::CallOp::create(b, function, words);
}

void HostModule::callChecked(ImplicitLocOpBuilder &b, StringRef name, ValueRange arguments,
                             StringRef failure) {
  Value status;
  // The first release declared it so, and its modules may be given more convolutions.
  if (auto declared = symbols.lookup<func::FuncOp>(name)) {
    status = func::CallOp::create(b, declared, arguments).getResult(0);
  } else {
    SmallVector<Value> words = asIntegers(b, arguments);
    auto entry = symbols.lookup<LLVM::LLVMFuncOp>(name);
    if (!entry)
      entry = create<LLVM::LLVMFuncOp>(b.getLoc(), name, cFunctionType(b.getI32Type(), words));
    status = LLVM::CallOp::create(b, entry, words).getResult();
  }
  Value zero = arith::ConstantIntOp::create(b, 0, 32);
  cf::AssertOp::create(b, arith::CmpIOp::create(b, arith::CmpIPredicate::eq, status, zero),
                       failure);
}

Value addressOfElements(ImplicitLocOpBuilder &b, Value buffer) {
  Value start = memref::ExtractAlignedPointerAsIndexOp::create(b, buffer);
  Value offset = memref::ExtractStridedMetadataOp::create(b, buffer).getOffset();
  Value bytes =
      arith::ConstantIndexOp::create(b, getElementTypeOrSelf(buffer).getIntOrFloatBitWidth() / 8);
  return arith::AddIOp::create(b, start, arith::MulIOp::create(b, offset, bytes));
}

Value addressOfWords(ImplicitLocOpBuilder &b, ArrayRef<Value> words) {
  Value array = memref::AllocaOp::create(b, MemRefType::get(std::ssize(words), words[0].getType()));
  for (auto [place, word] : llvm::enumerate(words))
    memref::StoreOp::create(b, word, array, Value(arith::ConstantIndexOp::create(b, place)));
  return memref::ExtractAlignedPointerAsIndexOp::create(b, array);
}

/// Any buffer of the tensor can be cast to this type, so bufferization copies nothing to get it.
static MemRefType anyBufferOf(Type tensor) {
  auto type = cast<ShapedType>(tensor);
  SmallVector<int64_t> strides(type.getRank(), ShapedType::kDynamic);
  return MemRefType::get(type.getShape(), type.getElementType(),
                         StridedLayoutAttr::get(type.getContext(), ShapedType::kDynamic, strides));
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
  CallLowering(Operation *module, CallBody body) : host(module), body(body) {}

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
    StringAttr source = b.getStringAttr(payload.source);
    payload.compiled = executables.try_emplace(source, payload.compiled).first->second;
    func::FuncOp &function = functions[{source, type, payload.filterFingerprint}];
    if (!function)
      function = isOnTensors
                     ? createOnTensors(call, type, payload)
                     : createOnBuffers(call.getLoc(), "conv_layer", type.getInputs(), payload);
    call->replaceAllUsesWith(func::CallOp::create(b, function, arguments));
    eraseCall(call);
  }

private:
  func::FuncOp createOnBuffers(Location at, StringRef name, TypeRange types,
                               const CallPayload &payload) {
    return host.createOnBuffers(at, name, types, [&](ImplicitLocOpBuilder &b, ValueRange buffers) {
      body(b, host, payload, buffers);
    });
  }

  /// This is not inlined either: bufferization sees each call read its operands, but would not see
  /// what reads a `to_buffer` that two calls had come to share.
  func::FuncOp createOnTensors(CallOp call, FunctionType type, const CallPayload &payload) {
    auto function = host.create<func::FuncOp>(call.getLoc(), "conv_layer", type);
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
    func::CallOp::create(
        b, createOnBuffers(b.getLoc(), "conv_run", ValueRange(buffers).getTypes(), payload),
        buffers);
    func::ReturnOp::create(
        b, Value(bufferization::ToTensorOp::create(b, result, buffers.back(), /*restrict=*/true,
                                                   /*writable=*/true)));
    return function;
  }

  HostModule host;
  CallBody body;
  DenseMap<std::tuple<Attribute, Type, uint64_t>, func::FuncOp> functions;
  DenseMap<Attribute, std::shared_ptr<Executable>> executables;
};

} // namespace

LogicalResult lowerCalls(ModuleOp module, CallBody body) {
  SmallVector<CallOp> calls;
  module.walk([&](CallOp call) { calls.push_back(call); });
  DenseMap<Operation *, CallLowering> lowerings;
  for (CallOp call : calls) {
    Operation *table = SymbolTable::getNearestSymbolTable(call);
    CallLowering &lowering = lowerings.try_emplace(table, table, body).first->second;
    if (failed(reportErrors(call.getLoc(), [&] { lowering.replace(call); })))
      return failure();
  }
  module.walk([](ModuleOp each) { each->removeAttr(ConvDialect::kTarget); });
  return success();
}

} // namespace conv
