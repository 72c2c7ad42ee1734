// Compiling the variants of a convolution that takes any size.
#include "KernelCache.h"
#include "conv/Dialect/Conv/AnySizes.h"
#include "conv/Dialect/Conv/Problems.h"
#include "conv/JIT/AnySizes.h"
#include "conv/JIT/Compilation.h"
#include "conv/Problem/HostLimits.h"
#include "conv/Problem/Log.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace conv {

static ConvOp onlyOpOf(ModuleOp module) {
  auto function = *module.getOps<func::FuncOp>().begin();
  auto op = dyn_cast<ConvOp>(function.front().front());
  if (!op || !function.getBody().hasOneBlock() ||
      !llvm::hasSingleElement(function.front().without_terminator()) ||
      !llvm::equal(function.front().getTerminator()->getOperands(), op->getResults()))
    throw NeedsExactSizes("the function does more than one conv op");
  return op;
}

static Source printed(ModuleOp module, const std::string &name) {
  Source source{"", name};
  llvm::raw_string_ostream(source.text) << module;
  return source;
}

static void checkGeneralSolverIsAllowed(const Preferences &preferences, ConvOp op) {
  Preferences narrowed = preferences;
  if (narrowed.solver.empty() && narrowed.algorithm.empty())
    narrowed.solver = op.getSolver().value_or("").str();
  bool sumsBias = op.getDirection() == Direction::BackwardBias;
  if (llvm::none_of(allSolvers(), [&](const Solver *solver) {
        return takesAnySize(*solver) && narrowed.allows(*solver) &&
               (sumsBias || narrowed.policy == Policy::Auto);
      }))
    throw NeedsExactSizes("the options leave no solver that has general kernels");
}

GeneralSource::GeneralSource(const Source &given, std::string_view entry, CompileOptions with)
    : options(std::move(with)) {
  runWithRoomToCompile([&] {
    Compilation compilation(given);
    compilation.enter(entry);
    compilation.raise();
    compilation.keepOnly(entry);
    ConvOp op = onlyOpOf(compilation.module());
    checkGeneralSolverIsAllowed(options.preferences, op);
    source = printed(compilation.module(), given.name);

    Extents stated = statedSizesOf(op), valid = stated;
    bool isOpen = llvm::is_contained(stated, kDynamic);
    sample = isOpen ? Extents() : stated;
    problem = conv::problemOf(op);
    ranges = callRangesOf(problem);
    for (auto [size, range] : llvm::zip(valid, ranges))
      size = size == kDynamic ? range.low : size;
    ranges[0].low = 0;
    for (auto [size, range] : llvm::zip(stated, ranges))
      range = isOpen && size != kDynamic ? Interval{size, size} : range;
    resize(op, valid);
    problem = conv::problemOf(op);
    op->removeAttr(kWidthMultiple);
    op->removeAttr(kWidthLimit);
    // Refuses tensors that are not packed.
    op->setAttr(kAnySizes, DenseI64ArrayAttr::get(op.getContext(),
                                                  llvm::to_vector(llvm::seq(std::ssize(valid)))));
    generalProblemOf(op);
  });
  options.shapes = Shapes::Exact;
  cutIntoClasses();
}

static Source sourceWithoutUnits(const Call &call) {
  call.check();
  std::optional<Call> roomy = withoutUnitSizes(call);
  if (!roomy)
    throw NeedsExactSizes("x or y is not packed");
  return sourceWithFactorsOf(*roomy);
}

GeneralSource::GeneralSource(const Call &call, const CompileOptions &options)
    : GeneralSource(sourceWithoutUnits(call), "", options) {
  sample = callSizesOf(call.problem);
  factors = factorsOf(call);
}

template <class... Given>
static std::optional<GeneralSource> generalOrNothing(const Given &...given) {
  try {
    return GeneralSource(given...);
  } catch (const NeedsExactSizes &error) {
    logAt(LogLevel::Warning, "each size is compiled on its own, because of ", error.what());
    return std::nullopt;
  }
}

std::optional<GeneralSource> GeneralSource::of(const Call &call, const CompileOptions &options) {
  return generalOrNothing(call, options);
}

std::optional<GeneralSource> GeneralSource::of(const Source &source, std::string_view entry,
                                               const CompileOptions &options) {
  if (options.shapes == Shapes::Any)
    return generalOrNothing(source, entry, options);
  // Parsing takes time, and text without the character has no open extent.
  if (source.text.find('?') == std::string::npos && !source.text.starts_with("ML\xefR"))
    return std::nullopt;
  try {
    GeneralSource general(source, entry, options);
    return general.sample.empty() ? std::optional(std::move(general)) : std::nullopt;
  } catch (const NeedsExactSizes &) {
    return std::nullopt;
  }
}

