// Call the tensor that the filter slides over "wide" and the other "narrow": x and y, or y and x
// in transposed mode. Every direction sums products over the one relation
//
//   wide[n, g * C + c, o * stride + r * dilation - pad],  w[g * K + k, c, r],  narrow[n, g * K + k,
//   o].
#include "Reference.h"

namespace conv {
namespace {

/// Offsets into the two inputs.
using Pair = std::pair<int64_t, int64_t>;

/// Adds the product of `a` and `b` at every combination of one pair from each of two or more lists.
void addProducts(ReferenceSum &sum, const HostTensor &a, const HostTensor &b,
                 std::span<const std::vector<Pair>> lists, Pair base) {
  if (lists.size() > 2) {
    for (auto [inA, inB] : lists.front())
      addProducts(sum, a, b, lists.subspan(1), {base.first + inA, base.second + inB});
    return;
  }
  // A copy can stay in registers.
  ReferenceSum running = sum;
  for (auto [outerA, outerB] : lists.front())
    for (auto [inA, inB] : lists.back())
      running.add(a.at(base.first + outerA + inA) * b.at(base.second + outerB + inB));
  sum = running;
}

/// Empty ones. They keep their memory from the thread's last sum.
std::span<std::vector<Pair>> emptyLists(size_t count) {
  thread_local std::vector<std::vector<Pair>> lists;
  lists.resize(count);
  for (std::vector<Pair> &list : lists)
    list.clear();
  return lists;
}

int64_t offsetAt(const HostTensor &tensor, int64_t first, int64_t second) {
  return tensor.offsetOf(std::array{first, second});
}

ReferenceSum sumIntoNarrow(const Convolution &conv, const HostTensor &wide, const HostTensor &w,
                           const Extents &at) {
  int64_t channels = w.tensor.extents[1], group = at[1] / (w.tensor.extents[0] / conv.groups);
  std::span lists = emptyLists(at.size() - 1);
  for (int64_t c = 0; c < channels; ++c)
    lists.back().emplace_back(offsetAt(wide, at[0], group * channels + c), offsetAt(w, at[1], c));
  for (size_t dim = 2; dim < at.size(); ++dim)
    for (int64_t r = 0; r < w.tensor.extents[dim]; ++r) {
      const Window &window = conv.windows[dim - 2];
      int64_t i = at[dim] * window.stride + r * window.dilation - window.padLow;
      if (i >= 0 && i < wide.tensor.extents[dim])
        lists[dim - 2].emplace_back(i * wide.tensor.strides[dim], r * w.tensor.strides[dim]);
    }
  ReferenceSum sum;
  addProducts(sum, wide, w, lists, {});
  return sum;
}

ReferenceSum sumIntoWide(const Convolution &conv, const HostTensor &narrow, const HostTensor &w,
                         const Extents &at) {
  int64_t channels = w.tensor.extents[1], filters = w.tensor.extents[0] / conv.groups;
  std::span lists = emptyLists(at.size() - 1);
  for (int64_t k = at[1] / channels * filters, end = k + filters; k < end; ++k)
    lists.back().emplace_back(offsetAt(narrow, at[0], k), offsetAt(w, k, at[1] % channels));
  for (size_t dim = 2; dim < at.size(); ++dim)
    for (int64_t r = 0; r < w.tensor.extents[dim]; ++r) {
      const Window &window = conv.windows[dim - 2];
      int64_t moved = at[dim] + window.padLow - r * window.dilation, o = moved / window.stride;
      if (moved >= 0 && moved % window.stride == 0 && o < narrow.tensor.extents[dim])
        lists[dim - 2].emplace_back(o * narrow.tensor.strides[dim], r * w.tensor.strides[dim]);
    }
  ReferenceSum sum;
  addProducts(sum, narrow, w, lists, {});
  return sum;
}

ReferenceSum sumIntoFilter(const Convolution &conv, const HostTensor &wide,
                           const HostTensor &narrow, const Extents &at) {
  int64_t channels = wide.tensor.extents[1] / conv.groups;
  int64_t c = at[0] / (narrow.tensor.extents[1] / conv.groups) * channels + at[1];
  std::span lists = emptyLists(at.size() - 1);
  for (int64_t n = 0; n < wide.tensor.extents[0]; ++n)
    lists.front().emplace_back(offsetAt(wide, n, c), offsetAt(narrow, n, at[0]));
  for (size_t dim = 2; dim < at.size(); ++dim)
    for (int64_t o = 0; o < narrow.tensor.extents[dim]; ++o) {
      const Window &window = conv.windows[dim - 2];
      int64_t i = o * window.stride + at[dim] * window.dilation - window.padLow;
      if (i >= 0 && i < wide.tensor.extents[dim])
        lists[dim - 1].emplace_back(i * wide.tensor.strides[dim], o * narrow.tensor.strides[dim]);
    }
  ReferenceSum sum;
  addProducts(sum, wide, narrow, lists, {});
  return sum;
}

ReferenceSum sumChannel(const HostTensor &dy, int64_t channel) {
  ReferenceSum sum;
  Extents extents = dy.tensor.extents, index(extents.size(), 0);
  extents[1] = 1;
  for (bool more = extents[0] > 0; more; more = advance(index, extents))
    sum.add(dy.at(dy.offsetOf(index) + offsetAt(dy, 0, channel)));
  return sum;
}

} // namespace

ReferenceSum referenceSum(const Problem &problem, const HostTensor &first, const HostTensor &second,
                          const Extents &index) {
  const Convolution &conv = problem.conv;
  if (problem.direction == Direction::BackwardBias)
    return sumChannel(first, index[0]);
  if (problem.direction == Direction::BackwardWeights)
    return conv.transposed ? sumIntoFilter(conv, second, first, index)
                           : sumIntoFilter(conv, first, second, index);
  bool intoNarrow = (problem.direction == Direction::Forward) != conv.transposed;
  return intoNarrow ? sumIntoNarrow(conv, first, second, index)
                    : sumIntoWide(conv, first, second, index);
}

int64_t termsPerSum(const Problem &problem) {
  const Tensor &narrow = problem.conv.transposed && problem.direction != Direction::BackwardBias
                             ? problem.x
                             : problem.y;
  if (resultOf(problem.direction) == Operand::W)
    return narrow.elements() / narrow.extents[1];
  return problem.w.elements() / problem.result().extents[1];
}

} // namespace conv
