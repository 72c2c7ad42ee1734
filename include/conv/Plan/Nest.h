// The work of one launch, as a loop nest over linear views:
//
//   for each point of the parallel axes:
//     output[point] = epilogue(sum over the reduction axes of the product of the inputs)
//
// A forward 1-D convolution is axes n, o, k, r, c over x[n, c, o * stride + r - pad], w[k, c, r]
// and y[n, k, o]. A view reads zero outside its bounds and drops stores there, so padding needs no
// copy. With one input and no reduction, a nest is a copy.
#pragma once

#include "conv/Problem/Tensor.h"

#include <array>
#include <functional>
#include <map>

namespace conv {

/// An axis, by its place in its nest.
struct AxisId {
  size_t index = 0;
  auto operator<=>(const AxisId &) const = default;
};

/// A constant plus multiples of axes.
struct Linear {
  int64_t constant = 0;
  std::map<AxisId, int64_t> terms;

  Linear(int64_t constant = 0) : constant(constant) {}
  Linear(AxisId axis) : terms{{axis, 1}} {}

  int64_t coefficient(AxisId axis) const { return uses(axis) ? terms.at(axis) : 0; }
  bool uses(AxisId axis) const { return terms.contains(axis); }
  Linear substituted(AxisId axis, const Linear &value) const;
  bool operator==(const Linear &) const = default;
};

Linear operator+(Linear a, const Linear &b);
Linear operator*(Linear a, int64_t factor);
Linear operator-(Linear a, const Linear &b);

enum class Role : uint8_t {
  /// Parallel, and in both inputs: the groups.
  Batch,
  /// Like Batch, but derived axes depend on it, so its points differ in their work.
  Phase,
  /// Shares out the reduction. Only the output uses it, to keep the partial sums apart.
  Split,
  /// Parallel, and in the first input only.
  Row,
  /// Parallel, and in the second input only.
  Column,
  Reduction,
  /// Not a loop, but floor(numerator / divisor) of phase axes.
  Derived,
  /// Not a loop in the kernel: the launch is repeated, and is told which turn it is.
  Repeat,
  /// Within a tile of a transform: before it, and after it. See conv/Plan/Transform.h.
  Position,
  Point,
};

struct Axis {
  std::string name;
  Role role = Role::Batch;
  Size extent = 1;
  Linear numerator;
  int64_t divisor = 1;
  /// A derived axis at and past whose value this reduction axis adds only zeros.
  std::optional<AxisId> limit;

  bool isParallel() const { return role < Role::Reduction; }
};

struct Dimension {
  Linear index;
  Size extent = 1;
  Size stride = 0;
};

/// A byte offset into a numbered buffer.
struct Address {
  size_t buffer = 0;
  Size offset = 0;
};

struct View {
  Address address;
  ElementType type = ElementType::F32;
  int64_t alignment = kFullAlignment;
  std::vector<Dimension> dims;

  /// In elements: the offset where every axis is zero, and what a step of one adds to it.
  Size startOffset() const;
  Size strideOf(AxisId axis) const;
  bool uses(AxisId axis) const;
  /// The bytes from the start to the end of the last element. No stride may be negative.
  Size bytes() const;
};

/// What lies past the ends of a padded axis.
enum class Edge : uint8_t { Constant, Reflect, Replicate, Circular };
constexpr auto kEdgeNames =
    std::to_array<std::string_view>({"constant", "reflect", "replicate", "circular"});

/// Upsampling and padding, which no linear index can say. Before a prologue's or a map's loads,
/// `axis` is set to the place that `index` shows of `extent` elements, each repeated and then
/// padded.
struct Stretch {
  AxisId axis;
  Linear index;
  int64_t extent = 1, repeat = 1;
  Edge edge = Edge::Constant;
  /// What stands for the region's value past a constant edge.
  double fill = 0;
};

/// An input that is not in memory, but is what a region makes of `loads`. The input's own view
/// gives its type and its bounds, outside which it is zero. Each load has that view's dimensions.
struct Prologue {
  size_t input = 0;
  std::vector<View> loads;
};

/// What a tail stores: each value, or a sum over the axes that the view lacks. The last four are
/// read from the moments of the values; `Squares` sums the squared distances from the mean.
enum class StoreKind : uint8_t { Element, Sum, Count, Mean, Squares, Variance };

/// A region that takes the launch's rounded result and `loads`, and feeds several stores.
struct Tail {
  std::vector<View> loads;
  /// Those beside the nest's output.
  std::vector<View> stores;
  /// Of the output, and then of each of `stores`.
  std::vector<StoreKind> kinds;
};

struct Nest {
  std::vector<Axis> axes;
  std::vector<View> inputs;
  View output;
  /// Whether the convolution's epilogue runs here, and the tensors that it reads.
  bool finishes = false;
  std::vector<View> epilogueOperands;
  /// The epilogue's, for estimates alone.
  int64_t slowOperations = 0;
  std::optional<Prologue> prologue;
  std::optional<Tail> tail;
  std::vector<Stretch> stretches;

  AxisId addAxis(std::string name, Role role, Size extent);
  AxisId addDerived(std::string name, Linear numerator, int64_t divisor);

  Axis &operator[](AxisId id) { return axes[id.index]; }
  const Axis &operator[](AxisId id) const { return axes[id.index]; }
  std::vector<AxisId> allAxes() const;
  std::vector<AxisId> axesOf(Role role) const;
  /// The number of points that the axes of `role` span.
  Size volumeOf(Role role) const;
  Size parallelVolume() const;
  SizeRange rangeOf(const Linear &index) const;
  ElementType sumType() const { return widened(inputs.front().type); }
  /// Whether the launch is a tail alone, on the elements of its one input.
  bool isMap() const { return tail && inputs.size() == 1; }
  /// The output, and the further stores of a tail.
  std::vector<const View *> writtenViews() const;

  void forEachView(const std::function<void(View &)> &visit);
};

/// A dense array with a dimension for each of `axes`, the last fastest. It has no address yet.
View packedView(const Nest &nest, const std::vector<AxisId> &axes, ElementType type);

/// With constants in the place of formulas, for estimates.
View atTypicalSize(View view);
Nest atTypicalSize(Nest nest);

/// The same nest with its two inputs, and so its rows and columns, exchanged.
Nest swapped(Nest nest);

/// The same work with as few axes as can say it: unit axes go, and axes that step through every
/// view together become one. A nest with two inputs keeps a row, a column and a reduction axis.
Nest simplified(Nest nest);

} // namespace conv
