#include "Comparisons.h"
#include "conv/CodeGen/Arguments.h"
#include "conv/CodeGen/Binary.h"
#include "conv/CodeGen/CodeObject.h"
#include "conv/CodeGen/Kernel.h"
#include "conv/Dialect/Conv/Diagnostics.h"
#include "conv/Dialect/Conv/Problems.h"
#include "conv/Dialect/Kernel/Launches.h"
#include "conv/Passes.h"
#include "conv/Plan/LongSpectra.h"
#include "conv/Schedule/Cpu.h"
#include "conv/Schedule/Hopper.h"
#include "conv/Schedule/Simt.h"
#include "conv/Schedule/Transposition.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"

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
    return target.hasWgmma() && isHopperTile(nest, tile);
  return llvm::is_contained(fmaTiles(type, target), tile) ||
         llvm::is_contained(simtTiles(type, target, Math{.isRelaxed = true}), tile);
}

static void checkRegionsCanRun(const PlannedLaunch &planned, const Target &target) {
  bool isWgmma = planned.tile && planned.tile->engine == Engine::Wgmma;
  if (planned.nest.tail && !planned.nest.isMap() && !isWgmma && !planned.registers)
    refuse("the emitter of this launch has no tail");
  if (planned.nest.prologue && (planned.transform || (planned.tile && !target.isGpu())))
    refuse("the emitter of this launch has no prologue");
}

static Launch emitKernel(const KernelRequest &request) {
  checkRegionsCanRun(request.planned, request.target);
  if (request.planned.nest.isMap())
    return emitMap(request);
  if (request.planned.transform && longLengthOf(request.planned.nest) > 0)
    return emitLongTransform(request, request.planned.transform->factor);
  if (request.planned.transform)
    return emitTransform(request, *request.planned.transform);
  if (!request.planned.tile) {
    std::optional<Transposition> boxes = Transposition::of(request.planned.nest, request.target);
    return boxes ? emitTransposition(request, *boxes) : emitRegisterTiles(request);
  }
  const Tile &tile = *request.planned.tile;
  if (!isOffered(tile, request.planned.nest, request.target))
    refuse(request.target.name, " has no such tile for these operands");
  if (tile.engine == Engine::Vector)
    return emitCpuContraction(request, tile);
  return tile.engine == Engine::Wgmma ? emitHopperContraction(request, tile)
                                      : emitSimtContraction(request, tile);
}

/// The name ends up in assembly, so only the letters and digits of a label reach it.
static std::string kernelNameOf(kernel::NestOp op, size_t number) {
  std::string name = concat(op->getName().stripDialect().str(), "_", number);
  if (auto label = op->getAttrOfType<StringAttr>(kernel::KernelDialect::kLabel))
    name += "_convopt_" + label.str();
  std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
  return name;
}

static Launch emitKernel(kernel::NestOp op, ModuleOp kernels, const Target &target, size_t number,
                         Pairing pairing) {
  SmallVector<Value> buffers;
  PlannedLaunch planned = kernel::readNest(op, buffers);
  if (buffers.size() > kMostLaunchBuffers)
    refuse("a kernel takes at most ", kMostLaunchBuffers, " tensors, but this one has ",
           buffers.size());
  std::string name = kernelNameOf(op, number);
  Arguments arguments(planned.nest);
  Launch launch = emitKernel({kernels, op.getLoc(), name, target, planned, buffers.size(),
                              op.getEpilogue(), pairing, &op.getPrologue(), &op.getTail()});
  launch.kernel = name;
  launch.multiplies = planned.tile || planned.registers;
  arguments.complete(launch, target);
  return launch;
}

static void replaceByLaunch(kernel::NestOp op, const Launch &launch) {
  SmallVector<Value> buffers;
  kernel::readNest(op, buffers);
  ImplicitLocOpBuilder b(op.getLoc(), op);
  kernel::buildLaunch(b, launch, buffers);

  llvm::SetVector<Value> views(op->operand_begin(), op->operand_end());
  op.erase();
  for (Value view : views)
    if (view.use_empty())
      view.getDefiningOp()->erase();
}

static LogicalResult replaceByLaunches(ArrayRef<kernel::NestOp> ops, ModuleOp kernels,
                                       const Target &target) {
  std::vector<Pairing> pairings =
      target.overlapsLaunches() ? pairUp(ops) : std::vector(ops.size(), Pairing::None);
  std::vector<Launch> launches;
  for (auto [number, op] : llvm::enumerate(ops)) {
    size_t twin = 0;
    while (twin < number && (pairings[twin] != pairings[number] || !haveOneKernel(ops[twin], op)))
      ++twin;
    if (failed(reportErrors(op->getLoc(), [&] {
          launches.push_back(twin < number
                                 ? launches[twin]
                                 : emitKernel(op, kernels, target, number, pairings[number]));
        })))
      return failure();
  }
  for (auto [op, launch] : llvm::zip(ops, launches))
    replaceByLaunch(op, launch);
  return success();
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

  bool mayBeForAmd = true;

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<kernel::KernelDialect>();
    registerKernelDialects(registry, mayBeForAmd);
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
    if (failed(replaceByLaunches(ops, kernels, target)))
      return failure();
    if (emit == "ir")
      return success();

    OpPassManager lowering(ModuleOp::getOperationName());
    buildLoweringToLlvm(lowering, target);
    if (failed(runPipeline(lowering, kernels)))
      return failure();
    return reportErrors(module.getLoc(), [&] { replaceByBinary(kernels, target, emit == "asm"); });
  }
};
} // namespace

std::unique_ptr<Pass> createEmission(const std::string &emit, const Target &target) {
  auto pass = std::make_unique<ConvertKernelToTarget>(ConvertKernelToTargetPassOptions{emit});
  pass->mayBeForAmd = target.isAmd();
  return pass;
}

} // namespace conv
