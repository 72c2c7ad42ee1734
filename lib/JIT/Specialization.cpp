// Compiling a runtime call's source, once its buffers are known.
#include "conv/Dialect/Conv/Problems.h"
#include "conv/JIT/AnySizes.h"
#include "conv/JIT/Compilation.h"
#include "conv/JIT/Solutions.h"
#include "conv/Problem/HostLimits.h"
#include "conv/Problem/Log.h"
#include "conv/Runtime/HostCall.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace conv {

/// Gives `value` the extents and then the strides at the front of `shapes`, and drops them there.
static void specialize(Value value, const void *address, ArrayRef<int64_t> &shapes) {
  auto stated = cast<RankedTensorType>(value.getType());
  size_t rank = stated.getRank();
  if (shapes.size() < 2 * rank)
    refuse("the call gives too few extents and strides");
  Tensor tensor{elementTypeOf(stated.getElementType()), shapes.take_front(rank).vec(),
                shapes.slice(rank, rank).vec(),
                std::gcd(reinterpret_cast<intptr_t>(address), kFullAlignment)};
  shapes = shapes.drop_front(2 * rank);
  Attribute encoding;
  if (!tensor.isPacked(channelsFirst(rank)) || tensor.alignment < kFullAlignment)
    encoding = StorageAttr::get(value.getContext(), tensor.strides, tensor.alignment);
  value.setType(RankedTensorType::get(tensor.extents, stated.getElementType(), encoding));
}

/// The general kernels of `source` at its own sizes, of which those that were `stated` are fixed.
static std::optional<Executable> generalCodeOf(const Source &source, const Extents &stated,
                                               const CompileOptions &options, Device &device) {
  if (!llvm::is_contained(stated, kDynamic))
    return std::nullopt;
  try {
    GeneralSource general(source, "", options);
    for (auto [number, size] : llvm::enumerate(stated))
      if (size != kDynamic)
        general.fix(number);
    return general.variantFor(general.sample, &device).first.at(general.sample);
  } catch (const NeedsExactSizes &error) {
    logAt(LogLevel::Info, "each size is compiled on its own, because of ", error.what());
    return std::nullopt;
  }
}

static Executable specializeAndBuild(std::string_view text, std::span<void *const> buffers,
                                     std::span<const int64_t> shapes) {
  Compilation compilation({std::string(text)});
  ModuleOp module = compilation.module();
  auto function = module.lookupSymbol<func::FuncOp>(compilation.keepOnly(""));
  SmallVector<Value> tensors(function.getArguments());
  ValueRange results = function.front().getTerminator()->getOperands();
  auto holder = llvm::find_if(function.getArguments(), [&](BlockArgument argument) {
    return function.getArgAttr(argument.getArgNumber(), ConvDialect::kHoldsResult);
  });
  bool isInPlace = holder != function.getArguments().end() && results.size() == 1;
  if (!isInPlace)
    llvm::append_range(tensors, results);
  if (tensors.size() != buffers.size() ||
      !llvm::all_of(ValueRange(tensors).getTypes(), llvm::IsaPred<RankedTensorType>))
    refuse("the source must be a function with a tensor for each of the ", buffers.size(),
           " buffers");
  Extents stated;
  function.walk([&](ConvOp op) { stated = callSizesOf(problemOf(op)); });
  ArrayRef<int64_t> rest(shapes.data(), shapes.size());
  for (auto [tensor, address] : llvm::zip(tensors, buffers))
    specialize(tensor, address, rest);
  if (isInPlace)
    results.front().setType(holder->getType());
  function.setType(
      FunctionType::get(module.getContext(), function.front().getArgumentTypes(), results));

  Source source;
  llvm::raw_string_ostream(source.text) << module;
  CompileOptions options = optionsOf(module->getAttrOfType<TargetAttr>(ConvDialect::kTarget), {});
  Device &device = sharedDevice(options.target.name);
  std::optional<Executable> general = generalCodeOf(source, stated, options, device);
  return general ? std::move(*general) : build(source, "", options, device);
}

Executable buildSpecialized(std::string_view text, std::span<void *const> buffers,
                            std::span<const int64_t> shapes) {
  return withRoomToCompile([&] { return specializeAndBuild(text, buffers, shapes); });
}

} // namespace conv
