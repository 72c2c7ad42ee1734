#include "ChooseLayouts.h"
#include "conv/Database/FindDb.h"
#include "conv/Dialect/Conv/AnySizes.h"
#include "conv/Dialect/Conv/ConstantFilters.h"
#include "conv/Dialect/Conv/Diagnostics.h"
#include "conv/Dialect/Conv/Hosting.h"
#include "conv/Dialect/Conv/Maps.h"
#include "conv/Passes.h"
#include "conv/Solvers/Selection.h"

using namespace mlir;

namespace conv {

#define GEN_PASS_DEF_SELECTALGORITHMPASS
#include "conv/Passes.h.inc"

/// Narrows the choice to what `op` already names, unless the pass is told otherwise. Tuning spaces
/// differ between targets and releases, so a stored config that is gone is chosen anew.
static void honourOp(Preferences &preferences, ConvOp op, const Context &context) {
  std::optional<StringRef> solver = op.getSolver(), config = op.getConfig();
  if (!solver || !preferences.solver.empty() || !preferences.algorithm.empty())
    return;
  preferences.solver = *solver;
  preferences.check();
  if (!config || !preferences.config.empty())
    return;
  preferences.config = *config;
  Verdict verdict = judge(solverNamed(preferences.solver), context, preferences);
  if (std::ranges::count(verdict.candidates, preferences.config, &Candidate::config) > 0)
    return;
  emitWarning(op.getLoc()) << preferences.solver << " has no config '" << *config
                           << "' for this problem and target; choosing another";
  preferences.config.clear();
}

static bool isForced(const Preferences &preferences) {
  return !preferences.solver.empty() || !preferences.algorithm.empty();
}

static void keepLimits(ConvOp op, const Preferences &preferences) {
  if (preferences.policy != Policy::Auto || !preferences.algorithm.empty() ||
      preferences.workspaceLimit)
    op->setAttr(ConvDialect::kLimits,
                LimitsAttr::get(op.getContext(), nameOf(preferences.policy), preferences.algorithm,
                                preferences.workspaceLimit.value_or(-1)));
}

/// Adds the limits of an earlier run of the pass, wherever this one does not overrule them.
static void inheritLimits(Preferences &preferences, ConvOp op) {
  auto limits = dyn_cast_if_present<LimitsAttr>(op->removeDiscardableAttr(ConvDialect::kLimits));
  if (!limits || (isForced(preferences) && op.getConfig()))
    return;
  if (!preferences.workspaceLimit && limits.getWorkspace() >= 0)
    preferences.workspaceLimit = limits.getWorkspace();
  if (isForced(preferences))
    return;
  preferences.algorithm = limits.getAlgorithm();
  if (preferences.policy == Policy::Auto)
    preferences.policy = parsePolicy(limits.getPolicy());
}

/// Leaves the choice to run time, within the same preferences.
static void defer(ConvOp op, const Preferences &preferences) {
  if (isForced(preferences)) {
    op.setSolver(std::nullopt);
    op.setConfig(std::nullopt);
  }
  if (!preferences.solver.empty())
    op.setSolver(preferences.solver);
  if (!preferences.config.empty())
    op.setConfig(preferences.config);
  keepLimits(op, preferences);
}

static void remark(ConvOp op, const Choice &choice, const std::vector<Verdict> &verdicts) {
  InFlightDiagnostic remark = emitRemark(op.getLoc()) << concat("chose ", choice.solver->name, " ",
                                                                choice.candidate.config);
  for (const Verdict &verdict : verdicts)
    remark.attachNote() << verdict.describe();
}

/// Infinite if no solver is left, which the choice itself will report.
static double estimateUsOf(ConvOp op, TargetAttr device, const Preferences &preferences) {
  try {
    return select({staticProblemOf(op), targetOf(device), mathOf(op, device)}, preferences)
        .candidate.estimateUs;
  } catch (const Error &) {
    return INFINITY;
  }
}

namespace {
struct SelectAlgorithm final : impl::SelectAlgorithmPassBase<SelectAlgorithm> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    TargetAttr device;
    Preferences preferences;
    LogicalResult outcome = reportErrors(module.getLoc(), [&] {
      device = resolveTarget(module->getAttrOfType<TargetAttr>(ConvDialect::kTarget));
      preferences = {parsePolicy(policy), solver, algorithm, config, std::nullopt};
      if (workspaceLimit >= 0)
        preferences.workspaceLimit = workspaceLimit;
      preferences.check();
      parseShapes(shapes);
      if (std::error_code failure;
          !findDb.empty() && !std::filesystem::is_directory(findDb.getValue(), failure))
        refuse("find-db is '", findDb.getValue(), "', which is not a folder");
    });
    if (failed(outcome))
      return signalPassFailure();
    module.walk([](ModuleOp inner) { inner->removeAttr(ConvDialect::kTarget); });
    module->setAttr(ConvDialect::kTarget, device);
    upgradeCalls(module);
    chooseLayouts(module, [&](ConvOp op) { return estimateUsOf(op, device, preferences); });
    // Placing moves ops.
    SmallVector<Operation *> ops;
    module.walk([&](Operation *op) {
      if (isa<ConvOp, ViewOp>(op))
        ops.push_back(op);
    });
    Placer placer(device, explain);
    for (Operation *op : ops)
      if (failed(reportErrors(op->getLoc(), [&] {
            if (auto view = dyn_cast<ViewOp>(op))
              return placer.placeBefore(view);
            select(cast<ConvOp>(op), device, preferences, placer);
          })))
        signalPassFailure();
    placer.placeRest(module);
  }

private:
  TargetAttr resolveTarget(TargetAttr recorded) {
    Target resolved = target.empty() && recorded
                          ? targetOf(recorded)
                          : Target::parse(target.empty() ? "cpu" : target.getValue());
    resolved.describeDevice(computeUnits, maxAlloc);
    if (!switches.empty())
      resolved.switches = Switches::parse(switches);
    if (!kernelPath.empty())
      resolved.setKernelPath(kernelPath);
    StringRef arithmetic = math;
    if (arithmetic.empty())
      arithmetic = recorded ? recorded.getMath() : "strict";
    parseMath(arithmetic);
    return TargetAttr::get(&getContext(), resolved.name, resolved.computeUnits,
                           resolved.maxAllocation, arithmetic, resolved.switches.text(),
                           resolved.kernelPath);
  }

