#include "Emit.h"
#include "HostProgram.h"
#include "Npy.h"
#include "common/Tool.h"
#include "conv/Dialect/Conv/Hosting.h"
#include "conv/Dialect/Conv/Problems.h"
#include "conv/Dialect/Kernel/KernelOps.h"
#include "conv/JIT/Ahead.h"
#include "conv/JIT/Solutions.h"
#include "conv/Passes.h"

namespace conv {
namespace {

namespace cl = llvm::cl;

struct RunOptions : CompileFlags {
  Option<std::string> file{cl::Positional, Help("FILE.mlir"), cl::Required, shown};
  Option<std::string> entry{"entry", Help("The function to run, if there are several"), shown};
  cl::list<std::string> inputs{
      "input", Help("A .npy file for the next argument; the rest are random"), shown};
  cl::list<std::string> outputs{"output", Help("A .npy file for the next result"), shown};
  Option<bool> reference{
      "reference", Help("Run the convolutions too as upstream's plain loops, on the CPU"), shown};
  Option<Emission> emit{
      "emit", Help("Write this to --output, and run nothing"), cl::init(Emission::Nothing), shown,
      cl::values(clEnumValN(Emission::Executable, "executable", "A file for convLoadExecutable"),
                 clEnumValN(Emission::Kernels, "kernels", "A folder: the code, and its manifest"))};

  void checkCounts(size_t arguments, size_t results) const {
    if (inputs.size() > arguments)
      refuse("there are ", inputs.size(), " inputs, but the function takes ", arguments);
    if (outputs.size() > results)
      refuse("there are ", outputs.size(), " outputs, but the function gives ", results);
  }

  HostArray argument(size_t number, const ArrayType &parameter) const {
    if (number < inputs.size())
      return readNpy(inputs[number], parameter);
    if (llvm::is_contained(parameter.extents, kDynamic))
      refuse("argument ", number, " is ", describe(parameter.extents), ", so it needs an --input");
    return HostArray::random(parameter, number);
  }

