// Each convolution becomes the launches of its manifest, in upstream's gpu dialect.
#include "CallLowering.h"
#include "conv/JIT/Manifest.h"
#include "conv/Passes.h"
#include "conv/Problem/Error.h"
#include "conv/Problem/Target.h"
#include "conv/Runtime/TensorMapEncoding.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace conv {

#define GEN_PASS_DEF_CONVERTCONVTOGPUPASS
#include "conv/Passes.h.inc"

static Attribute gpuObjectOf(Builder &b, const Target &target, const ConvBinary &binary) {
  constexpr int kLevel = 3;
  StringAttr code = b.getStringAttr(StringRef(binary.bytes, binary.count));
  if (target.isAmd())
    return mlir::gpu::ObjectAttr::get(
        ROCDL::ROCDLTargetAttr::get(b.getContext(), kLevel, "amdgcn-amd-amdhsa", target.chip()),
        mlir::gpu::CompilationTarget::Binary, code);
  // Without a level, upstream has the driver assemble PTX with no optimization.
  return mlir::gpu::ObjectAttr::get(
      NVVM::NVVMTargetAttr::get(b.getContext(), kLevel, "nvptx64-nvidia-cuda", target.name,
                                concat("+ptx", target.ptxVersion)),
      mlir::gpu::CompilationTarget::Assembly, code,
      b.getDictionaryAttr(b.getNamedAttr("O", b.getI32IntegerAttr(kLevel))));
}

namespace {

/// Writes the body of the function that takes the manifest's buffers.
class GpuLaunches {
public:
  GpuLaunches(ImplicitLocOpBuilder &b, HostModule &host, const Manifest &manifest)
      : b(b), host(host), manifest(manifest) {}

  void build(ValueRange buffers) {
    for (auto [buffer, expected] : llvm::zip(buffers, manifest.buffers))
      addresses.push_back(checkedAddressOf(buffer, expected));
    // A launch may name the workspace even if that is empty.
    if (addresses.size() < manifest.buffers.size())
      addresses.push_back(index(0));
    host.callOnAddresses(b, "conv_launch", addresses,
                         [&](ImplicitLocOpBuilder &inside, ValueRange given) {
                           GpuLaunches(inside, host, manifest).launchAll(given);
                         });
  }

private:
  void launchAll(ValueRange given) {
    addresses = given;
    Target target = Target::parse(manifest.executable.target);
    SmallVector<StringAttr> binaries;
    for (const ConvBinary &binary : manifest.binaries)
      binaries.push_back(
          host.create<mlir::gpu::BinaryOp>(b.getLoc(), "conv_kernels", Attribute(),
                                           b.getArrayAttr(gpuObjectOf(b, target, binary)))
              .getSymNameAttr());
    for (auto [launch, arguments] : llvm::zip(manifest.launches, manifest.arguments)) {
      auto operands =
          llvm::map_to_vector(arguments, [&](const ConvArgument &it) { return operandOf(it); });
      auto kernel = SymbolRefAttr::get(binaries[launch.binary],
                                       FlatSymbolRefAttr::get(b.getContext(), launch.kernel));
      mlir::gpu::KernelDim3 grid = dimensionsOf(launch.grid), block = dimensionsOf(launch.block);
      mlir::gpu::LaunchFuncOp::create(b, kernel, grid, block, integer(launch.sharedBytes, 32),
                                      operands, Value());
    }
  }

  Value index(int64_t value) { return arith::ConstantIndexOp::create(b, value); }
  Value integer(int64_t value, unsigned bits) {
    return arith::ConstantIntOp::create(b, value, bits);
  }
  mlir::gpu::KernelDim3 dimensionsOf(const int64_t *three) {
    return {index(three[0]), index(three[1]), index(three[2])};
  }

  void expectEqual(Value given, int64_t wanted) {
    Value holds = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, given, index(wanted));
    cf::AssertOp::create(b, holds, "a convolution's buffers must be packed and aligned");
  }

  Value checkedAddressOf(Value buffer, const ConvBufferInfo &expected) {
    Value address = addressOfElements(b, buffer);
    if (expected.bytes == 0)
      return address;
    expectEqual(arith::RemUIOp::create(b, address, index(expected.alignment)), 0);
    auto parts = memref::ExtractStridedMetadataOp::create(b, buffer);
    for (size_t dim = 0; dim < expected.rank; ++dim)
      if (expected.extents[dim] > 1)
        expectEqual(parts.getStrides()[dim], expected.strides[dim]);
    return address;
  }

  Value operandOf(const ConvArgument &argument) {
    if (argument.kind == ConvArgumentI32)
      refuse("an assembly kernel takes its arguments as one block, which gpu.launch_func cannot "
             "pass; choose another solver");
    if (argument.kind == ConvArgumentI64)
      return integer(argument.value, 64);
    Value address =
        b.createOrFold<arith::AddIOp>(addresses[argument.buffer], index(argument.offset));
    return argument.map ? encode(*argument.map, address) : address;
  }

