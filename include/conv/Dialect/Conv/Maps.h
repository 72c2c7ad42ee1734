// Between `conv.map` and `conv.view` and their plain problems, and the steps that they form with
// their neighbours.
#pragma once

#include "conv/Dialect/Conv/Editing.h"
#include "conv/Solvers/Fusion.h"

namespace conv {

/// The kinds of a map's results. A plain one has none.
constexpr llvm::StringLiteral kSumKind = "sum", kMeanKind = "mean", kVarianceKind = "variance";
/// Where a map or a view runs: in its own launches, in those of the conv op that it reads, or in
/// those of its one user.
constexpr llvm::StringLiteral kPlacement = "placement", kAlone = "alone", kInTail = "tail",
                              kInPrologue = "prologue";
/// A launch has room for only so many buffers.
constexpr size_t kMostMapTensors = 16;

/// Whether `op` is any op of the dialect that computes tensors from tensors.
inline bool isTensorOp(mlir::Operation *op) { return isa_and_present<ConvOp, MapOp, ViewOp>(op); }
bool holdsTensorOps(mlir::Operation *root);
bool isPlaced(mlir::Operation *op, llvm::StringRef placement);

LaidOut operandOf(MapOp op, unsigned number);
LaidOut resultOf(MapOp op, unsigned number);
llvm::StringRef kindOf(MapOp op, unsigned result);
/// For each dimension of the view's layout. Throws if an attribute is malformed.
std::vector<Stretching> stretchingsOf(ViewOp op);

/// The tensors that a plan's views address, by the numbers of their buffers.
struct StepTensors {
  llvm::SmallVector<mlir::Value> values{kFirstEpilogueBuffer, mlir::Value()};

  StepTensors() = default;
  explicit StepTensors(ConvOp op);
  Address addressOf(mlir::Value tensor);
};

/// Its dimensions are those of the first operand, in the order of that one's type.
MapProblem mapProblemOf(MapOp op, StepTensors &tensors);
/// The part of the view that comes from one source, or from the map in whose place it runs.
MapProblem mapProblemOf(ViewOp op, unsigned source, StepTensors &tensors);
/// The one result of a map or of a view with one source.
MapProblem prologueProblemOf(mlir::Operation *op, StepTensors &tensors);
/// The operand of `tail` that is the result of `op` comes first.
TailProblem tailProblemOf(ConvOp op, MapOp tail, StepTensors &tensors);

/// Whether `op`, which may be null, has one plain result, whose one user could compute it as it
/// loads.
bool canBePrologue(mlir::Operation *op);
/// Why a map that reads the result of `op` could be the tail of no kernel, or nothing.
std::string objectionToTail(ConvOp op, MapOp tail);

/// Ops that share their launches.
struct Step {
  /// In the order of their block, where they are neighbours.
  llvm::SmallVector<mlir::Operation *> ops;
  /// The one that is neither a prologue nor a tail.
  mlir::Operation *main = nullptr;
  MapOp tail;
};

/// Moves each prologue to its user.
llvm::SmallVector<Step> gatherSteps(mlir::Block &block);

struct StepPlan {
  FusedPlan plan;
  /// Null for the buffers that are no tensors, and for the tensors that are never stored.
  llvm::SmallVector<mlir::Value> tensors;
  /// By launch: the map whose region its tail or its prologue runs. Without one, values pass as
  /// they are.
  llvm::DenseMap<size_t, MapOp> tails, prologues;
};

/// Refuses a step whose solver or placements cannot be met.
StepPlan planStep(const Step &step, TargetAttr target);

/// Decides by cost where the maps and views of a module run. It takes the ops in their order.
class Placer {
public:
  Placer(TargetAttr device, bool explains) : target(targetOf(device)), explains(explains) {}

  /// Places the tail and the prologue of `op`, and gives the choice that goes with them.
  Choice placeAround(ConvOp op, const Context &context, const Preferences &preferences,
                     const Choice &plain);
  /// Places the maps that give its sources.
  void placeBefore(ViewOp op);
  /// Gives launches of their own to the ops under `root` that have no place yet.
  void placeRest(mlir::Operation *root);

private:
  /// A conv op, and the best way to compute it with the neighbours that it has taken in so far.
  struct Host {
    ConvOp op;
    const Context &context;
    const Preferences &preferences;
    Choice choice;
    double timeUs;
    Neighbours neighbours;
  };

  /// Whether `guest`, whose own launches would take `aloneUs`, is better off in those of `host`.
  /// `wanted` has it too.
  bool takeIn(Host &host, const Neighbours &wanted, mlir::Operation *guest,
              llvm::StringRef placement, double aloneUs);
  void placeTail(Host &host);
  void placePrologue(Host &host, unsigned input);
  void settle(mlir::Operation *op, llvm::StringRef placement, const std::string &reason);

  Target target;
  bool explains;
  llvm::DenseSet<mlir::Operation *> settled;
  /// Why an op is not in a neighbour's launch.
  llvm::DenseMap<mlir::Operation *, std::string> objections;
};

} // namespace conv
