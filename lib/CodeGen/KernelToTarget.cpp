#include "conv/CodeGen/Binary.h"
#include "conv/CodeGen/CodeObject.h"
#include "conv/CodeGen/Kernel.h"
#include "conv/Dialect/Conv/Diagnostics.h"
#include "conv/Dialect/Conv/Problems.h"
#include "conv/Dialect/Kernel/Steps.h"
#include "conv/Passes.h"
#include "conv/Schedule/Cpu.h"
#include "conv/Schedule/Hopper.h"
#include "conv/Schedule/Simt.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace conv {

#define GEN_PASS_DEF_CONVERTKERNELTOTARGETPASS
#include "conv/Passes.h.inc"

/// The emitters take the tiles that the solvers offer, and no others.
static bool isOffered(const Tile &tile, const Nest &nest, const Target &target) {
  ElementType type = nest.inputs[0].type;
  if (!target.isGpu())
    return llvm::is_contained(cpuTiles(), tile);
  if (tile.engine == Engine::Wgmma)
    return target.hasWgmma() && !isInteger(type) && llvm::is_contained(hopperTiles(nest), tile);
  return llvm::is_contained(simtTiles(type, target, Math()), tile) ||
         llvm::is_contained(simtTiles(type, target, Math{.isRelaxed = true}), tile);
}

static Launch emitKernel(const KernelRequest &request) {
  if (request.step.transform)
    return emitTransform(request, *request.step.transform);
  if (!request.step.tile)
    return emitBlocks(request);
  const Tile &tile = *request.step.tile;
  if (!isOffered(tile, request.step.nest, request.target))
    refuse(request.target.name, " has no such tile for these operands");
  if (tile.engine == Engine::Vector)
    return emitCpuContraction(request, tile);
  return tile.engine == Engine::Wgmma ? emitHopperContraction(request, tile)
                                      : emitSimtContraction(request, tile);
}

/// Whether neither op reads or overwrites what the other writes.
static bool areIndependent(kernel::NestOp first, kernel::NestOp second) {
  SmallVector<Value> buffers;
  std::array nests{kernel::readStep(first, buffers).nest, kernel::readStep(second, buffers).nest};
  bool areApart = first->getParentOp() == second->getParentOp();
  for (size_t writer : {0, 1}) {
    const View &written = nests.at(writer).output;
    nests.at(1 - writer).forEachView([&](const View &view) {
      auto endsBefore = [](const View &a, const View &b) {
        // Strides may be negative, but not in the workspace, where alone offsets differ.
        return a.address.offset + std::max<int64_t>(a.bytes(), 1) <= b.address.offset;
      };
      areApart &= view.address.buffer != written.address.buffer || endsBefore(view, written) ||
                  endsBefore(written, view);
    });
  }
  return areApart;
}

static std::vector<Pairing> pairUp(ArrayRef<kernel::NestOp> ops) {
  std::vector pairings(ops.size(), Pairing::None);
  for (size_t i = 1; i < ops.size(); ++i)
    if (pairings[i - 1] == Pairing::None && areIndependent(ops[i - 1], ops[i])) {
      pairings[i - 1] = Pairing::First;
      pairings[i] = Pairing::Second;
    }
  return pairings;
}

static void replaceByLaunch(kernel::NestOp op, ModuleOp kernels, const Target &target,
                            size_t number, Pairing pairing) {
  SmallVector<Value> buffers;
  Step step = kernel::readStep(op, buffers);
  if (buffers.size() > kMostLaunchBuffers)
    refuse("a kernel takes at most ", kMostLaunchBuffers, " tensors, but this one has ",
           buffers.size());
  // The name holds nothing that a user wrote, since it ends up in assembly.
  std::string name = concat(op->getName().stripDialect().str(), "_", number);
  Launch launch = emitKernel(
      {kernels, op.getLoc(), name, target, step, buffers.size(), op.getEpilogue(), pairing});
  launch.kernel = name;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  kernel::buildLaunch(b, launch, buffers);

  llvm::SetVector<Value> views(op->operand_begin(), op->operand_end());
  op.erase();
  for (Value view : views)
    if (view.use_empty())
      view.getDefiningOp()->erase();
}

static void attachCode(kernel::CallAsmOp op, const Target &target) {
  if (!target.isAmd())
    refuse("an assembly kernel cannot run on ", target.name);
  amd::PrebuiltKernel found = amd::findKernel(
      {op.getFile().str(), op.getSymbol().str(), static_cast<int64_t>(op.getMetadataVersion())},
      target);
  op.setSymbol(found.symbol);
  op.setCode(found.code);
}

static void replaceByBinary(ModuleOp kernels, const Target &target, bool asAssembly) {
  Binary binary = compileKernels(kernels, target, asAssembly);
  ImplicitLocOpBuilder b(kernels.getLoc(), kernels);
  NamedAttrList entries;
  for (const auto &[name, offset] : binary.entries)
    entries.set(name, b.getI64IntegerAttr(offset));
  kernel::BinaryOp::create(b, binary.code, b.getDictionaryAttr(entries));
  kernels.erase();
}

namespace {
struct ConvertKernelToTarget final : impl::ConvertKernelToTargetPassBase<ConvertKernelToTarget> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<kernel::KernelDialect>();
    registerKernelDialects(registry);
  }

  void runOnOperation() override {
    if (failed(convert(getOperation())))
      signalPassFailure();
  }

private:
  LogicalResult convert(ModuleOp module) {
    if (emit != "ir" && emit != "asm" && emit != "binary")
      return emitError(module.getLoc())
             << "emit is '" << emit.getValue() << "', but must be ir, asm or binary";
    SmallVector<kernel::NestOp> ops;
    module.walk([&](kernel::NestOp op) { ops.push_back(op); });
    SmallVector<kernel::CallAsmOp> calls;
    module.walk([&](kernel::CallAsmOp op) { calls.push_back(op); });
    if (ops.empty() && calls.empty())
      return success();
    auto attribute = module->getAttrOfType<TargetAttr>(ConvDialect::kTarget);
    if (!attribute)
      return emitError(module.getLoc(),
                       "the module has no conv.target; --conv-select-algorithm adds it");

    Target target = targetOf(attribute);
    if (failed(reportErrors(module.getLoc(), [&] {
          if (target.isAmd())
            amd::backendFor(target);
          for (kernel::CallAsmOp call : calls)
            attachCode(call, target);
        })))
      return failure();
    if (ops.empty())
      return success();
    OpBuilder b = OpBuilder::atBlockEnd(module.getBody());
    auto kernels = ModuleOp::create(b, module.getLoc());
    for (auto [number, op, pairing] : llvm::enumerate(ops, pairUp(ops)))
      if (failed(reportErrors(op.getLoc(),
                              [&] { replaceByLaunch(op, kernels, target, number, pairing); })))
        return failure();
    if (emit == "ir")
      return success();

    OpPassManager lowering(ModuleOp::getOperationName());
    buildLoweringToLlvm(lowering);
    if (failed(runPipeline(lowering, kernels)))
      return failure();
    return reportErrors(module.getLoc(), [&] { replaceByBinary(kernels, target, emit == "asm"); });
  }
};
} // namespace

} // namespace conv
