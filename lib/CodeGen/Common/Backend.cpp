#include "conv/CodeGen/Binary.h"
#include "conv/CodeGen/CodeObject.h"
#include "conv/CodeGen/PtxErrata.h"
#include "conv/Problem/Arithmetic.h"
#include "conv/Problem/Error.h"
#include "conv/Problem/HostLimits.h"
#include "conv/Problem/Parallel.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <atomic>
#include <deque>
#include <map>
#include <mutex>

namespace conv {

static void initializeBackends() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
}

static std::unique_ptr<llvm::TargetMachine> machineFor(const Target &target) {
  if (target.isAmd())
    return std::unique_ptr<llvm::TargetMachine>(amd::backendFor(target).createTargetMachine(
        llvm::Triple(amd::kTriple), target.chip(), amd::featuresOf(target), {}, llvm::Reloc::PIC_));
  static std::once_flag once;
  std::call_once(once, initializeBackends);
  // CPU code uses the features that the executable records and no others, whatever the host has.
  llvm::Triple triple(target.isGpu() ? "nvptx64-nvidia-cuda" : "x86_64-unknown-linux-gnu");
  std::string features = target.features.empty() ? "" : "+" + join(target.features, ",+");
  if (target.isGpu())
    features = concat("+ptx", target.ptxVersion);
  std::string error;
  const llvm::Target *backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (!backend)
    throw Error(Status::InternalError, error);
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, target.isGpu() ? target.name : "x86-64", features, {}, llvm::Reloc::PIC_,
      llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

/// A machine for one compile. AMD's builds large tables as it is used, so it is kept for the next.
static std::shared_ptr<llvm::TargetMachine> borrowMachine(const Target &target) {
  if (!target.isAmd())
    return machineFor(target);
  static std::mutex turn;
  // Never destroyed, since a thread may still compile at exit.
  static auto &idle = *new std::map<std::string, std::unique_ptr<llvm::TargetMachine>>;
  std::unique_lock lock(turn);
  std::unique_ptr<llvm::TargetMachine> kept = std::move(idle[target.name]);
  lock.unlock();
  return {(kept ? std::move(kept) : machineFor(target)).release(),
          [name = target.name](llvm::TargetMachine *machine) {
            std::scoped_lock lock(turn);
            idle[name].reset(machine);
          }};
}

/// The emitters have unrolled and vectorized already. What is left is to share and hoist their
/// index arithmetic.
static void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  constexpr llvm::StringLiteral kPipeline =
      "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,reassociate,early-cse,"
      "loop-mssa(loop-rotate,licm),instcombine<no-verify-fixpoint>,early-cse<memssa>,adce,"
      "simplifycfg),globaldce";
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, kPipeline));
  passes.run(module, modules);
}

/// Instruction selection reads a whole struct anew for each member that a block takes from it,
/// unless that block has made it. So each block gets its own copy of an accumulator.
static void copyForeignStructs(llvm::BasicBlock &block) {
  llvm::SmallDenseMap<llvm::Value *, llvm::Value *> copies;
  for (llvm::Instruction &instruction : block) {
    if (!llvm::isa<llvm::ExtractValueInst>(instruction))
      continue;
    auto *whole = llvm::dyn_cast<llvm::Instruction>(instruction.getOperand(0));
    if (!whole || (whole->getParent() == &block && !llvm::isa<llvm::PHINode>(whole)))
      continue;
    llvm::Value *&copy = copies[whole];
    if (!copy)
      copy = llvm::IRBuilder<>(&instruction).CreateFreeze(whole);
    instruction.setOperand(0, copy);
  }
}

static Binary compileModule(llvm::Module &module, const Target &target, bool asAssembly) {
  std::shared_ptr<llvm::TargetMachine> machine = borrowMachine(target);
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  // Every runtime from ROCm 5 on loads version 4.
  if (target.isAmd())
    module.setModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", uint32_t{400});
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.setDoesNotThrow();
    if (!target.isGpu())
      function.addFnAttr("tune-cpu", "generic");
  }
  optimize(module, *machine);
  if (target.hasWgmma())
    for (llvm::Function &function : module)
      llvm::for_each(function, copyForeignStructs);

  bool isText = asAssembly || target.vendor == Vendor::Nvidia;
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  llvm::legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, stream, nullptr,
                               isText ? llvm::CodeGenFileType::AssemblyFile
                                      : llvm::CodeGenFileType::ObjectFile);
  passes.run(module);
  if (target.vendor == Vendor::Nvidia)
    return {ptx::shiftHighProducts(code), {}};
  if (isText)
    return {std::string(code), {}};
  return target.isAmd() ? Binary{amd::link(code.str()), {}} : linkFlat(code);
}