  void deliver(size_t number, const HostArray &result) const {
    if (number < outputs.size())
      return writeNpy(outputs[number], result);
    constexpr int64_t kShown = 8;
    llvm::outs() << concat("result ", number, ": ", describe(result.extents),
                           result.extents.empty() ? "" : "x", result.element.name(), " =");
    for (int64_t index = 0; index < std::min(kShown, result.count()); ++index)
      llvm::outs() << concat(" ", result.at(index));
    llvm::outs() << (result.count() > kShown ? " ...\n" : "\n");
  }
};

void runExecutable(const RunOptions &given, const std::shared_ptr<Device> &device,
                   Executable code) {
  std::unique_ptr<LoadedExecutable> loaded = device->load(std::move(code));
  const Executable &executable = loaded->executable;
  given.checkCounts(executable.arguments, executable.results.size());
  checkMemory(*device, executable.parameters, executable.workspaceBytes + executable.scratchBytes);

  std::vector<HostTensor> tensors;
  std::vector<void *> buffers;
  for (auto [number, parameter] : llvm::enumerate(executable.parameters)) {
    HostArray array = given.argument(number, {NumberType::of(parameter.type), parameter.extents});
    buffers.push_back(tensors.emplace_back(array.laidOutAs(parameter)).upload(*device));
  }
  Allocation workspace = device->allocate(executable.workspaceBytes);
  loaded->run(buffers, workspace.get(), nullptr);
  for (auto [number, place] : llvm::enumerate(executable.results)) {
    tensors[place].download(*device);
    given.deliver(number, HostArray(tensors[place]));
  }
}

bool holdsKernels(mlir::ModuleOp module) {
  return llvm::any_of(module.getOps<mlir::func::FuncOp>(), [](mlir::func::FuncOp function) {
    return function.getNumArguments() > 0 && function.getArgAttr(0, kernel::KernelDialect::kAlign);
  });
}

/// What `--conv-pipeline` makes of conv ops alone. Every choice has been made there.
Executable executableOfKernels(const RunOptions &given, Compilation &compilation) {
  mlir::ModuleOp module = compilation.module();
  TargetAttr stated = targetAround(module);
  if (!stated)
    refuse("the module holds kernels, but no conv.target");
  Target target = targetOf(stated);
  if (given.reference || (!given.target.empty() && Target::parse(given.target).name != target.name))
    refuse("the module has been compiled for ", target.name, ", and can run in no other way");
  compilation.run(
      [](mlir::OpPassManager &manager) { manager.addPass(createConvertKernelToTargetPass()); });
  Executable executable = executableOf(module, findEntry(module, given.entry).getName(), target);
  executable.check();
  return executable;
}

/// This needs no device, unless the target is to be the one that is present.
void emitFunction(const RunOptions &given, const Source &source, Compilation &compilation) {
  if (given.outputs.size() != 1 || !given.inputs.empty() || given.reference)
    refuse("--emit takes one --output, and neither --input nor --reference");
  if (holdsKernels(compilation.module()))
    return emitTo(given.outputs[0], given.emit, executableOfKernels(given, compilation));
  // For the remarks on what is left.
  compilation.raise();
  Target target = given.target.empty() ? Device::open("")->target() : Target::parse(given.target);
  emitTo(given.outputs[0], given.emit, compileAhead(source, given.entry, given.optionsFor(target)));
}

/// A convolution that is not raised runs as plain loops, and the user should know.
mlir::LogicalResult showRemark(mlir::Diagnostic &diagnostic) {
  if (diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error)
    return mlir::failure();
  bool isWarning = diagnostic.getSeverity() == mlir::DiagnosticSeverity::Warning;
  llvm::errs() << "conv-run: " << (isWarning ? "warning: " : "remark: ");
  if (auto at = diagnostic.getLocation()->findInstanceOf<mlir::FileLineColLoc>())
    llvm::errs() << at.getFilename().getValue() << ':' << at.getLine() << ':' << at.getColumn()
                 << ": ";
  llvm::errs() << diagnostic << '\n';
  return mlir::success();
}

void runOnHost(const RunOptions &given, Compilation &compilation) {
  compilation.run([&](mlir::OpPassManager &manager) {
    if (given.reference)
      return manager.addPass(createConvertConvToLinalgPass());
    manager.addPass(createSelection(given.optionsFor(Device::open(given.target)->target())));
    manager.addPass(createConvertConvToRuntimePass());
  });
  compilation.module()->removeAttr(ConvDialect::kTarget);
  HostProgram program(compilation, given.entry);
  given.checkCounts(program.parameters.size(), program.results.size());
  for (const ArrayType &result : program.results)
    if (!llvm::is_contained(result.extents, kDynamic))
      result.checkedBytes();

  std::vector<HostArray> arguments;
  for (auto [number, parameter] : llvm::enumerate(program.parameters))
    arguments.push_back(given.argument(number, parameter));
  for (auto [number, result] : llvm::enumerate(program.run(arguments)))
    given.deliver(number, result);
}

int run(llvm::ArrayRef<const char *> arguments) {
  RunOptions given;
  given.parse(arguments, "Compiles a function with convolutions, and runs it on tensors\n");
  Source source{readText(given.file), given.file};
  Compilation compilation(source);
  compilation.module().getContext()->getDiagEngine().registerHandler(showRemark);
  compilation.enter(given.entry);
  if (given.emit != Emission::Nothing) {
    emitFunction(given, source, compilation);
    return 0;
  }
  if (holdsKernels(compilation.module())) {
    Executable executable = executableOfKernels(given, compilation);
    std::shared_ptr<Device> device = Device::open(executable.target);
    runExecutable(given, device, std::move(executable));
    return 0;
  }
  if (!given.reference)
    compilation.raise();
  if (given.reference || !standsAlone(compilation.module())) {
    runOnHost(given, compilation);
    return 0;
  }
  std::shared_ptr<Device> device = Device::open(given.target);
  runExecutable(given, device,
                build(source, given.entry, given.optionsFor(device->target()), *device));
  return 0;
}

} // namespace
} // namespace conv

extern "C" int convRunMain(int argc, char **argv) {
  return conv::runTool("conv-run", [&] { return conv::run({argv, static_cast<size_t>(argc)}); });
}