  template <class Number, size_t Count> Value arrayOf(const Number (&numbers)[Count]) {
    return addressOfWords(b, llvm::map_to_vector(numbers, [&](Number number) {
                            return integer(static_cast<int64_t>(number), sizeof(Number) * 8);
                          }));
  }

  /// Upstream's own op for tensor maps has no im2col mode, so the driver is called directly.
  Value encode(const ConvTensorMap &map, Value address) {
    constexpr int64_t kWords = 16, kAlignment = 128;
    Value encoded = memref::AllocaOp::create(b, MemRefType::get(kWords, b.getI64Type()),
                                             b.getI64IntegerAttr(kAlignment));
    SmallVector<Value> arguments{addressOfElements(b, encoded), integer(map.dataType, 32),
                                 integer(map.rank, 32),         address,
                                 arrayOf(map.extents),          arrayOf(map.strides)};
    if (map.isIm2col)
      arguments.append({arrayOf(map.lowerCorner), arrayOf(map.upperCorner), integer(map.box[0], 32),
                        integer(map.box[1], 32)});
    else
      arguments.push_back(arrayOf(map.box));
    arguments.append({arrayOf(map.steps), integer(map.interleave, 32), integer(map.swizzle, 32),
                      integer(map.l2Promotion, 32), integer(map.oobFill, 32)});
    host.callChecked(b, map.isIm2col ? "cuTensorMapEncodeIm2col" : "cuTensorMapEncodeTiled",
                     arguments, "the driver refuses a convolution's tensor map");
    if (map.isSmall)
      unmarkSmallMap(encoded);
    return vector::LoadOp::create(b, VectorType::get(kWords, b.getI64Type()), encoded, index(0));
  }

  void unmarkSmallMap(Value encoded) {
    Value answer = memref::AllocaOp::create(b, MemRefType::get({}, b.getI32Type()));
    host.callChecked(b, "cuDriverGetVersion", addressOfElements(b, answer),
                     "the driver does not give its version");
    Value version = memref::LoadOp::create(b, answer);
    Value isMarked = arith::CmpIOp::create(b, arith::CmpIPredicate::sle, version,
                                           integer(kLastDriverThatMarksSmallMaps, 32));
    Value place = index(kSmallMapWord), word = memref::LoadOp::create(b, encoded, place);
    Value cleared =
        arith::AndIOp::create(b, word, integer(static_cast<int64_t>(~kSmallMapBit), 64));
    memref::StoreOp::create(b, arith::SelectOp::create(b, isMarked, cleared, word), encoded, place);
  }

  ImplicitLocOpBuilder &b;
  HostModule &host;
  const Manifest &manifest;
  SmallVector<Value> addresses;
};

} // namespace

static void launchOnGpu(ImplicitLocOpBuilder &b, HostModule &host, const CallPayload &payload,
                        ValueRange buffers) {
  if (!payload.isCompiledAhead)
    refuse("gpu.launch_func takes code that is compiled ahead, for static extents and strides");
  Manifest manifest(Executable::deserialize(payload.bytes()));
  if (!Target::parse(manifest.executable.target).isGpu())
    refuse("the target is ", manifest.executable.target,
           "; name a GPU to --conv-select-algorithm first");
  host.module()->setAttr(mlir::gpu::GPUDialect::getContainerModuleAttrName(), b.getUnitAttr());
  auto build = [&](ImplicitLocOpBuilder &inside, ValueRange all) {
    GpuLaunches(inside, host, manifest).build(all);
  };
  int64_t bytes = manifest.buffers.back().bytes;
  if (bytes == 0)
    return build(b, buffers);
  // Its address too may be taken only in a function that does not own it.
  SmallVector<Value> all(buffers);
  auto workspace = memref::AllocOp::create(b, MemRefType::get(bytes, b.getI8Type()),
                                           b.getI64IntegerAttr(kWorkspaceUnit));
  all.push_back(workspace);
  func::CallOp::create(
      b, host.createOnBuffers(b.getLoc(), "conv_with_workspace", ValueRange(all).getTypes(), build),
      all);
  // The host may deallocate its buffers before this pass or after it.
  for (Operation *op :
       {workspace.getOperation(), memref::DeallocOp::create(b, workspace).getOperation()})
    op->setAttr(bufferization::BufferizationDialect::kManualDeallocation, b.getUnitAttr());
}

namespace {
struct ConvertConvToGpu final : impl::ConvertConvToGpuPassBase<ConvertConvToGpu> {
  void runOnOperation() override {
    OpPassManager outlining(ModuleOp::getOperationName());
    outlining.addPass(createOutlinePass());
    if (failed(runPipeline(outlining, getOperation())) ||
        failed(lowerCalls(getOperation(), launchOnGpu)))
      signalPassFailure();
  }
};
} // namespace

} // namespace conv
