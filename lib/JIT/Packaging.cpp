// The executable of a function whose kernels have been compiled.
#include "conv/Dialect/Conv/Problems.h"
#include "conv/Dialect/Kernel/Formulas.h"
#include "conv/Dialect/Kernel/Launches.h"
#include "conv/JIT/Compilation.h"

using namespace mlir;

namespace conv {

static void addParameter(Executable &executable, func::FuncOp function, unsigned index) {
  using kernel::KernelDialect;
  auto type = dyn_cast<MemRefType>(function.getArgument(index).getType());
  auto alignment = function.getArgAttrOfType<IntegerAttr>(index, KernelDialect::kAlign);
  if (!type || !type.isStrided() || !alignment)
    refuse("argument ", index, " must be a strided memref with a kernel.align");
  SmallVector<int64_t> strides = type.getStridesAndOffset().first;
  // MLIR leaves open the strides outside an extent of zero.
  if (llvm::is_contained(type.getShape(), 0))
    std::ranges::replace(strides, ShapedType::kDynamic, 0);
  executable.parameters.push_back({elementTypeOf(type.getElementType()), type.getShape().vec(),
                                   Extents(strides.begin(), strides.end()), alignment.getInt()});
  if (!function.getArgAttr(index, KernelDialect::kWriteOnly))
    ++executable.arguments;
  if (auto result = function.getArgAttrOfType<IntegerAttr>(index, KernelDialect::kResult)) {
    if (result.getValue().uge(function.getNumArguments()))
      refuse("argument ", index, " cannot hold result ", result.getInt());
    executable.results.resize(std::max<size_t>(executable.results.size(), result.getInt() + 1));
    executable.results[result.getInt()] = index;
  }
}

static void addLaunches(Executable &executable, func::FuncOp function, DictionaryAttr entries,
                        bool isGpu) {
  Operation *currentLoop = nullptr;
  function.walk([&](Operation *op) {
    if (!isa<kernel::LaunchOp, kernel::CallAsmOp>(op))
      return;
    Launch &launch =
        executable.launches.emplace_back(kernel::readLaunch(op, function.getNumArguments()));
    if (auto offset = entries.getAs<IntegerAttr>(launch.kernel))
      launch.entryOffset = offset.getInt();
    else if (isa<kernel::LaunchOp>(op) && (executable.binary.empty() || !isGpu))
      refuse("the module has no machine code for ", launch.kernel, "; that takes emit=binary");
    auto repeat = dyn_cast<kernel::RepeatOp>(op->getParentOp());
    if (std::exchange(currentLoop, op->getParentOp()) != op->getParentOp())
      executable.loops.push_back({0, repeat ? static_cast<int64_t>(repeat.getTurns()) : 1});
    ++executable.loops.back().launches;
  });
}

/// Puts formulas in the place of the typical numbers that the types have given.
static void addSizes(Executable &executable, func::FuncOp function, ArrayRef<int64_t> ranges) {
  for (; ranges.size() > 1; ranges = ranges.drop_front(2))
    executable.sizeRanges.push_back({ranges[0], ranges[1]});
  executable.limits = kernel::limitsOf(function);
  for (auto [index, parameter] : llvm::enumerate(executable.parameters))
    if (Attribute formulas = function.getArgAttr(index, kernel::kFormulas)) {
      Sizes numbers = kernel::formulasIn(formulas);
      if (numbers.size() != 2 * parameter.rank())
        refuse("argument ", index, " needs a formula for each extent and each stride");
      auto strides = numbers.end() - std::ssize(parameter.strides);
      parameter.setSizes({numbers.begin(), strides}, {strides, numbers.end()});
    }
  if (Attribute bytes = function.getArgAttr(executable.parameters.size(), kernel::kFormulas))
    executable.workspaceBytes = productOf(kernel::formulasIn(bytes));
}

/// The first launch that names a part is the one that fills it.
static void addKeptParts(Executable &executable, ArrayRef<int64_t> parts) {
  int64_t workspace = std::ssize(executable.parameters);
  for (; parts.size() > 1; parts = parts.drop_front(2)) {
    int64_t place = parts[0] == 0 ? workspace : workspace + 1 + parts[0] / kWorkspaceUnit;
    auto first = llvm::find_if(executable.launches, [&](const Launch &launch) {
      return llvm::is_contained(launch.buffers, place);
    });
    executable.kept.push_back({first - executable.launches.begin(), place, parts[1]});
  }
}

Executable executableOf(ModuleOp module, std::string_view entry, const Target &target) {
  auto function = module.lookupSymbol<func::FuncOp>(entry);
  Executable executable{target.name, target.features};
  for (unsigned index = 0; index + 1 < function.getNumArguments(); ++index)
    addParameter(executable, function, index);
  auto workspace = function.getNumArguments() > 0
                       ? dyn_cast<MemRefType>(function.getArgumentTypes().back())
                       : nullptr;
  if (!workspace || !workspace.hasStaticShape())
    refuse("the last argument must be the workspace");
  executable.workspaceBytes = workspace.getNumElements();
  for (auto scratch : function.getOps<kernel::ScratchOp>())
    executable.scratchBytes = std::max(executable.scratchBytes, scratch.getType().getNumElements());
  auto entries = DictionaryAttr::get(module.getContext());
  for (auto binary : module.getOps<kernel::BinaryOp>()) {
    executable.binary = binary.getCode();
    entries = binary.getEntries();
  }
  addLaunches(executable, function, entries, target.isGpu());
  if (auto parts = function->getAttrOfType<DenseI64ArrayAttr>(kernel::kKept))
    addKeptParts(executable, parts);
  if (auto ranges = function->getAttrOfType<DenseI64ArrayAttr>(kernel::kSizeRanges))
    addSizes(executable, function, ranges);
  for (const Launch &launch : executable.launches)
    if (llvm::any_of(launch.arguments, std::mem_fn(&KernelArgument::isFactor)))
      executable.factors = {1, 0};
  return executable;
}

} // namespace conv