namespace {

/// Kernels in a context of their own, which one thread may compile.
struct Translated {
  explicit Translated(mlir::ModuleOp kernels) {
    context.setDiscardValueNames(true);
    module = mlir::translateModuleToLLVMIR(kernels, context, "kernels");
    if (!module)
      throw Error(Status::InternalError, "the kernels do not translate to LLVM IR");
  }

  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module;
};

} // namespace

/// Takes each kernel out of `kernels`. No kernel calls another.
static std::deque<Translated> translateApart(mlir::ModuleOp kernels) {
  auto functions = llvm::to_vector(llvm::make_filter_range(
      kernels.getOps<mlir::LLVM::LLVMFuncOp>(), [](auto it) { return !it.isExternal(); }));
  for (mlir::LLVM::LLVMFuncOp function : functions)
    function->moveBefore(kernels);
  std::deque<Translated> parts;
  for (mlir::LLVM::LLVMFuncOp function : functions) {
    function->moveBefore(kernels.getBody(), kernels.getBody()->end());
    parts.emplace_back(kernels);
    function.erase();
  }
  return parts;
}

/// Appends the kernels of `part`, and those of its declarations that are new.
static void appendPtx(Binary &whole, const Binary &part) {
  llvm::StringRef body = llvm::StringRef(part.code).split(".address_size 64\n").second;
  for (llvm::StringRef line : llvm::split(body.rtrim(), '\n')) {
    bool isDeclaration = line.starts_with(".extern ") || line.starts_with(".global ");
    if (!isDeclaration || !llvm::StringRef(whole.code).contains(line))
      whole.code += (line + "\n").str();
  }
}

static void appendMachineCode(Binary &whole, const Binary &part) {
  // That of the widest vector constant.
  constexpr int64_t kAlignment = 64;
  whole.code.resize(roundUp(std::ssize(whole.code), kAlignment));
  for (const auto &[name, offset] : part.entries)
    whole.entries[name] = std::ssize(whole.code) + offset;
  whole.code += part.code;
}

static std::atomic_flag isBackendAwake;

void wakeBackend(const Target &target) {
  if (target.isAmd() || isBackendAwake.test_and_set())
    return;
  llvm::LLVMContext context;
  llvm::Module module("idle", context);
  llvm::IRBuilder<> b(context);
  auto *idle = llvm::Function::Create(llvm::FunctionType::get(b.getVoidTy(), /*isVarArg=*/false),
                                      llvm::Function::ExternalLinkage, "idle", module);
  b.SetInsertPoint(llvm::BasicBlock::Create(context, "", idle));
  b.CreateRetVoid();
  compileModule(module, target, /*asAssembly=*/true);
}

Binary compileKernels(mlir::ModuleOp kernels, const Target &target, bool asAssembly) {
  isBackendAwake.test_and_set();
  bool isPtx = target.vendor == Vendor::Nvidia;
  if (target.isAmd() || (asAssembly && !isPtx))
    return compileModule(*Translated(kernels).module, target, asAssembly);
  std::deque<Translated> parts = translateApart(kernels);
  std::vector<Binary> binaries(parts.size());
  inParallel(parts.size(), [&](size_t number) {
    runWithRoomToCompile(
        [&] { binaries[number] = compileModule(*parts[number].module, target, asAssembly); });
  });
  for (const Binary &part : llvm::drop_begin(binaries))
    (isPtx ? appendPtx : appendMachineCode)(binaries.front(), part);
  Binary &whole = binaries.front();
  if (isPtx)
    whole.code = ptx::raiseVersionForFloat8(std::move(whole.code));
  return std::move(whole);
}

} // namespace conv
