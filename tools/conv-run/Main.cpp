#include "Npy.h"
#include "common/Tool.h"
#include "conv/JIT/Solutions.h"

namespace conv {
namespace {

namespace cl = llvm::cl;

struct RunOptions : CompileFlags {
  Option<std::string> file{cl::Positional, Help("FILE.mlir"), cl::Required, shown};
  Option<std::string> entry{"entry", Help("The function to run, if there are several"), shown};
  cl::list<std::string> inputs{
      "input", Help("A .npy file for the next argument; the rest are random"), shown};
  cl::list<std::string> outputs{"output", Help("A .npy file for the next result"), shown};
};

void printSummary(size_t number, const HostTensor &result) {
  constexpr int kShown = 8;
  const Tensor &tensor = result.tensor;
  llvm::outs() << concat("result ", number, ": ", describe(tensor.extents), "x",
                         nameOf(tensor.type), " =");
  Extents index(tensor.rank(), 0);
  bool more = tensor.elements() > 0;
  for (int shown = 0; more && shown < kShown; ++shown, more = advance(index, tensor.extents))
    llvm::outs() << concat(" ", result.at(result.offsetOf(index)));
  llvm::outs() << (more ? " ...\n" : "\n");
}

int run(llvm::ArrayRef<const char *> arguments) {
  RunOptions given;
  given.parse(arguments, "Compiles a function of conv ops, and runs it on tensors\n");
  std::shared_ptr<Device> device = Device::open(given.target);
  std::unique_ptr<LoadedExecutable> loaded =
      device->load(build({readText(given.file), given.file}, given.entry,
                         given.optionsFor(device->target()), *device));

  const Executable &executable = loaded->executable;
  if (std::ssize(given.inputs) > executable.arguments)
    refuse("there are ", given.inputs.size(), " inputs, but the function takes ",
           executable.arguments);
  if (given.outputs.size() > executable.results.size())
    refuse("there are ", given.outputs.size(), " outputs, but the function gives ",
           executable.results.size());
  checkMemory(*device, executable.parameters, executable.workspaceBytes + executable.scratchBytes);

  std::vector<HostTensor> tensors;
  std::vector<void *> buffers;
  for (auto [number, parameter] : llvm::enumerate(executable.parameters)) {
    HostTensor &tensor = tensors.emplace_back(parameter);
    if (number < given.inputs.size())
      readNpy(given.inputs[number], tensor);
    else
      tensor.randomize(number);
    buffers.push_back(tensor.upload(*device));
  }
  Allocation workspace = device->allocate(executable.workspaceBytes);
  loaded->run(buffers, workspace.get(), nullptr);

  for (auto [number, place] : llvm::enumerate(executable.results)) {
    tensors[place].download(*device);
    if (number < given.outputs.size())
      writeNpy(given.outputs[number], tensors[place]);
    else
      printSummary(number, tensors[place]);
  }
  return 0;
}

} // namespace
} // namespace conv

extern "C" int convRunMain(int argc, char **argv) {
  return conv::runTool("conv-run", [&] { return conv::run({argv, static_cast<size_t>(argc)}); });
}