  void select(ConvOp op, TargetAttr device, Preferences preferences, Placer &placer) {
    auto isDynamic = [](Type type) { return !cast<ShapedType>(type).hasStaticShape(); };
    inheritLimits(preferences, op);
    if (llvm::any_of(op->getOperandTypes(), isDynamic) || isDynamic(op->getResultTypes()[0]))
      return defer(op, preferences);
    if (parseShapes(shapes) == Shapes::Any)
      markAnySizes(op);
    auto call = dyn_cast<CallOp>(op->getParentOp());
    if ((!call || isKnownAhead(call)) && readsConstantOfModule(op))
      op->setAttr(kConstantFilter, UnitAttr::get(&getContext()));
    Problem problem = generalProblemOf(op);
    Target machine = targetOf(device);
    Context context{problem, machine, mathOf(op, device)};
    if (!findDb.empty())
      context.record = FindDb(findDb).load(context);
    Preferences narrowed = preferences;
    honourOp(narrowed, op, context);
    Choice choice = placer.placeAround(op, context, narrowed, conv::select(context, narrowed));
    if (explain)
      remark(op, choice, conv::explain(context, narrowed));
    // The options can be met, but the best way to meet them depends on the buffers' strides.
    if (call && !isKnownAhead(call))
      return defer(op, preferences);
    op.setSolver(StringRef(choice.solver->name));
    op.setConfig(choice.candidate.config);
    // Bufferization may yet give the op strides, and with them another config.
    keepLimits(op, {.workspaceLimit = preferences.workspaceLimit});
  }
};
} // namespace

} // namespace conv
