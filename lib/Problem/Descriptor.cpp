#include "conv/Problem/Descriptor.h"

#include "conv/Problem/Error.h"

#include <utility>

namespace conv {

std::optional<Descriptor> Descriptor::of(const Convolution &conv) {
  if (conv.along(&Window::padLow) != conv.along(&Window::padHigh))
    return std::nullopt;
  return Descriptor{std::ssize(conv.windows),
                    conv.transposed ? Transposed : Conv,
                    static_cast<int64_t>(conv.paddingMode),
                    conv.along(&Window::padLow),
                    conv.along(&Window::stride),
                    conv.along(&Window::dilation),
                    conv.along(&Window::outputPad),
                    conv.groups};
}

static void checkList(std::string_view name, const Extents &values, int64_t dims, int64_t least) {
  if (std::ssize(values) != dims)
    refuse("a descriptor of ", dims, " axes has ", values.size(), " ", name);
  if (std::ranges::any_of(values, [&](int64_t value) { return value < least; }))
    refuse("the ", name, " are ", join(values, ", "), ", but each must be at least ", least);
}

Convolution Descriptor::convolution() const {
  checkList("pads", pads, dims, 0);
  checkList("strides", strides, dims, 1);
  checkList("dilations", dilations, dims, 1);
  checkList("output pads", outputPads, dims, 0);
  if (mode < Conv || mode > Depthwise)
    refuse("the mode is ", mode, ", but must be from 0 to 3");
  if (paddingMode < 0 || paddingMode > static_cast<int64_t>(PaddingMode::Valid))
    refuse("the padding mode is ", paddingMode, ", but must be from 0 to 2");
  if (groups < 1)
    refuse("group count is ", groups, ", but must be at least 1");

  Convolution conv{.groups = groups, .transposed = mode == Transposed};
  if (!conv.transposed && product(dilations) == 1)
    conv.paddingMode = static_cast<PaddingMode>(paddingMode);
  for (int64_t axis = 0; axis < dims; ++axis) {
    int64_t outputPad = conv.transposed ? outputPads[axis] : 0;
    if (outputPad >= strides[axis])
      refuse("output padding ", outputPad, " is not below the stride ", strides[axis]);
    conv.windows.push_back({strides[axis], dilations[axis], pads[axis], pads[axis], outputPad});
  }
  return conv;
}

std::string Descriptor::printed() const {
  constexpr std::array kPaddings{"Default", "Same", "Valid"};
  auto list = [](const Extents &values) { return concat("{", join(values, ", "), "}, "); };
  return concat("conv", dims, "d, ", mode == Transposed ? "miopenTranspose" : "miopenConvolution",
                ", miopenPadding", kPaddings.at(paddingMode), ", ", list(pads), list(strides),
                list(dilations), groups > 1 ? concat(groups, ", ") : "",
                mode == Transposed ? list(outputPads) : "");
}

ElementType miopenOutputType(ElementType input, ElementType asked) {
  if (!isInteger(input))
    return input;
  return asked == ElementType::I32 ? asked : ElementType::F32;
}

static std::string layoutName(const Tensor &tensor) {
  // Where an extent is 1, several orders say the same.
  Order order = tensor.order();
  for (const Order &usual : {channelsLast(tensor.rank()), channelsFirst(tensor.rank())})
    if (tensor.isPacked(usual))
      order = usual;
  return layoutName(order);
}

static std::string layoutsOf(const std::array<const Tensor *, 3> &tensors) {
  size_t rank = tensors[0]->rank();
  auto allAre = [&](const Order &order) {
    return std::ranges::all_of(tensors, [&](const Tensor *it) { return it->isPacked(order); });
  };
  Tensor last = Tensor::packed(ElementType::F32, Extents(rank, 2), channelsLast(rank));
  if (allAre(channelsFirst(rank)))
    return layoutName(*tensors[0]);
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const Tensor *tensor : tensors)
    names.push_back(layoutName(allAre(channelsLast(rank)) ? last : *tensor));
  return join(names, "-");
}

static std::string typesOf(const std::array<const Tensor *, 3> &tensors) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const Tensor *tensor : tensors)
    names.emplace_back(tensor->channelBlock > 1 ? "INT8x4" : rowOf(tensor->type).miopenName);
  return std::ranges::count(names, names[0]) == 3 ? names[0] : join(names, "");
}

std::string findDbKey(const Problem &problem) {
  Problem normal = problem.normalized();
  bool isForward = normal.direction == Direction::Forward;
  const Tensor &first = isForward ? normal.x : normal.y, &last = isForward ? normal.y : normal.x;
  auto side = [](const Tensor &it) {
    return join(Extents(it.extents.begin() + 1, it.extents.end()), "-");
  };
  auto along = [&](int64_t Window::*field) { return join(normal.conv.along(field), "x"); };
  std::array tensors{&first, &std::as_const(normal.w), &last};
  return concat(side(first), "-", join(normal.w.spatialExtents(), "x"), "-", side(last), "-",
                first.extents[0], "-", along(&Window::padLow), "-", along(&Window::stride), "-",
                along(&Window::dilation), "-", normal.biasFlag, "-", layoutsOf(tensors), "-",
                typesOf(tensors), "-",
                std::string_view("FBW").at(static_cast<size_t>(normal.direction)),
                normal.conv.groups != 1 ? concat("_g", normal.conv.groups) : "");
}

} // namespace conv
