// Running a launch's regions of scalar ops, and the loads of a prologue.
#include "conv/CodeGen/Arguments.h"
#include "conv/CodeGen/Kernel.h"
#include "conv/Dialect/Conv/Problems.h"
#include "conv/Dialect/Kernel/Formulas.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

#include <numbers>
#include <numeric>

namespace conv {

static bool isApproximateExp(mlir::Operation &op) {
  auto exp = dyn_cast<mlir::math::ExpOp>(op);
  return exp && bitEnumContainsAny(exp.getFastmath(), mlir::arith::FastMathFlags::afn);
}

/// Two instructions on NVIDIA, where the polynomial takes twenty.
static Value approximateExp(Code &code, Value vector) {
  Value powers = code.scale(vector, std::numbers::log2e);
  Values elements;
  for (int64_t lane = 0; lane < Code::lanesOf(vector); ++lane)
    elements.push_back(
        mlir::LLVM::CallIntrinsicOp::create(code.b, code.b.getF32Type(),
                                            code.b.getStringAttr("llvm.nvvm.ex2.approx.ftz"),
                                            code.element(powers, lane))
            .getResults());
  return code.pack(elements);
}

/// A value that `cast` rounds to 16 bits is widened again at once, so its `extf` has nothing to do.
static Value roundedBy(Code &code, mlir::Operation &cast, Value vector) {
  if (isa<mlir::arith::ExtFOp>(cast))
    return vector;
  auto reals = mlir::VectorType::get(Code::lanesOf(vector), code.b.getF32Type());
  if (isa<mlir::arith::SIToFPOp>(cast))
    vector = mlir::arith::SIToFPOp::create(code.b, reals, vector);
  else if (isa<mlir::arith::UIToFPOp>(cast))
    vector = mlir::arith::UIToFPOp::create(code.b, reals, vector);
  ElementType half = elementTypeOf(cast.getResultTypes()[0]);
  return code.widen(code.narrow(vector, half), half);
}

/// Every op of a region is elementwise, so it takes vectors as it takes scalars.
Values Kernel::evaluate(mlir::Region &region, mlir::ValueRange arguments) {
  int64_t lanes = lanesOf(arguments.front());
  llvm::DenseMap<Value, Value> vectors;
  for (auto [argument, vector] : llvm::zip(region.getArguments(), arguments))
    vectors[argument] = vector;
  for (mlir::Operation &scalar : region.front().without_terminator()) {
    if (auto number = scalar.getAttrOfType<mlir::IntegerAttr>(kernel::kFactor)) {
      Value given = scalar.getResult(0);
      vectors[given] = splat(Arguments::current().factor(number.getInt(), given.getType()), lanes);
      continue;
    }
    if (target.vendor == Vendor::Nvidia && isApproximateExp(scalar)) {
      Value power = approximateExp(*this, vectors.at(scalar.getOperand(0)));
      vectors[scalar.getResult(0)] = power;
      continue;
    }
    if (roundsToHalf(scalar) || isa<mlir::arith::ExtFOp>(scalar)) {
      vectors[scalar.getResult(0)] = roundedBy(*this, scalar, vectors.at(scalar.getOperand(0)));
      continue;
    }
    mlir::Operation *op = b.clone(scalar);
    Value result = op->getResult(0);
    for (mlir::OpOperand &operand : op->getOpOperands())
      operand.set(vectors.at(operand.get()));
    if (op->getNumOperands() == 0)
      result = splat(result, lanes);
    else
      result.setType(mlir::VectorType::get(lanes, result.getType()));
    vectors[scalar.getResult(0)] = result;
  }
  return llvm::map_to_vector(region.front().getTerminator()->getOperands(),
                             [&](Value scalar) { return vectors.at(scalar); });
}

/// The place in [0, length) that `index` shows. Past a constant edge, any will do.
static Index withinEdges(Index index, int64_t length, Edge edge) {
  if (edge == Edge::Circular)
    return index % length;
  if (edge == Edge::Reflect) {
    index = Index::max(index, index * -1);
    index = Index::min(index, Index(2 * (length - 1)) - index);
  }
  return Index::min(Index::max(index, 0), length - 1);
}

Point Kernel::stretched(Point point) {
  for (const Stretch &it : nest.stretches)
    point[it.axis] =
        withinEdges(point.evaluate(it.index), it.extent * it.repeat, it.edge) / it.repeat;
  return point;
}

Value Kernel::filled(const Point &point, Value values) {
  mlir::Type type = mlir::getElementTypeOrSelf(values);
  for (const Stretch &it : nest.stretches) {
    if (it.edge != Edge::Constant)
      continue;
    Value fill =
        type.isInteger() ? integer(static_cast<int64_t>(it.fill), 32) : real(it.fill, type);
    values = select(point.evaluate(it.index).isWithin(it.extent * it.repeat), values,
                    splat(fill, lanesOf(values)));
  }
  return values;
}

/// `width` elements of `view` from `point` on, along its dimension `along`.
static Value loadAlong(Kernel &k, View view, const Point &point, size_t along, int64_t width) {
  int64_t stride = width > 1 ? static_cast<int64_t>(view.dims[along].stride) : 0;
  if (stride == 0)
    return k.splat(k.element(k.loadRun(view, point, 1), 0), width);
  int64_t piece = stride == 1 ? std::gcd(width, view.alignment / bytesOf(view.type)) : 1;
  for (auto [dim, other] : llvm::enumerate(view.dims))
    piece = dim == along ? piece : std::gcd(piece, static_cast<int64_t>(other.stride));
  Values elements;
  for (int64_t first = 0; first < width; first += piece) {
    Value run = k.loadRun(view, point, piece);
    if (piece == width)
      return run;
    for (int64_t lane = 0; lane < piece; ++lane)
      elements.push_back(k.element(run, lane));
    view.address.offset = view.address.offset + piece * stride * bytesOf(view.type);
  }
  return k.pack(elements);
}

/// The input's alignment keeps a run within its contiguous dimension, which is not stretched.
Value Kernel::prologueRun(const Prologue &made, const Point &point, int64_t width) {
  const View &input = nest.inputs[made.input];
  auto isContiguous = [](const Dimension &dim) { return dim.stride == 1 && dim.extent > 1; };
  size_t along = llvm::find_if(input.dims, isContiguous) - input.dims.begin();
  Point source = stretched(point);
  Values arguments;
  for (const View &view : made.loads) {
    // An operand does not check the dimensions that it lacks, so that neighbours share its load.
    View bare = view;
    for (Dimension &dim : bare.dims)
      if (dim.stride == 0)
        dim.index = 0;
    arguments.push_back(widen(loadAlong(*this, bare, source, along, width), view.type));
  }
  Value stored = narrow(filled(point, evaluate(*prologue, arguments).front()), input.type);
  return select(isInBounds(input, point), stored, zero(stored.getType()));
}

/// The lanes move no dimension that is stretched.
Value Kernel::prologueLanes(const Prologue &made, const Point &point, const Lanes &lanes) {
  const View &input = nest.inputs[made.input];
  Point source = stretched(point);
  Values arguments;
  for (View view : made.loads) {
    std::erase_if(view.dims, [](const Dimension &dim) { return dim.stride == 0; });
    arguments.push_back(widen(loadLanes(view, source, lanes), view.type));
  }
  Value stored = narrow(filled(point, evaluate(*prologue, arguments).front()), input.type);
  Value nothing = zero(stored.getType());
  bool movesInput = lanes.axis && (input.uses(*lanes.axis) || !nest[*lanes.axis].isParallel());
  if (Value mask = movesInput ? laneMask(input, point, lanes) : nullptr)
    stored = mlir::arith::SelectOp::create(b, mask, stored, nothing);
  return select(isInBounds(input, point, lanes.axis), stored, nothing);
}

} // namespace conv
