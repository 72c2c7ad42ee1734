#include "conv/Dialect/Conv/ConvOps.h"

#include "Syntax.h"
#include "Verifiers.h"
#include "conv/Dialect/Conv/AnySizes.h"
#include "conv/Dialect/Conv/ConstantFilters.h"
#include "conv/Dialect/Conv/Diagnostics.h"
#include "conv/Dialect/Conv/Problems.h"
#include "conv/Solvers/Selection.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace conv {

static int64_t padOf(Attribute pad) {
  auto number = dyn_cast<IntegerAttr>(pad);
  if (!number || !number.getType().isSignlessInteger(64))
    refuse("padding must list, for each spatial axis, a number or a [low, high] pair");
  return number.getInt();
}

static void readPadding(Convolution &conv, Attribute padding) {
  if (auto mode = dyn_cast<StringAttr>(padding)) {
    if (mode != "same" && mode != "valid")
      refuse("padding is '", mode.str(), "', but must be same, valid or a list of pads");
    conv.paddingMode = mode == "same" ? PaddingMode::Same : PaddingMode::Valid;
    return;
  }
  auto pads = cast<ArrayAttr>(padding);
  if (pads.size() != conv.windows.size())
    refuse("padding has ", pads.size(), " entries, but there are ", conv.windows.size(),
           " spatial axes");
  for (auto [window, pad] : llvm::zip(conv.windows, pads)) {
    auto pair = dyn_cast<ArrayAttr>(pad);
    bool isPair = pair && pair.size() == 2;
    window.padLow = padOf(isPair ? pair[0] : pad);
    window.padHigh = padOf(isPair ? pair[1] : pad);
  }
}

template <class Op> static float readLowpQuant(Op &op) {
  return op.getLowpQuant().value_or(APFloat(1.0F)).convertToFloat();
}

/// `op` is one of the three ops with a filter, or an adaptor of one.
template <class Op> static Convolution readConvolution(Op &op) {
  Convolution conv;
  conv.windows.resize(rankOf(op.getLayouts(), Direction::Forward) - 2);
  auto readList = [&](const char *name, std::optional<ArrayRef<int64_t>> list,
                      int64_t Window::*field) {
    if (list && list->size() != conv.windows.size())
      refuse(name, " has ", list->size(), " entries, but there are ", conv.windows.size(),
             " spatial axes");
    for (auto [window, value] : llvm::zip(conv.windows, list.value_or(ArrayRef<int64_t>())))
      window.*field = value;
  };
  readList("strides", op.getStrides(), &Window::stride);
  readList("dilations", op.getDilations(), &Window::dilation);
  readList("output_padding", op.getOutputPadding(), &Window::outputPad);
  if (Attribute padding = op.getPaddingAttr())
    readPadding(conv, padding);
  conv.groups = static_cast<int64_t>(op.getGroups().value_or(1));
  conv.transposed = op.getTransposed();
  conv.lowpQuant = readLowpQuant(op);
  return conv;
}

template <class Adaptor>
static Extents operandExtents(Adaptor &op, size_t index, Operand operand, Direction direction) {
  std::string letters = lettersOf(operand, direction, rankOf(op.getLayouts(), direction));
  return tensorOf(cast<RankedTensorType>(op.getOperands()[index].getType()),
                  cast<StringAttr>(op.getLayouts()[index]).getValue(), letters)
      .extents;
}

LogicalResult ForwardOp::inferReturnTypeComponents(MLIRContext *context,
                                                   std::optional<Location> location, Adaptor op,
                                                   SmallVectorImpl<ShapedTypeComponents> &shapes) {
  return reportErrors(location.value_or(UnknownLoc::get(context)), [&] {
    Extents y =
        readConvolution(op).outputExtents(operandExtents(op, 0, Operand::X, Direction::Forward),
                                          operandExtents(op, 1, Operand::W, Direction::Forward));
    shapes.emplace_back(ArrayRef(shapeOf(y, cast<StringAttr>(op.getLayouts()[2]).getValue(),
                                         dimensionLetters(y.size(), /*isFilter=*/false))));
  });
}

LogicalResult
BackwardBiasOp::inferReturnTypeComponents(MLIRContext *context, std::optional<Location> location,
                                          Adaptor op,
                                          SmallVectorImpl<ShapedTypeComponents> &shapes) {
  return reportErrors(location.value_or(UnknownLoc::get(context)), [&] {
    shapes.emplace_back(ArrayRef(operandExtents(op, 0, Operand::Y, Direction::BackwardBias)[1]));
  });
}

void ConvDialect::initialize() {
  addAttributes<LimitsAttr, StorageAttr, TargetAttr>();
  addOperations<ForwardOp, BackwardDataOp, BackwardWeightsOp, BackwardBiasOp, MapOp, ViewOp,
                YieldOp, CallOp>();
}

LogicalResult ConvDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  StringRef name = attribute.getName();
  return reportErrors(op->getLoc(), [&] {
    if (auto target = dyn_cast<TargetAttr>(attribute.getValue()); target && name == kTarget) {
      targetOf(target);
      parseMath(target.getMath());
    } else if (auto limits = dyn_cast<LimitsAttr>(attribute.getValue());
               limits && name == kLimits) {
      Preferences{parsePolicy(limits.getPolicy()), "", limits.getAlgorithm().str()}.check();
    } else if (name == kConstantFilter) {
      if (!isa<UnitAttr>(attribute.getValue()) || !isa<ForwardOp, BackwardDataOp>(op))
        refuse("has conv.constant_filter, which is a unit attribute for an op that reads a filter");
    } else if (name == kAnySizes) {
      checkAnySizes(op, attribute.getValue());
    } else if (name == kWidthMultiple || name == kWidthLimit) {
      checkWidthPromise(op, attribute);
    } else if (name != kLocal || !isa<UnitAttr>(attribute.getValue()) || !isa<ConvOp>(op)) {
      refuse("has the attribute ", name.str(), ", but the conv dialect knows only conv.target = ",
             "#conv.target<...>, conv.limits = #conv.limits<...> and, on its ops, conv.local, "
             "conv.any_sizes, conv.width_multiple and conv.width_limit");
    }
  });
}

LogicalResult ConvDialect::verifyRegionArgAttribute(Operation *op, unsigned /*region*/,
                                                    unsigned argument, NamedAttribute attribute) {
  auto result = dyn_cast<IntegerAttr>(attribute.getValue());
  if (attribute.getName() == kHoldsResult && result && result.getType().isSignlessInteger(64))
    return success();
  return op->emitError("argument ")
         << argument << " has the attribute " << attribute.getName()
         << ", but the conv dialect knows only conv.holds_result = <number>";
}

} // namespace conv

#include "conv/Dialect/Conv/ConvOpsDialect.cpp.inc"
#include "conv/Dialect/Conv/ConvOpsInterfaces.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "conv/Dialect/Conv/ConvOpsAttrs.cpp.inc"
#define GET_OP_CLASSES
#include "conv/Dialect/Conv/ConvOps.cpp.inc"
