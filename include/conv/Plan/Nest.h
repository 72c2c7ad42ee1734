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
  int64_t extent = 1;
  Linear numerator;
  int64_t divisor = 1;
  /// A derived axis at and past whose value this reduction axis adds only zeros.
  std::optional<AxisId> limit;

  bool isParallel() const { return role < Role::Reduction; }
};

struct Dimension {
  Linear index;
  int64_t extent = 1;
  int64_t stride = 0;
};

/// A byte offset into a numbered buffer.
struct Address {
  size_t buffer = 0;
  int64_t offset = 0;
};

struct View {
  Address address;
  ElementType type = ElementType::F32;
  int64_t alignment = kFullAlignment;
  std::vector<Dimension> dims;

  /// The offset in elements.
  Linear offset() const;
  int64_t strideOf(AxisId axis) const;
  bool uses(AxisId axis) const;
  /// The bytes from the start to the end of the last element. No stride may be negative.
  int64_t bytes() const;
};

struct Nest {
  std::vector<Axis> axes;
  std::vector<View> inputs;
  View output;
  /// Whether the convolution's epilogue runs here, and the tensors that it reads.
  bool finishes = false;
  std::vector<View> epilogueOperands;

  AxisId addAxis(std::string name, Role role, int64_t extent);
  AxisId addDerived(std::string name, Linear numerator, int64_t divisor);

  Axis &operator[](AxisId id) { return axes[id.index]; }
  const Axis &operator[](AxisId id) const { return axes[id.index]; }
  std::vector<AxisId> allAxes() const;
  std::vector<AxisId> axesOf(Role role) const;
  /// The number of points that the axes of `role` span.
  int64_t volumeOf(Role role) const;
  int64_t parallelVolume() const;
  Interval rangeOf(const Linear &index) const;
  ElementType sumType() const { return widened(inputs.front().type); }

  void forEachView(const std::function<void(View &)> &visit);
};

/// A dense array with a dimension for each of `axes`, the last fastest. It has no address yet.
View packedView(const Nest &nest, const std::vector<AxisId> &axes, ElementType type);

/// The same nest with its two inputs, and so its rows and columns, exchanged.
Nest swapped(Nest nest);

/// The same work with as few axes as can say it: unit axes go, and axes that step through every
/// view together become one. A nest with two inputs keeps a row, a column and a reduction axis.
Nest simplified(Nest nest);

} // namespace conv