Source GeneralSource::sourceAt(const Extents &sizes, std::optional<SizeClass> general) const {
  return withRoomToCompile([&] {
    Compilation compilation(source);
    ConvOp op = onlyOpOf(compilation.module());
    resize(op, sizes);
    auto function = cast<func::FuncOp>(op->getParentOp());
    function.setType(FunctionType::get(op.getContext(), function.front().getArgumentTypes(),
                                       op->getResultTypes()));
    op->removeAttr(kAnySizes);
    op->removeAttr(kWidthMultiple);
    op->removeAttr(kWidthLimit);
    SmallVector<int64_t> open;
    for (auto [number, range] : llvm::enumerate(ranges))
      if (range.low < range.high)
        open.push_back(static_cast<int64_t>(number));
    if (general)
      op->setAttr(kAnySizes, DenseI64ArrayAttr::get(op.getContext(), open));
    if (int64_t multiple = general ? stepOf(*general).widthMultiple : 1; multiple > 1)
      op->setAttr(kWidthMultiple, Builder(op).getI64IntegerAttr(multiple));
    if (int64_t limit = general ? stepOf(*general).widthLimit : kMaxExtent; limit < kMaxExtent)
      op->setAttr(kWidthLimit, Builder(op).getI64IntegerAttr(limit));
    return printed(compilation.module(), source.name);
  });
}

Source GeneralSource::sourceOf(SizeClass sizes) const {
  return sourceAt(typicalSizesOf(sizes), sizes);
}

Problem GeneralSource::problemOf(SizeClass sizes) const {
  return withRoomToCompile(
      [&] { return generalProblemOf(onlyOpOf(Compilation(sourceOf(sizes)).module())); });
}

Executable GeneralSource::compileOnce(const Source &text, const CompileOptions &with,
                                      Device *device) const {
  CacheEntry entry(with, concat("variant", device ? " on a device\n" : "\n", text.text));
  std::optional<std::string> bytes = entry.read();
  Executable executable = bytes    ? Executable::deserialize(*bytes)
                          : device ? compileFor(*device, text, with)
                                   : withRoomToCompile([&] { return compile(text, "", with); });
  if (!bytes)
    entry.write(executable.serialize());
  if (!executable.factors.empty() && !factors.empty())
    executable.factors = factors;
  return executable;
}

CompileOptions GeneralSource::generalOptions() const {
  CompileOptions with = options;
  with.target.maxAllocation = kSaturated;
  return with;
}

std::optional<Executable> GeneralSource::variantOf(SizeClass sizes, Device *device) const {
  try {
    Executable variant = compileOnce(sourceOf(sizes), generalOptions(), device);
    if (std::optional<int64_t> most = options.preferences.workspaceLimit)
      variant.limits.push_back({"the bytes of workspace", variant.workspaceBytes, *most});
    Size count = 1;
    for (auto [number, range] : llvm::enumerate(variant.sizeRanges))
      count *= Size::symbol(static_cast<int64_t>(number), range.low, range);
    if (sizes.number > 0)
      variant.limits.insert(variant.limits.begin(),
                            {"the pixels of the batch", count, stepOf(sizes).mostPixels});
    return variant;
  } catch (const Error &error) {
    if (error.status != Status::UnsupportedOp)
      throw;
    logAt(LogLevel::Info, "sizes of class ", sizes.number,
          " have no general kernel: ", error.what());
    return std::nullopt;
  }
}

Executable GeneralSource::exactVariantOf(std::span<const int64_t> sizes, Device *device) const {
  Extents fixed(sizes.begin(), sizes.end());
  Executable variant = compileOnce(sourceAt(fixed, std::nullopt), options, device);
  logAt(LogLevel::Warning, "no general kernel takes the sizes ", join(sizes, "x"),
        ", so they are compiled on their own");
  for (int64_t size : sizes)
    variant.sizeRanges.push_back({size, size});
  return variant;
}

Executable GeneralSource::whole(Device *device) const {
  std::vector<Executable> variants;
  for (SizeClass sizes : allClasses())
    if (std::optional<Executable> variant = variantOf(sizes, device))
      variants.push_back(std::move(*variant));
  if (variants.empty() || (ranges[0].high > 0 && variants.back().sizeRanges[0].high == 0))
    throw NeedsExactSizes("no general kernel applies under these options");
  Executable first = std::move(variants.front());
  first.variants.assign(variants.begin() + 1, variants.end());
  return first;
}

std::pair<Executable, std::optional<SizeClass>>
GeneralSource::variantFor(std::span<const int64_t> sizes, Device *device) const {
  for (std::optional tried = classOf(sizes); tried; tried = classAfter(*tried))
    if (std::optional<Executable> variant = variantOf(*tried, device);
        variant && variant->takes(sizes))
      return {std::move(*variant), tried};
  return {exactVariantOf(sizes, device), std::nullopt};
}

} // namespace conv
