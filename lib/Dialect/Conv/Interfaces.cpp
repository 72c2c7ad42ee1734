// Upstream's interfaces for shapes and for bufferization.
#include "Tiling.h"
#include "conv/Dialect/Conv/Hosting.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::bufferization;

namespace conv {
namespace {

template <class Op>
struct Reification : ReifyRankedShapedTypeOpInterface::ExternalModel<Reification<Op>, Op> {
  LogicalResult reifyResultShapes(Operation *op, OpBuilder &b,
                                  ReifiedRankedShapedTypeDims &shapes) const {
    std::optional<SmallVector<OpFoldResult>> extents = resultExtentsOf(b, cast<ConvOp>(op));
    if (extents)
      shapes.push_back(*extents);
    return success(extents.has_value());
  }
};

// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): that is how a model overrides.
/// An op that only reads its operands. In the body of a call, it stays on tensors.
template <class Model, class Op> struct Reader : BufferizableOpInterface::ExternalModel<Model, Op> {
  bool hasTensorSemantics(Operation *op) const {
    return !isa<YieldOp>(op) && !isa<CallOp>(op->getParentOp());
  }
  bool bufferizesToMemoryRead(Operation *, OpOperand &, const AnalysisState &) const {
    return true;
  }
  bool bufferizesToMemoryWrite(Operation *, OpOperand &, const AnalysisState &) const {
    return false;
  }
  AliasingValueList getAliasingValues(Operation *, OpOperand &, const AnalysisState &) const {
    return {};
  }
  /// The analysis passes over a call's body, and the default would then copy every operand there.
  LogicalResult resolveConflicts(Operation *, RewriterBase &, const AnalysisState &,
                                 const BufferizationState &) const {
    return success();
  }

private:
  Reader() = default;
  friend Model;
};

struct YieldBufferization : Reader<YieldBufferization, YieldOp> {};

/// The op becomes a call on a new tensor, which is bufferized in its turn.
template <class Op> struct Bufferization : Reader<Bufferization<Op>, Op> {
  bool bufferizesToAllocation(Operation *, Value) const { return true; }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter, const BufferizationOptions &,
                          BufferizationState &) const {
    std::optional<SmallVector<OpFoldResult>> extents = resultExtentsOf(rewriter, cast<ConvOp>(op));
    if (!extents)
      return failure();
    Value destination = AllocTensorOp::create(rewriter, op->getLoc(), cast<Op>(op).getType(),
                                              decomposeMixedValues(*extents).second);
    rewriter.replaceOp(op, createCall(rewriter, cast<ConvOp>(op), destination));
    return success();
  }
};

/// Each result of a map or a view becomes a call.
template <class Op> struct MapBufferization : Reader<MapBufferization<Op>, Op> {
  bool bufferizesToAllocation(Operation *, Value) const { return true; }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter, const BufferizationOptions &,
                          BufferizationState &) const {
    SmallVector<Value> results;
    for (OpResult result : op->getResults()) {
      Value destination = AllocTensorOp::create(
          rewriter, op->getLoc(), cast<RankedTensorType>(result.getType()), ValueRange());
      results.push_back(createCall(rewriter, result, destination).getResult());
    }
    rewriter.replaceOp(op, results);
    return success();
  }
};

struct CallBufferization : DstBufferizableOpInterfaceExternalModel<CallBufferization, CallOp> {
  bool hasTensorSemantics(Operation *op) const { return op->getNumResults() > 0; }
  bool bufferizesToMemoryRead(Operation *op, OpOperand &operand, const AnalysisState &) const {
    return !cast<CallOp>(op).isDpsInit(&operand);
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options, BufferizationState &state) const {
    SmallVector<Value> buffers;
    for (Value operand : op->getOperands()) {
      buffers.push_back(getBuffer(rewriter, operand, options, state).value_or(nullptr));
      if (!buffers.back())
        return failure();
    }
    auto call = CallOp::create(rewriter, op->getLoc(), TypeRange(), buffers, op->getAttrs(),
                               op->getNumRegions());
    for (auto [body, old] : llvm::zip(call.getBodies(), op->getRegions()))
      body.takeBody(old);
    replaceOpWithBufferizedValues(rewriter, op, buffers.back());
    return success();
  }
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

template <class... Ops> void attachTo(MLIRContext &context) {
  (Ops::template attachInterface<Reification<Ops>, Bufferization<Ops>>(context), ...);
}

} // namespace

void registerInterfaces(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, ConvDialect *) {
    context->loadDialect<BufferizationDialect>();
    attachTo<ForwardOp, BackwardDataOp, BackwardWeightsOp, BackwardBiasOp>(*context);
    attachTiling(*context);
    MapOp::attachInterface<MapBufferization<MapOp>>(*context);
    ViewOp::attachInterface<MapBufferization<ViewOp>>(*context);
    YieldOp::attachInterface<YieldBufferization>(*context);
    CallOp::attachInterface<CallBufferization>(*context);
  });
}

} // namespace conv
