#include "HostProgram.h"

#include "conv-c/Conv.h"
#include "conv/CodeGen/Refusals.h"
#include "conv/Dialect/Conv/Problems.h"
#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/ExecutionEngine/OptUtils.h"
#include "llvm/Support/TargetSelect.h"

using namespace mlir;

namespace conv {

func::FuncOp findEntry(ModuleOp module, std::string_view entry) {
  std::vector<std::string> names;
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic() && !function.isDeclaration())
      names.push_back(function.getName().str());
  return module.lookupSymbol<func::FuncOp>(chooseEntry(names, entry, "public function"));
}

static std::vector<Tensor> tensorsOf(TypeRange types) {
  std::vector<Tensor> tensors;
  for (Type type : types) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!tensor || tensor.getEncoding())
      refuse("beside other ops, arguments and results must be ranked tensors without an encoding");
    tensors.push_back(storedTensorOf(tensor));
  }
  return tensors;
}

/// A `cf.assert` that fails calls `puts` and then `abort`.
static int printFailure(const char *message) {
  return std::fprintf(stderr, "conv-run: error: %s\n", message);
}
[[noreturn]] static void stop() { std::_Exit(1); }

static llvm::orc::SymbolMap hostSymbols(llvm::orc::MangleAndInterner intern) {
  llvm::orc::SymbolMap symbols;
  auto add = [&](StringRef name, auto *function) {
    symbols[intern(name)] = {llvm::orc::ExecutorAddr::fromPtr(function),
                             llvm::JITSymbolFlags::Exported};
  };
  add("convCallExecutable", convCallExecutable);
  add("convCallExecutableStrided", convCallExecutableStrided);
  add("convCallSource", convCallSource);
  add("puts", printFailure);
  add("abort", stop);
  return symbols;
}

constexpr OrRefuse kOrRefuse{"cannot compile the module's other ops"};

HostProgram::HostProgram(Compilation &compilation, std::string_view entry) {
  ModuleOp module = compilation.module();
  func::FuncOp function = findEntry(module, entry);
  name = function.getName();
  parameters = tensorsOf(function.getArgumentTypes());
  results = tensorsOf(function.getResultTypes());

  DialectRegistry registry;
  registerHostInterfaces(registry);
  module.getContext()->appendDialectRegistry(registry);
  compilation.run(buildHostLowering);
  module.walk([](Operation *op) {
    if (!isa<ModuleOp>(op) && op->getDialect()->getNamespace() != "llvm" &&
        !isa<UnrealizedConversionCastOp>(op))
      refuse("upstream's lowerings leave '", op->getName().getStringRef().str(), "' behind");
  });

  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  std::unique_ptr<llvm::TargetMachine> machine =
      kOrRefuse(kOrRefuse(llvm::orc::JITTargetMachineBuilder::detectHost()).createTargetMachine());
  auto optimize = makeOptimizingTransformer(/*optLevel=*/2, /*sizeLevel=*/0, machine.get());
  engine = kOrRefuse(ExecutionEngine::create(
      module, {.transformer = optimize, .enablePerfNotificationListener = false}));
  engine->registerSymbols(hostSymbols);
  kOrRefuse(engine->lookupPacked(name));
}

HostProgram::~HostProgram() = default;

// A memref is passed as words: two pointers, an offset, its extents and its strides.
std::vector<HostTensor> HostProgram::run(std::vector<HostTensor> &arguments) {
  std::shared_ptr<Device> host = Device::open("cpu");
  Extents words, returned;
  for (HostTensor &argument : arguments) {
    auto address = reinterpret_cast<intptr_t>(argument.upload(*host));
    llvm::append_values(words, address, address, 0);
    llvm::append_range(words, argument.tensor.extents);
    llvm::append_range(words, argument.tensor.strides);
  }
  for (const Tensor &result : results)
    returned.resize(returned.size() + 3 + 2 * result.rank());
  auto pointers = llvm::to_vector_of<void *>(llvm::make_pointer_range(words));
  pointers.push_back(returned.data());
  kOrRefuse(engine->lookupPacked(name))(pointers.data());

  std::vector<HostTensor> tensors;
  ArrayRef<int64_t> rest = returned;
  for (const Tensor &result : results) {
    size_t rank = result.rank();
    Tensor tensor = Tensor::packed(result.type, rest.slice(3, rank).vec(), channelsFirst(rank));
    tensors.emplace_back(tensor).setContent(
        {std::bit_cast<const char *>(rest[1]), static_cast<size_t>(tensor.bytes())});
    rest = rest.drop_front(3 + 2 * rank);
  }
  return tensors;
}

} // namespace conv
