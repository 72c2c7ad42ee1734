#include "conv/Plan/Staging.h"

#include <numeric>

namespace conv {

static std::vector<Linear> addAxes(Nest &nest, const Sizes &extents, bool isFilter) {
  std::string letters = dimensionLetters(extents.size(), isFilter);
  std::vector<Linear> indices;
  indices.reserve(extents.size());
  for (size_t dim = 0; dim < extents.size(); ++dim)
    indices.emplace_back(nest.addAxis(letters.substr(dim, 1), Role::Batch, extents[dim]));
  return indices;
}

static int64_t elementsPerLine(ElementType type) { return kFullAlignment / bytesOf(type); }

/// A tensor whose last dimension in `order` is padded to whole 16-byte lines.
static Tensor withWholeLines(ElementType type, Sizes extents, const Order &order) {
  extents[order.back()] = roundUp(extents[order.back()], elementsPerLine(type));
  return Tensor::packedOver(type, extents, order);
}

static Tensor withWholeLines(ElementType type, const Sizes &extents) {
  return withWholeLines(type, extents, channelsLast(extents.size()));
}

Staging::Staging(const Problem &original) : problem(original) {
  for (Operand input : inputsOf(problem.direction))
    if (problem[input].channelBlock != 1)
      unpackBlocks(input);
}

Address Staging::copy(Nest nest, View source, const Tensor &destination, const Indices &indices) {
  nest.inputs = {std::move(source)};
  nest.output = viewOf(destination, {}, indices);
  Address address = nest.output.address = plan.allocate(nest.output.bytes());
  plan.launches.push_back({simplified(std::move(nest)), std::nullopt});
  return address;
}

void Staging::redirectWeights(Nest nest, const Indices &original, Tensor replacement,
                              const Indices &source) {
  problem.writeResult(nest, original);
  replacement.type = widened(problem.inputType());
  problem.w = replacement;
  problem.addressOf(Operand::W) =
      plan.allocate((replacement.reach().high + 1) * bytesOf(replacement.type));
  problem.finishes = false;
  nest.inputs = {problem.view(Operand::W, source)};
  gather = simplified(std::move(nest));
}

void Staging::replaceWeights(const Nest &nest, const Indices &original, const Tensor &replacement,
                             const Indices &within) {
  if (problem.direction == Direction::BackwardWeights)
    return redirectWeights(nest, original, replacement, within);
  problem.addressOf(Operand::W) =
      copy(nest, problem.view(Operand::W, original), replacement, within);
  problem.w = replacement;
}

void Staging::unpackBlocks(Operand input) {
  Tensor &tensor = problem[input];
  Tensor plain = Tensor::packedOver(tensor.type, tensor.allExtents(), channelsLast(tensor.rank()));
  Sizes blocks = tensor.allExtents();
  blocks[1] /= tensor.channelBlock;
  tensor.setSizes(blocks, tensor.allStrides());
  Nest nest;
  Indices indices = addAxes(nest, blocks, input == Operand::W);
  AxisId within = nest.addAxis("v", Role::Batch, tensor.channelBlock);
  View source = problem.view(input, indices);
  source.dims.push_back({within, tensor.channelBlock, 1});
  indices[1] = indices[1] * tensor.channelBlock + within;
  problem.addressOf(input) = copy(nest, source, plain, indices);
  tensor = plain;
}

static bool isAlignedAlong(const Tensor &tensor, size_t last) {
  for (size_t dim = 0; dim < tensor.rank(); ++dim) {
    Size stride = tensor.strideOf(dim);
    bool fits = dim == last ? stride == 1
                            : stride.typical() > 0 && stride % elementsPerLine(tensor.type) == 0;
    if (!fits && tensor.extentOf(dim) != 1)
      return false;
  }
  return tensor.alignment >= kFullAlignment;
}

void Staging::alignChannelsLast(Operand input) {
  align(input, channelsLast(problem[input].rank()));
}

void Staging::alignChannelsFirst(Operand input) {
  align(input, channelsFirst(problem[input].rank()));
}

void Staging::alignOutermostLast(Operand input) {
  Order order = channelsLast(problem[input].rank());
  std::ranges::rotate(order, order.begin() + 1);
  align(input, order);
}

void Staging::align(Operand input, const Order &order) {
  Tensor &tensor = problem[input];
  if (isAlignedAlong(tensor, order.back()))
    return;
  Tensor staged = withWholeLines(tensor.type, tensor.allExtents(), order);
  Nest nest;
  Indices indices = addAxes(nest, staged.allExtents(), input == Operand::W);
  problem.addressOf(input) = copy(nest, problem.view(input, indices), staged, indices);
  staged.setSizes(tensor.allExtents(), staged.allStrides());
  tensor = staged;
}

void Staging::putFiltersLast() {
  const Tensor &w = problem.w;
  Order order = channelsFirst(w.rank());
  std::ranges::rotate(order, order.begin() + 1);
  Nest nest;
  Indices indices = addAxes(nest, w.allExtents(), /*isFilter=*/true);
  replaceWeights(nest, indices, Tensor::packed(w.type, w.extents, order), indices);
}

void Staging::sumChannelsLast() {
  const Tensor &w = problem.w;
  if (w.strides[1] == 1 || w.extents[1] == 1)
    return;
  Nest nest;
  Indices indices = addAxes(nest, w.allExtents(), /*isFilter=*/true);
  redirectWeights(nest, indices, Tensor::packed(w.type, w.extents, channelsLast(w.rank())),
                  indices);
}

void Staging::writeInOrder(const Order &order) {
  Operand result = resultOf(problem.direction);
  Nest nest;
  Indices indices = addAxes(nest, problem[result].allExtents(), /*isFilter=*/false);
  nest.output = problem.view(result, indices);
  Tensor &tensor = problem[result];
  tensor = Tensor::packedOver(tensor.type, tensor.allExtents(), order);
  problem.addressOf(result) = plan.allocate(productOf(tensor.allExtents()) * bytesOf(tensor.type));
  nest.inputs = {problem.view(result, indices)};
  after.push_back({simplified(std::move(nest))});
}

/// The phases of each stride that some tap reads.
static Extents stridePhasesOf(const Problem &problem) {
  Extents phases = problem.conv.along(&Window::stride);
  std::ranges::transform(phases, problem.w.spatialExtents(), phases.begin(), std::ranges::min);
  return phases;
}

bool Staging::canFoldStrides() const {
  constexpr int64_t kMostChannels = 24, kMostPhases = 1024;
  int64_t phases = product(stridePhasesOf(problem));
  return problem.direction != Direction::BackwardData && problem.conv.groups == 1 &&
         product(problem.conv.along(&Window::dilation)) == 1 && phases > 1 &&
         phases <= kMostPhases && problem.x.extents[1] <= kMostChannels;
}

bool Staging::stridesFoldEvenly() const {
  return std::ranges::equal(problem.w.spatialExtents(), stridePhasesOf(problem),
                            [](int64_t taps, int64_t phases) { return taps % phases == 0; });
}

void Staging::foldStrides() {
  Extents phases = stridePhasesOf(problem);
  Sizes pixels = problem.x.allExtents(), taps = problem.w.allExtents();
  int64_t line = elementsPerLine(problem.x.type), count = product(phases);
  int64_t pitch = roundUp(pixels[1], line / std::gcd(line, count));
  pixels[1] = taps[1] = pitch;
  for (size_t axis = 0; axis < phases.size(); ++axis) {
    taps[axis + 2] = ceilDiv(taps[axis + 2], problem.conv.windows[axis].stride);
    pixels[axis + 2] = problem.y.extentOf(axis + 2) + taps[axis + 2] - 1;
  }
  for (Operand operand : {Operand::X, Operand::W}) {
    bool isFilter = operand == Operand::W;
    Sizes extents = isFilter ? taps : pixels;
    Nest nest;
    Indices original = addAxes(nest, extents, isFilter), within = original;
    for (size_t axis = phases.size(); axis-- > 0;) {
      const Window &window = problem.conv.windows[axis];
      AxisId phase = nest.addAxis("phase" + std::to_string(axis), Role::Batch, phases[axis]);
      original[axis + 2] =
          original[axis + 2] * window.stride + phase - (isFilter ? 0 : window.padLow);
      within[1] = within[1] + phase * extents[1];
      extents[1] *= phases[axis];
    }
    Tensor folded = withWholeLines(problem[operand].type, extents);
    if (isFilter) {
      replaceWeights(nest, original, folded, within);
      continue;
    }
    problem.addressOf(operand) = copy(nest, problem.view(operand, original), folded, within);
    problem.x = folded;
  }
  std::ranges::fill(problem.conv.windows, Window());
}

bool Staging::canFoldWidth() const {
  // Past this, plain channels fill a load well enough, and the copy does not pay.
  constexpr int64_t kMostChannels = 24;
  return problem.direction != Direction::BackwardData && problem.conv.groups == 1 &&
         problem.conv.windows.back().dilation == 1 && problem.w.extents.back() > 1 &&
         problem.x.extents[1] <= kMostChannels;
}

void Staging::foldWidth(int64_t alignment) {
  Tensor &x = problem.x;
  Window &window = problem.conv.windows.back();
  int64_t line = ceilDiv(alignment, bytesOf(x.type)), taps = problem.w.extents.back();
  Size outputs = problem.y.allExtents().back();
  // Every window, and every row, must start on a line.
  int64_t pitch = roundUp(x.extents[1], line / std::gcd(line, window.stride));
  Sizes padded = x.allExtents();
  padded[1] = pitch;
  padded.back() = roundUp((outputs - 1) * window.stride + taps, line / std::gcd(line, pitch));
  Tensor rows = Tensor::packedOver(x.type, padded, channelsLast(x.rank()));

  Nest rowNest;
  Indices indices = addAxes(rowNest, padded, /*isFilter=*/false), shifted = indices;
  shifted.back() = shifted.back() - window.padLow;
  problem.addressOf(Operand::X) = copy(rowNest, problem.view(Operand::X, shifted), rows, indices);
  x = rows;
  Sizes windows = padded, strides = rows.allStrides();
  windows[1] = taps * pitch;
  windows.back() = outputs;
  strides.back() = window.stride * pitch;
  x.setSizes(windows, strides);
  window = {};

  bool isGradient = problem.direction == Direction::BackwardWeights;
  Extents visited = problem.w.extents, foldedExtents = visited;
  visited[1] = isGradient ? visited[1] : pitch;
  foldedExtents[1] = taps * pitch;
  foldedExtents.back() = 1;
  Tensor folded = withWholeLines(problem.w.type, sizesOf(foldedExtents));
  folded.extents = foldedExtents;

  Nest filterNest;
  Indices original = addAxes(filterNest, sizesOf(visited), /*isFilter=*/true), within = original;
  within[1] = original.back() * pitch + original[1];
  within.back() = 0;
  replaceWeights(filterNest, original, folded, within);
}

void Staging::mergeGroups(int64_t count) {
  Extents extents = problem.w.extents, mergedExtents = extents;
  int64_t filters = extents[0] / problem.conv.groups, channels = extents[1];
  problem.conv.groups /= count;
  mergedExtents[1] *= count;
  Tensor merged = withWholeLines(problem.w.type, sizesOf(mergedExtents));
  merged.extents = mergedExtents;

  Nest nest;
  extents[0] = filters;
  Indices original = addAxes(nest, sizesOf(extents), /*isFilter=*/true);
  AxisId outer = nest.addAxis("g", Role::Batch, problem.conv.groups);
  AxisId blockRow = nest.addAxis("row", Role::Batch, count);
  original[0] = (outer * count + blockRow) * filters + original[0];
  Indices within = original;
  if (problem.direction == Direction::BackwardWeights) {
    within[1] = blockRow * channels + original[1];
    return redirectWeights(nest, original, merged, within);
  }
  AxisId blockColumn = nest.addAxis("column", Role::Batch, count);
  within[1] = blockColumn * channels + original[1];
  View diagonal = problem.view(Operand::W, original);
  diagonal.dims.push_back({blockRow - blockColumn, 1, 0});
  problem.addressOf(Operand::W) = copy(nest, diagonal, merged, within);
  problem.w = merged;
}

} // namespace conv
