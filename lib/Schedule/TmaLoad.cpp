#include "conv/Schedule/TmaLoad.h"

namespace conv {

constexpr size_t kMostDimensions = 5;
constexpr int64_t kLongestBox = 256, kMostPixels = 1024, kLargestStep = 8;

/// Takes the one dimension that `axis` moves out of `dims`.
static std::optional<Dimension> takeDimension(std::vector<Dimension> &dims, AxisId axis) {
  auto moves = [&](const Dimension &dim) { return dim.index.uses(axis); };
  if (std::ranges::count_if(dims, moves) != 1)
    return std::nullopt;
  auto found = std::ranges::find_if(dims, moves);
  Dimension dim = *found;
  dims.erase(found);
  return dim;
}

/// A box that overhangs a reduction axis must read zeros there, not a neighbour's values.
static bool overhangIsZero(const Nest &nest, const Dimension &dim, AxisId axis, int64_t length) {
  Size past = nest.rangeOf(dim.index.substituted(axis, 0)).low +
              nest[axis].extent * dim.index.coefficient(axis);
  return nest[axis].role != Role::Reduction || nest[axis].extent % length == 0 ||
         isKnownAtMost(dim.extent, past);
}

static bool append(TmaLoad &load, const Nest &nest, const Dimension &dim, int64_t step) {
  constexpr int64_t kLargestCoordinate = int64_t{1} << 30, kLargestStride = int64_t{1} << 39;
  SizeRange range = nest.rangeOf(dim.index);
  // A lone element is never stepped from, so it may claim the stride that TMA likes best.
  constexpr int64_t kCacheLineBytes = 128;
  Size strideBytes = dim.extent == 1 ? Size(kCacheLineBytes) : dim.stride * bytesOf(load.map.type);
  bool isLine = load.coordinates.empty();
  load.map.extents.push_back(dim.extent);
  load.map.steps.push_back(step);
  if (!isLine)
    load.map.strides.push_back(strideBytes);
  load.coordinates.push_back(dim.index);
  auto fits = [&](const Size &value, int64_t end) {
    if (!value.isConstant())
      load.limits.push_back({"a coordinate or a stride of a tensor map", value, end - 1});
    return value.typical() < end;
  };
  return load.coordinates.size() <= kMostDimensions && step >= 1 && step <= kLargestStep &&
         fits(dim.extent, kLargestCoordinate) && fits(range.high, kLargestCoordinate) &&
         fits(-range.low, kLargestCoordinate) &&
         (isLine || (strideBytes.typical() > 0 && fits(strideBytes, kLargestStride) &&
                     strideBytes % 16 == 0));
}

static bool appendTiled(TmaLoad &load, const Nest &nest, std::vector<Dimension> dims,
                        const BoxShape &box) {
  AxisId axis = box.across.inner();
  std::optional<Dimension> dim = takeDimension(dims, axis);
  if (!dim || !overhangIsZero(nest, *dim, axis, box.lines))
    return false;
  int64_t step = dim->index.coefficient(axis);
  if (!append(load, nest, *dim, step) || box.lines * step > kLongestBox)
    return false;
  load.map.box.push_back(box.lines * step);
  load.map.box.resize(2 + dims.size(), 1);
  return std::ranges::all_of(dims,
                             [&](const Dimension &rest) { return append(load, nest, rest, 1); });
}

/// Appends a spatial dimension along which the walk takes `count` steps of `moving`. The corners
/// fence in the walk, and whatever else the index holds becomes the tap's offset.
static bool appendSpatial(TmaLoad &load, const Nest &nest, Dimension dim, const Linear &moving,
                          const Size &count) {
  Linear rest = dim.index - moving;
  int64_t step = moving.terms.empty() ? 1 : moving.terms.begin()->second;
  int64_t lower = nest.rangeOf(rest).low;
  load.map.lowerCorner.push_back(lower);
  load.map.upperCorner.push_back(lower + (count - 1) * step - (dim.extent - 1));
  load.offsets.push_back(rest - lower);
  dim.index = moving + lower;
  return append(load, nest, dim, step);
}

/// The spatial dimensions share 16 bits for each of the two corners, and for the offsets.
static bool cornersFit(const TmaLoad &load, const Nest &nest) {
  int64_t values = int64_t{1} << (16 / load.offsets.size());
  auto fits = [&](const Size &corner) {
    return corner.bounds().low >= -values / 2 && corner.bounds().high < values / 2;
  };
  return std::ranges::all_of(load.map.lowerCorner, fits) &&
         std::ranges::all_of(load.map.upperCorner, fits) &&
         std::ranges::all_of(load.offsets,
                             [&](const Linear &tap) { return nest.rangeOf(tap).high < values; });
}

static bool appendPixels(TmaLoad &load, const Nest &nest, std::vector<Dimension> dims,
                         const BoxShape &box) {
  const Walk &walk = box.across;
  Dimension images{0, 1, 0};
  for (size_t digit = walk.axes.size(); digit-- > 0;) {
    AxisId axis = walk.axes[digit];
    std::optional<Dimension> dim = takeDimension(dims, axis);
    if (!dim || nest[axis].limit)
      return false;
    Linear moving = axis * dim->index.coefficient(axis);
    if (digit == 0 && walk.axes.size() > 1 && dim->index == axis && dim->extent == walk.counts[0])
      images = *dim;
    else if (!appendSpatial(load, nest, *dim, moving, walk.counts[digit]))
      return false;
  }
  for (const Dimension &still : dims)
    if (!appendSpatial(load, nest, still, 0, 1))
      return false;
  if (images.stride == 0)
    images.stride = load.map.strides.back() / bytesOf(load.map.type) * load.map.extents.back();
  load.map.box.push_back(box.lines);
  return append(load, nest, images, 1) && cornersFit(load, nest) && box.lines <= kMostPixels;
}

/// Whether the positions of a side's `walk` are those of one dimension, and move no other.
static bool isOneDimension(const Nest &nest, const std::vector<Dimension> &dims, const Walk &walk) {
  Linear position;
  for (size_t digit = 0; digit < walk.axes.size(); ++digit) {
    if (!walk.counts[digit].isConstant() || nest[walk.axes[digit]].role == Role::Reduction)
      return false;
    position = position * walk.counts[digit] + walk.axes[digit];
  }
  auto moves = [&](const Dimension &dim) {
    return std::ranges::any_of(walk.axes, [&](AxisId axis) { return dim.index.uses(axis); });
  };
  return std::ranges::count_if(dims, moves) == 1 &&
         std::ranges::find_if(dims, moves)->index == position;
}

std::optional<TmaLoad> matchTmaLoad(const Nest &nest, const View &view, const BoxShape &box) {
  std::vector<Dimension> dims = view.dims;
  std::optional<Dimension> line = takeDimension(dims, box.line);
  if (!line || line->stride != 1 || line->index.coefficient(box.line) != 1 ||
      view.alignment < kFullAlignment || !overhangIsZero(nest, *line, box.line, box.lineLength))
    return std::nullopt;
  // Every box starts on 16 bytes.
  Linear start = line->index.substituted(box.line, 0) * bytesOf(view.type);
  if (start.constant % 16 != 0 ||
      std::ranges::any_of(start.terms, [](auto term) { return term.second % 16 != 0; }))
    return std::nullopt;

  TmaLoad load{{.buffer = static_cast<int64_t>(view.address.buffer),
                .offset = view.address.offset,
                .type = view.type,
                .box = {box.lineLength}}};
  if (!append(load, nest, *line, 1))
    return std::nullopt;
  if (TmaLoad tiled = load;
      (!box.wraps || box.across.axes.size() == 1 || isOneDimension(nest, dims, box.across)) &&
      appendTiled(tiled, nest, dims, box))
    return tiled;
  if (box.wraps && appendPixels(load, nest, dims, box))
    return load;
  return std::nullopt;
}

} // namespace conv
