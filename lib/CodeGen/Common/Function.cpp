// The signatures that the runtime calls: see `Launch`.
#include "conv/CodeGen/Arguments.h"
#include "conv/CodeGen/Kernel.h"
#include "conv/CodeGen/Ptx.h"
#include "conv/Problem/Error.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace conv {

static LLVM::LLVMFuncOp createFunction(ImplicitLocOpBuilder &b, const KernelRequest &request,
                                       ArrayRef<Type> parameters) {
  b.setInsertionPointToEnd(ModuleOp(request.module).getBody());
  auto function = LLVM::LLVMFuncOp::create(
      b, request.name, LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(), parameters));
  b.setInsertionPointToStart(function.addEntryBlock(b));
  b.setInsertionPoint(LLVM::ReturnOp::create(b, ValueRange()));
  return function;
}

/// The address of a byte array that all kernels of the module share.
static Value addressOfArray(ImplicitLocOpBuilder &b, ModuleOp module, StringRef name, int64_t bytes,
                            unsigned alignment, unsigned addressSpace) {
  auto global = module.lookupSymbol<LLVM::GlobalOp>(name);
  if (!global) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(module.getBody());
    bool isSized = bytes > 0;
    global = LLVM::GlobalOp::create(
        b, LLVM::LLVMArrayType::get(b.getI8Type(), bytes), /*isConstant=*/isSized,
        isSized ? LLVM::Linkage::Private : LLVM::Linkage::External, name,
        isSized ? b.getStringAttr(std::string(bytes, '\0')) : nullptr, alignment, addressSpace);
  }
  return LLVM::AddressOfOp::create(b, global);
}

Kernel::Kernel(const KernelRequest &request, const Launch &launch, int64_t resident)
    : Code(request.location, request.target), nest(request.planned.nest),
      prologue(request.prologue), tail(request.tail), epilogue(request.epilogue),
      pairing(request.pairing) {
  if (target.isGpu())
    beginGpuFunction(request, launch, resident);
  else
    beginCpuFunction(request, launch);
}

void Kernel::beginCpuFunction(const KernelRequest &request, const Launch &launch) {
  Type pointer = LLVM::LLVMPointerType::get(b.getContext());
  LLVM::LLVMFuncOp function =
      createFunction(b, request, {pointer, b.getI64Type(), pointer, b.getI64Type()});
  entry = &function.front();
  turn = entry->getArguments().back();
  Arguments::current().attach(*this, *entry, request.buffers);
  function.setArgAttr(2, LLVM::LLVMDialect::getNoAliasAttrName(), b.getUnitAttr());
  function.setArgAttr(2, LLVM::LLVMDialect::getAlignAttrName(), b.getI64IntegerAttr(64));
  for (size_t buffer = 0; buffer < request.buffers; ++buffer)
    buffers.push_back(load(
        advance(entry->getArgument(0), static_cast<int64_t>(buffer), sizeof(void *)), pointer));
  block = {*this, entry->getArgument(1), {0, launch.blocks - 1}};
  local = entry->getArgument(2);
  zeros = addressOfArray(b, request.module, "zeros", 64, 64, 0);
}

void Kernel::beginGpuFunction(const KernelRequest &request, const Launch &launch,
                              int64_t resident) {
  if (launch.blocks.typical() > INT32_MAX)
    refuse("the kernel needs ", launch.blocks, " blocks, but a launch has at most 2^31 - 1");
  if (target.isAmd() && launch.blocks.typical() * launch.threads > UINT32_MAX)
    refuse("the kernel needs ", launch.blocks * launch.threads,
           " work-items, but HIP launches at most 2^32 - 1");
  SmallVector<Type> parameters(launch.maps.size(), LLVM::LLVMPointerType::get(b.getContext()));
  parameters.append(request.buffers, LLVM::LLVMPointerType::get(b.getContext(), gpu::kGlobalSpace));
  parameters.push_back(b.getI64Type());
  LLVM::LLVMFuncOp function = createFunction(b, request, parameters);
  entry = &function.front();
  turn = entry->getArguments().back();
  Arguments::current().attach(*this, *entry, request.buffers);
  if (target.isAmd()) {
    amd::markKernel(function, launch.threads);
    zeros = addressOfArray(b, request.module, "zeros", kFullAlignment, kFullAlignment,
                           gpu::kGlobalSpace);
  } else {
    ptx::markKernel(function, launch.threads, resident, launch.maps.size());
  }
  llvm::append_range(tensorMaps, entry->getArguments().take_front(launch.maps.size()));
  llvm::append_range(buffers, entry->getArguments().slice(launch.maps.size(), request.buffers));
  block = {*this, gpu::blockNumber(*this), {0, launch.blocks - 1}};
  thread = {*this, gpu::threadNumber(*this), {0, launch.threads - 1}};
  // AMD's starts at zero, and LLVM would add an array's address in too late to fold it away. On
  // NVIDIA the 128-byte swizzle repeats every 1024 bytes of address.
  if (target.isAmd())
    local = LLVM::ZeroOp::create(b, b.getType<LLVM::LLVMPointerType>(gpu::kSharedSpace));
  else
    local = addressOfArray(b, request.module, "shared_memory", 0, 1024, gpu::kSharedSpace);
}

/// The first of a pair admits the second only once all earlier work is done, and after a fence:
/// PTX's `griddepcontrol` says that a release fence before it synchronizes with the second's start.
/// The second then waits at its end, so that whoever waits for it has waited for both.
void Kernel::awaitEarlierKernels() {
  if (!target.overlapsLaunches())
    return;
  if (pairing != Pairing::First)
    ptx::admitNextKernel(*this);
  ptx::awaitPreviousKernel(*this);
  if (pairing == Pairing::Second)
    b.setInsertionPoint(b.getInsertionPoint()->getPrevNode());
  if (pairing == Pairing::First) {
    // The second starts only after every block has admitted it, so one block's fence is enough.
    when(block == 0, [&] { ptx::fenceDevice(*this); });
    ptx::admitNextKernel(*this);
  }
}

} // namespace conv
