#include "conv/Problem/Convolution.h"

#include "conv/Problem/Error.h"

namespace conv {

std::string describe(const Extents &extents) {
  std::vector<std::string> words;
  words.reserve(extents.size());
  for (int64_t extent : extents)
    words.push_back(extent == kDynamic ? "?" : std::to_string(extent));
  return join(words, "x");
}

static void checkRange(std::string_view what, int64_t value, int64_t least, int64_t most) {
  if (value < least)
    refuse(what, " is ", value, ", but must be at least ", least);
  if (value > most)
    refuse(what, " is ", value, ", past the limit of ", most);
}

static void checkExtents(const Extents &extents, size_t rank, bool isFilter) {
  std::string_view name = isFilter ? "filter" : "input";
  if (extents.size() != rank)
    refuse(name, " has rank ", extents.size(), ", but a ", rank - 2, "-D convolution needs ", rank);
  std::string letters = dimensionLetters(rank, isFilter);
  for (size_t dim = 0; dim < rank; ++dim)
    if (extents[dim] != kDynamic)
      checkRange(concat(name, " extent ", letters[dim]), extents[dim], letters[dim] == 'n' ? 0 : 1,
                 kMaxExtent);
}

static void checkWindow(const Window &window, char axis, bool transposed) {
  checkRange(concat("stride along ", axis), window.stride, 1, kMaxWindowValue);
  checkRange(concat("dilation along ", axis), window.dilation, 1, kMaxWindowValue);
  for (int64_t pad : {window.padLow, window.padHigh})
    checkRange(concat("padding along ", axis), pad, 0, kMaxWindowValue);
  checkRange(concat("output padding along ", axis), window.outputPad, 0, kMaxWindowValue);
  if (transposed && window.outputPad >= std::max(window.stride, window.dilation))
    refuse("output padding along ", axis, " is ", window.outputPad,
           ", but must be below the stride (", window.stride, ") or the dilation (",
           window.dilation, ")");
}

static int64_t outputChannels(const Convolution &conv, const Extents &x, const Extents &w) {
  checkRange("group count", conv.groups, 1, kMaxExtent);
  if (w[0] != kDynamic && w[0] % conv.groups != 0)
    refuse(conv.groups, " groups do not divide the filter's ", w[0],
           conv.transposed ? " input" : " output", " channels");
  int64_t ofAllGroups = w[1] == kDynamic ? kDynamic : saturatingMultiply(w[1], conv.groups);
  int64_t expected = conv.transposed ? w[0] : ofAllGroups;
  if (x[1] != kDynamic && expected != kDynamic && x[1] != expected)
    refuse("input has ", x[1], " channels, but filter expects ", expected,
           conv.groups > 1 && !conv.transposed ? concat(" (", conv.groups, " groups of ", w[1], ")")
                                               : "");
  return conv.transposed ? ofAllGroups : w[0];
}

static Window padded(Window window, PaddingMode mode, int64_t input, int64_t taps) {
  if (mode == PaddingMode::Explicit)
    return window;
  int64_t covered = (ceilDiv(input, window.stride) - 1) * window.stride + window.span(taps);
  int64_t total = mode == PaddingMode::Same ? std::max<int64_t>(covered - input, 0) : 0;
  window.padLow = total / 2;
  window.padHigh = total - window.padLow;
  return window;
}

static int64_t outputExtent(const Window &window, bool transposed, int64_t input, int64_t taps,
                            char axis) {
  int64_t pads = window.padLow + window.padHigh, span = window.span(taps);
  if (transposed) {
    int64_t uncropped = window.stride * (input - 1) + span + window.outputPad;
    if (uncropped <= pads)
      refuse("along ", axis, ", padding of ", pads, " crops away all ", uncropped, " outputs");
    return uncropped - pads;
  }
  if (input + pads < span)
    refuse("along ", axis, ", the filter spans ", span, ", but the padded input only ",
           input + pads);
  return (input + pads - span) / window.stride + 1;
}

Extents Convolution::outputExtents(const Extents &x, const Extents &w) const {
  if (windows.empty() || windows.size() > 3)
    refuse("a convolution has 1 to 3 spatial axes, not ", windows.size());
  if (transposed && paddingMode == PaddingMode::Same)
    refuse("a transposed convolution takes explicit or 'valid' padding, not 'same'");
  size_t rank = windows.size() + 2;
  checkExtents(x, rank, /*isFilter=*/false);
  checkExtents(w, rank, /*isFilter=*/true);

  Extents y{x[0], outputChannels(*this, x, w)};
  std::string letters = dimensionLetters(rank, /*isFilter=*/false);
  for (size_t dim = 2; dim < rank; ++dim) {
    const Window &window = windows[dim - 2];
    checkWindow(window, letters[dim], transposed);
    y.push_back(x[dim] == kDynamic || w[dim] == kDynamic
                    ? kDynamic
                    : outputExtent(padded(window, paddingMode, x[dim], w[dim]), transposed, x[dim],
                                   w[dim], letters[dim]));
  }
  return y;
}

Convolution Convolution::withExplicitPads(const Extents &x, const Extents &w) const {
  Convolution result = *this;
  result.paddingMode = PaddingMode::Explicit;
  for (size_t axis = 0; axis < windows.size(); ++axis)
    result.windows[axis] = padded(windows[axis], paddingMode, x[axis + 2], w[axis + 2]);
  return result;
}

bool givesResult(ElementType operands, ElementType result) {
  if (isFloat8(operands))
    return !isInteger(result);
  return result == operands || result == widened(operands) || result == ElementType::F32;
}

void checkTypes(ElementType first, ElementType second, ElementType result) {
  if (first != second)
    refuse("operands have types ", nameOf(first), " and ", nameOf(second), ", which must agree");
  if (!isOperandType(first))
    refuse("operands may be f32, f16, bf16, fp8 or i8, not ", nameOf(first));
  ElementType natural = isInteger(first) ? widened(first) : first;
  if (!givesResult(first, result))
    refuse(nameOf(first), " operands give ", nameOf(natural),
           isFloat8(first)               ? " or another float"
           : natural == ElementType::F32 ? ""
                                         : " or f32",
           ", not ", nameOf(result));
}

} // namespace conv
