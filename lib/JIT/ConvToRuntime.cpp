// Replaces each convolution by a call of a private function, which hands its buffers to the
// runtime. What is left holds upstream's dialects alone.
#include "conv/Dialect/Conv/Diagnostics.h"
#include "conv/Dialect/Conv/Hosting.h"
#include "conv/Dialect/Conv/Problems.h"
#include "conv/JIT/Compilation.h"
#include "conv/Passes.h"
#include "conv/Problem/Checksum.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"

#include <map>

using namespace mlir;

namespace conv {

#define GEN_PASS_DEF_CONVERTCONVTORUNTIMEPASS
#include "conv/Passes.h.inc"

/// Whether code can be compiled before the buffers are known.
static bool isKnownAhead(Type type) {
  auto buffer = dyn_cast<MemRefType>(type);
  return cast<ShapedType>(type).hasStaticShape() && (!buffer || buffer.getLayout().isIdentity());
}

static MemRefType bufferTypeOf(Type tensor) {
  return MemRefType::get(cast<ShapedType>(tensor).getShape(), getElementTypeOrSelf(tensor));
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

/// A call's source is text, which the verifier does not read.
static void checkSource(CallOp call, ModuleOp source) {
  auto function = source.lookupSymbol<func::FuncOp>("layer");
  auto agree = [](Type x, Type y) {
    // The two are of different contexts.
    return isa<RankedTensorType>(x) &&
           cast<ShapedType>(x).getShape() == cast<ShapedType>(y).getShape() &&
           elementTypeOf(getElementTypeOrSelf(x)) == elementTypeOf(getElementTypeOrSelf(y));
  };
  if (!function || function.getNumResults() != 1 ||
      !llvm::equal(function.getArgumentTypes(), call.getInputs().getTypes(), agree) ||
      !agree(function.getResultTypes()[0], call.getDestination().getType()))
    refuse("the source of a conv.call must be a function @layer with the types of its operands");
}

namespace {

class CallLowering {
public:
  explicit CallLowering(ModuleOp module) : module(module), symbols(module) {}

  void replace(CallOp call) {
    checkOperands(call);
    ImplicitLocOpBuilder b(call.getLoc(), call);
    SmallVector<Value> arguments(call->getOperands());
    // The function allocates a tensor's result, and so takes its dynamic extents.
    if (call.hasPureTensorSemantics())
      llvm::append_range(arguments,
                         tensor::createDynamicDimValues(b, b.getLoc(), arguments.pop_back_val()));
    FunctionType type = b.getFunctionType(ValueRange(arguments).getTypes(), call.getResultTypes());
    func::FuncOp &function = functions[{call.getSourceAttr(), type}];
    if (!function)
      function = createFunction(call, type);
    call->replaceAllUsesWith(func::CallOp::create(b, function, arguments));
    Operation *destination = call.getDestination().getDefiningOp();
    call.erase();
    if (isa_and_present<tensor::EmptyOp>(destination) && destination->use_empty())
      destination->erase();
  }

private:
  /// An executable, or the source to specialise at run time.
  std::string payloadOf(CallOp call, bool isCompiled) {
    Compilation compilation({call.getSource().str()});
    checkSource(call, compilation.module());
    std::string text;
    llvm::raw_string_ostream stream(text);
    stream << "module";
    if (Attribute target = module->getAttr(ConvDialect::kTarget))
      stream << " attributes {conv.target = " << target << "}";
    stream << " {\n" << call.getSource() << "\n}\n";
    return isCompiled ? compile({text}, "", optionsOf(module, {.cacheDirectory = ""})).serialize()
                      : text;
  }

  template <class Op, class... Arguments> Op createSymbol(Location at, Arguments... arguments) {
    OpBuilder apart(module.getContext());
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

  void callRuntime(ImplicitLocOpBuilder &b, CallOp call, ArrayRef<Value> buffers) {
    auto number = [&](auto value) -> Value {
      return arith::ConstantIndexOp::create(b, static_cast<int64_t>(value));
    };
    bool isCompiled = llvm::all_of(call->getOperandTypes(), isKnownAhead);
    SmallVector<Value> addresses, shapes;
    for (Value buffer : buffers) {
      addresses.push_back(memref::ExtractAlignedPointerAsIndexOp::create(b, buffer));
      if (isCompiled)
        continue;
      auto parts = memref::ExtractStridedMetadataOp::create(b, buffer);
      Value bytes = number(getElementTypeOrSelf(buffer).getIntOrFloatBitWidth() / 8);
      Value skipped = arith::MulIOp::create(b, parts.getOffset(), bytes);
      addresses.back() = arith::AddIOp::create(b, addresses.back(), skipped);
      llvm::append_range(shapes, llvm::concat<Value>(parts.getSizes(), parts.getStrides()));
    }
    std::string payload = payloadOf(call, isCompiled);
    SmallVector<Value> arguments{addressOf(b, payload), number(payload.size()),
                                 number(checksumOf(payload)), arrayOf(b, addresses),
                                 number(addresses.size())};
    if (!isCompiled)
      arguments.append({arrayOf(b, shapes), number(shapes.size())});

    StringRef name = isCompiled ? "convCallExecutable" : "convCallSource";
    auto entry = symbols.lookup<func::FuncOp>(name);
    if (!entry)
      entry = createSymbol<func::FuncOp>(
          b.getLoc(), name, b.getFunctionType(ValueRange(arguments).getTypes(), b.getI32Type()));
    Value status = func::CallOp::create(b, entry, arguments).getResult(0);
    Value zero = arith::ConstantIntOp::create(b, 0, 32);
    cf::AssertOp::create(b, arith::CmpIOp::create(b, arith::CmpIPredicate::eq, status, zero),
                         "a convolution failed");
  }

  func::FuncOp createFunction(CallOp call, FunctionType type) {
    auto function = createSymbol<func::FuncOp>(call.getLoc(), "conv_layer", type);
    auto b = ImplicitLocOpBuilder::atBlockEnd(call.getLoc(), function.addEntryBlock());
    SmallVector<Value> buffers(function.getArguments()), results;
    if (call.hasPureTensorSemantics()) {
      buffers.truncate(call.getInputs().size());
      for (Value &input : buffers)
        input = bufferization::ToBufferOp::create(b, bufferTypeOf(input.getType()), input,
                                                  b.getUnitAttr());
      ValueRange extents = function.getArguments().drop_front(buffers.size());
      buffers.push_back(memref::AllocOp::create(b, bufferTypeOf(type.getResult(0)), extents,
                                                b.getI64IntegerAttr(64)));
    }
    callRuntime(b, call, buffers);
    if (call.hasPureTensorSemantics())
      results.push_back(bufferization::ToTensorOp::create(b, type.getResult(0), buffers.back(),
                                                          /*restrict=*/true, /*writable=*/true));
    func::ReturnOp::create(b, results);
    return function;
  }

  ModuleOp module;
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
    CallLowering lowering(module);
    for (CallOp call : calls) {
      auto replace = [&] {
        if (call->getParentWithTrait<OpTrait::SymbolTable>() != module)
          refuse("a conv op must be in a function of the top-level module");
        lowering.replace(call);
      };
      if (failed(reportErrors(call.getLoc(), replace)))
        return signalPassFailure();
    }
    module->removeAttr(ConvDialect::kTarget);
  }
};

} // namespace
} // namespace conv
