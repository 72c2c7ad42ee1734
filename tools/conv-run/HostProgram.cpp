#include "HostProgram.h"

#include "conv-c/Conv.h"
#include "conv/CodeGen/Refusals.h"
#include "conv/Dialect/Conv/Problems.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/ExecutionEngine/OptUtils.h"
#include "mlir/Support/DebugStringHelper.h"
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

static std::optional<NumberType> numberTypeOf(Type type) {
  if (std::optional<ElementType> known = findElementType(type))
    return NumberType::of(*known);
  if (type.isF64() || type.isIndex())
    return NumberType{type.isF64() ? 'f' : 'i', 8};
  if (type.isInteger(1))
    return NumberType{'b', 1};
  for (unsigned bytes : {1, 2, 4, 8})
    if (type.isInteger(8 * bytes))
      return NumberType{type.isUnsignedInteger() ? 'u' : 'i', bytes};
  return std::nullopt;
}

static std::vector<ArrayType> arrayTypesOf(TypeRange types, std::string_view kind) {
  std::vector<ArrayType> arrays;
  for (auto [number, type] : llvm::enumerate(types)) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    auto buffer = dyn_cast<MemRefType>(type);
    bool isPacked =
        (tensor && !tensor.getEncoding()) || (buffer && buffer.getLayout().isIdentity());
    std::optional<NumberType> element = numberTypeOf(isPacked ? getElementTypeOrSelf(type) : type);
    if (!element)
      refuse(kind, " ", number, " is ", debugString(type), ", but beside other ops it must be a ",
             "number that NumPy has or a bf16, or a ranked and packed array of them");
    arrays.push_back({*element, isPacked ? cast<ShapedType>(type).getShape().vec() : Extents()});
  }
  return arrays;
}

/// Results are then all memrefs, whose words have one size.
static void returnScalarsAsTensors(func::FuncOp function) {
  auto asArray = [](Type type) -> Type {
    return isa<ShapedType>(type) ? type : RankedTensorType::get({}, type);
  };
  function.getContext()->loadDialect<tensor::TensorDialect>();
  for (auto end : function.getOps<func::ReturnOp>()) {
    ImplicitLocOpBuilder b(end.getLoc(), end);
    for (OpOperand &result : end->getOpOperands())
      if (Type type = result.get().getType(); type != asArray(type))
        result.set(tensor::FromElementsOp::create(b, asArray(type), result.get()));
  }
  function.setType(FunctionType::get(function.getContext(), function.getArgumentTypes(),
                                     llvm::map_to_vector(function.getResultTypes(), asArray)));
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
  parameters = arrayTypesOf(function.getArgumentTypes(), "argument");
  results = arrayTypesOf(function.getResultTypes(), "result");
  for (auto [number, type] : llvm::enumerate(function.getArgumentTypes())) {
    areScalars.push_back(!isa<ShapedType>(type));
    if (isa<MemRefType>(type) && function.getNumResults() == 0) {
      writtenArgument = number;
      results = {parameters[number]};
    }
  }
  returnScalarsAsTensors(function);

  DialectRegistry registry;
  registerHostInterfaces(registry);
  module.getContext()->appendDialectRegistry(registry);
  bool frees =
      module.walk([](memref::DeallocOp) { return WalkResult::interrupt(); }).wasInterrupted();
  compilation.run([&](OpPassManager &manager) { buildHostLowering(manager, frees); });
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
std::vector<HostArray> HostProgram::run(std::vector<HostArray> &arguments) {
  std::vector<Extents> descriptors(arguments.size());
  std::vector<void *> pointers;
  for (auto [argument, words, isScalar] : llvm::zip(arguments, descriptors, areScalars)) {
    if (isScalar) {
      pointers.push_back(argument.bytes.data());
      continue;
    }
    const Extents &extents = argument.extents;
    auto address = reinterpret_cast<intptr_t>(argument.bytes.data());
    words = {address, address, 0};
    llvm::append_range(words, extents);
    llvm::append_range(
        words, Tensor::packed(ElementType::I8, extents, channelsFirst(extents.size())).strides);
    llvm::append_range(pointers, llvm::make_pointer_range(words));
  }
  Extents returned;
  for (const ArrayType &result : results)
    returned.resize(returned.size() + 3 + 2 * result.extents.size());
  pointers.push_back(returned.data());
  kOrRefuse(engine->lookupPacked(name))(pointers.data());
  if (writtenArgument)
    return {arguments[*writtenArgument]};

  std::vector<HostArray> arrays;
  ArrayRef<int64_t> rest = returned;
  for (const ArrayType &result : results) {
    size_t rank = result.extents.size();
    HostArray &array = arrays.emplace_back(ArrayType{result.element, rest.slice(3, rank).vec()});
    std::copy_n(std::bit_cast<const std::byte *>(rest[1]), array.bytes.size(), array.bytes.begin());
    rest = rest.drop_front(3 + 2 * rank);
  }
  return arrays;
}

} // namespace conv
