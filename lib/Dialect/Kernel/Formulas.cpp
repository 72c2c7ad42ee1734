#include "conv/Dialect/Kernel/Formulas.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace conv::kernel {

constexpr StringLiteral kSizeLimits = "kernel.limits", kKernelArguments = "kernel.arguments";

template <class Wanted> static Wanted expectAttribute(Attribute attribute) {
  auto found = dyn_cast_if_present<Wanted>(attribute);
  if (!found)
    refuse("has a malformed formula, limit or argument");
  return found;
}

static Attribute attributeOf(Builder b, const Size &size) {
  return size.isConstant() ? Attribute(b.getI64IntegerAttr(size))
                           : b.getDenseI64ArrayAttr(wordsOf(size));
}

static Size sizeIn(Attribute attribute) {
  if (auto constant = dyn_cast_if_present<IntegerAttr>(attribute))
    return constant.getValue().getSExtValue();
  ArrayRef<int64_t> words = expectAttribute<DenseI64ArrayAttr>(attribute);
  return sizeOfWords({words.data(), words.size()});
}

ArrayAttr formulasAttrOf(MLIRContext *context, const Sizes &sizes) {
  if (std::ranges::all_of(sizes, &Size::isConstant))
    return nullptr;
  Builder b(context);
  return b.getArrayAttr(
      llvm::map_to_vector(sizes, [&](const Size &size) { return attributeOf(b, size); }));
}

Sizes formulasIn(Attribute attribute) {
  Sizes sizes;
  for (Attribute formula : expectAttribute<ArrayAttr>(attribute))
    sizes.push_back(sizeIn(formula));
  return sizes;
}

std::vector<Size *> sizesIn(View &view) {
  std::vector<Size *> sizes{&view.address.offset};
  for (Dimension &dim : view.dims)
    sizes.insert(sizes.end(), {&dim.extent, &dim.stride});
  return sizes;
}

std::vector<Size *> sizesIn(std::vector<Axis> &axes) {
  std::vector<Size *> sizes(axes.size());
  std::ranges::transform(axes, sizes.begin(), [](Axis &axis) { return &axis.extent; });
  return sizes;
}

std::vector<Size *> sizesIn(Launch &launch) {
  std::vector<Size *> sizes{&launch.blocks};
  for (TensorMap &map : launch.maps) {
    sizes.push_back(&map.offset);
    for (Sizes *list : {&map.extents, &map.strides, &map.upperCorner})
      llvm::append_range(sizes, llvm::make_pointer_range(*list));
  }
  return sizes;
}

static Sizes valuesAt(const std::vector<Size *> &sizes) {
  auto values = llvm::make_pointee_range(sizes);
  return {values.begin(), values.end()};
}

void keepFormulas(Operation *op, const std::vector<Size *> &sizes) {
  if (ArrayAttr formulas = formulasAttrOf(op->getContext(), valuesAt(sizes)))
    op->setAttr(kFormulas, formulas);
}

void restoreFormulas(Operation *op, const std::vector<Size *> &sizes) {
  Attribute attribute = op->getDiscardableAttr(kFormulas);
  if (!attribute)
    return;
  Sizes formulas = formulasIn(attribute);
  if (Extents own = typicalOf(valuesAt(sizes)); typicalOf(formulas) != own)
    refuse("has formulas that come to ", join(typicalOf(formulas), ", "), ", but the numbers ",
           join(own, ", "));
  for (auto [size, formula] : llvm::zip(sizes, formulas))
    *size = formula;
}

static SmallVector<DictionaryAttr> recordsOf(Operation *op, StringRef name) {
  Attribute list = op->getDiscardableAttr(name);
  if (!list)
    return {};
  return llvm::map_to_vector(expectAttribute<ArrayAttr>(list), expectAttribute<DictionaryAttr>);
}

void keepLimits(Operation *op, const std::vector<SizeLimit> &limits) {
  Builder b(op->getContext());
  llvm::SetVector<Attribute> records;
  for (const auto &[what, value, most] : limits)
    records.insert(b.getDictionaryAttr({{"what", b.getStringAttr(what)},
                                        {"value", attributeOf(b, value)},
                                        {"most", b.getI64IntegerAttr(most)}}));
  if (!limits.empty())
    op->setAttr(kSizeLimits, b.getArrayAttr(records.getArrayRef()));
}

std::vector<SizeLimit> limitsOf(Operation *op) {
  std::vector<SizeLimit> limits;
  for (DictionaryAttr record : recordsOf(op, kSizeLimits))
    limits.push_back({expectAttribute<StringAttr>(record.get("what")).str(),
                      sizeIn(record.get("value")), sizeIn(record.get("most"))});
  return limits;
}

void keepArguments(Operation *op, const std::vector<KernelArgument> &arguments) {
  Builder b(op->getContext());
  SmallVector<Attribute> records;
  for (const auto &[kind, value] : arguments)
    records.push_back(
        b.getDictionaryAttr({{"kind", b.getI64IntegerAttr(static_cast<int64_t>(kind))},
                             {"value", attributeOf(b, value)}}));
  if (!arguments.empty())
    op->setAttr(kKernelArguments, b.getArrayAttr(records));
}

std::vector<KernelArgument> argumentsOf(Operation *op) {
  std::vector<KernelArgument> arguments;
  for (DictionaryAttr record : recordsOf(op, kKernelArguments))
    arguments.push_back({static_cast<KernelArgument::Kind>(sizeIn(record.get("kind")).typical()),
                         sizeIn(record.get("value"))});
  return arguments;
}

} // namespace conv::kernel
