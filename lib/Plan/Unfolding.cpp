#include "conv/Plan/Unfolding.h"

#include "conv/Plan/Directions.h"

namespace conv {

/// Reads int8x4 in place, with a channel as a block and a place in it.
static void splitChannelBlocks(Nest &nest, int64_t block) {
  AxisId within = nest.addAxis("v", Role::Reduction, block);
  nest[kChannelAxis].extent /= block;
  for (View &view : nest.inputs) {
    Dimension &channels = view.dims[1];
    channels.index = kChannelAxis + kGroupAxis * (channels.index.coefficient(kGroupAxis) / block);
    channels.extent /= block;
    view.dims.push_back({within, block, 1});
  }
}

/// The matrix of the windows of `image`: for each group, channels and taps by pixels.
static View allocateMatrix(Plan &plan, const Nest &nest, const View &image, const View &pixels) {
  std::vector<AxisId> axes = nest.allAxes();
  std::erase_if(axes,
                [&](AxisId axis) { return !image.uses(axis) || nest[axis].role == Role::Repeat; });
  std::stable_partition(axes.begin() + 1, axes.end(),
                        [&](AxisId axis) { return !pixels.uses(axis); });
  View matrix = packedView(nest, axes, image.type);
  matrix.address = plan.allocate(matrix.bytes());
  return matrix;
}

/// `nest` with one input, and with only the axes that its views use. `kept` stay as they are.
static Nest asCopy(Nest nest, View input, std::optional<Role> kept = std::nullopt) {
  nest.inputs = {std::move(input)};
  for (AxisId id : nest.allAxes()) {
    Axis &axis = nest[id];
    if (axis.role == Role::Repeat)
      continue;
    if (!nest.inputs[0].uses(id) && !nest.output.uses(id))
      axis.extent = 1;
    if (axis.role != kept)
      axis.role = Role::Batch;
  }
  return simplified(std::move(nest));
}

static void unfoldInput(Formulation &form, size_t input, const View &pixels) {
  View &image = form.nest.inputs[input];
  Nest unfold{form.nest.axes, {}, allocateMatrix(form.before, form.nest, image, pixels)};
  form.before.launches.push_back({asCopy(unfold, image)});
  image = unfold.output;
}

/// Sends each image's weight gradient to the scratch, adds it to the total there, and finishes that
/// total after the loop.
static void sumOverImages(Formulation &form) {
  Nest &nest = form.nest;
  std::vector<AxisId> axes = nest.allAxes();
  std::erase_if(axes, [&](AxisId axis) { return !nest[axis].isParallel(); });
  View total = packedView(nest, axes, nest.sumType());
  int64_t bytes = roundUp(total.bytes(), kFullAlignment), images = nest[kImageAxis].extent;
  total.address = form.before.allocate(2 * bytes, kScratchBuffer);

  Nest add{nest.axes, {}, total}, finish = nest;
  for (Axis &axis : add.axes)
    axis.extent = axis.role == Role::Reduction ? Size(1) : axis.extent;
  AxisId term = add.addAxis("term", Role::Reduction, 2);
  View terms = total;
  terms.dims.push_back({term, 2, bytes / bytesOf(total.type)});
  // Before the first image, the total is out of bounds, and so zero.
  terms.dims.push_back({Linear(kImageAxis) + term - 1, images, 0});
  finish[kImageAxis].extent = 1;
  form.after = {{asCopy(add, terms, Role::Reduction)}, {asCopy(finish, total)}};

  nest = {nest.axes, nest.inputs, total};
  nest.output.address.offset += bytes;
}

/// Multiplies dy by the filter into the matrix, from which each element of dx gathers its terms.
static void foldResult(Formulation &form, const PlacedProblem &problem) {
  PlacedProblem adjoint = problem;
  adjoint.direction = Direction::Forward;
  adjoint.finishes = false;
  Nest product = writtenNestOf(adjoint, Phases::AsColumns), &fold = form.nest;
  for (Axis &axis : product.axes)
    if (axis.role == Role::Column || axis.role == Role::Reduction)
      axis.role = axis.role == Role::Column ? Role::Reduction : Role::Column;
  product[kImageAxis].role = fold[kImageAxis].role;
  const View dy = product.output, w = product.inputs[1];
  View matrix = allocateMatrix(form.before, product, product.inputs[0], dy);
  product.inputs[0] = dy;
  product.output = matrix;

  // Where the product has a pixel or a tap, the fold has the index that dy or w has there.
  for (Dimension &dim : matrix.dims)
    for (size_t along = 2; along < problem.x.rank(); ++along)
      if (dim.index == dy.dims[along].index || dim.index == w.dims[along].index) {
        dim.index = fold.inputs[dim.index == dy.dims[along].index ? 0 : 1].dims[along].index;
        break;
      }
  form.after = {{asCopy(fold, matrix, Role::Reduction)}};
  form.nest = product;
}

Formulation unfolded(const Problem &problem, Unfolding unfolding) {
  PlacedProblem placed(problem);
  bool isWeightGradient = placed.direction == Direction::BackwardWeights;
  Formulation form{.before = {.sumsBuffer = kScratchBuffer},
                   .nest = writtenNestOf(placed, Phases::AsColumns),
                   .splitsFreely = isWeightGradient};
  if (placed.x.channelBlock > 1)
    splitChannelBlocks(form.nest, placed.x.channelBlock);
  if (unfolding == Unfolding::PerImage)
    form.nest[kImageAxis].role = Role::Repeat;

  if (unfolding != Unfolding::None) {
    if (placed.direction == Direction::BackwardData)
      foldResult(form, placed);
    else if (isWeightGradient)
      unfoldInput(form, 1, form.nest.inputs[0]);
    else
      unfoldInput(form, 0, form.nest.output);
  }
  if (isWeightGradient && form.nest.volumeOf(Role::Repeat) > 1)
    sumOverImages(form);
  form.nest = simplified(std::move(form.nest));
  return form;
}

} // namespace conv
