#include "Report.h"

#include "conv/Problem/Descriptor.h"
#include "conv/Problem/Progress.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/JSON.h"

#include <cmath>

namespace conv {

namespace json = llvm::json;

static std::string asText(std::string_view bytes) {
  return json::isUTF8(bytes) ? std::string(bytes) : json::fixUTF8(bytes);
}

static json::Value jsonOf(const Verdict &verdict, size_t configs) {
  json::Object solver{
      {"name", std::string(verdict.solver->name)},
      {"id", idOf(*verdict.solver)},
      {"algorithm", std::string(nameOf(verdict.solver->algorithm))},
      {"applicable", verdict.applies()},
      {"reason", verdict.applies() ? verdict.exclusion : verdict.reason},
      {"scratch", verdict.applies() ? verdict.candidates[0].scratchBytes : 0},
      {"workspace", verdict.applies() ? verdict.candidates[0].workspaceBytes : 0},
      {"estimate_us", verdict.applies() ? json::Value(verdict.candidates[0].estimateUs) : nullptr}};
  json::Array listed;
  for (const Candidate &one : llvm::ArrayRef(verdict.candidates).take_front(configs))
    listed.push_back(
        json::Object{{"config", one.config},
                     {"workspace", one.workspaceBytes},
                     {verdict.isSimulated ? "simulated_us" : "measured_us", one.measuredUs},
                     {"estimate_us", one.estimateUs}});
  if (configs > 0)
    solver["configs"] = std::move(listed);
  return solver;
}

/// The problem as it was understood, so that scripts need no parser of their own.
static json::Value jsonOf(const Problem &problem) {
  auto tensor = [](const Tensor &it) {
    return json::Object{{"type", std::string(nameOf(it.type))},
                        {"shape", json::Array(it.extents)},
                        {"strides", json::Array(it.strides)}};
  };
  json::Array strides, dilations, padding, outputPadding;
  for (const Window &window : problem.conv.windows) {
    strides.push_back(window.stride);
    dilations.push_back(window.dilation);
    padding.push_back(json::Array{window.padLow, window.padHigh});
    outputPadding.push_back(window.outputPad);
  }
  return json::Object{{"x", tensor(problem.x)},
                      {"w", tensor(problem.w)},
                      {"y", tensor(problem.y)},
                      {"stride", std::move(strides)},
                      {"dilation", std::move(dilations)},
                      {"padding", std::move(padding)},
                      {"output_padding", std::move(outputPadding)},
                      {"groups", problem.conv.groups},
                      {"transposed", problem.conv.transposed}};
}

static json::Value jsonOf(const std::map<std::string, int64_t> &counts) {
  json::Object object;
  for (const auto &[name, count] : counts)
    object[name] = count;
  return object;
}

static void printJson(const Report &report, size_t configs) {
  json::Array solvers;
  for (const Verdict &verdict : report.verdicts)
    solvers.push_back(jsonOf(verdict, configs));
  json::Object object{
      {"problem", asText(report.command.text)},
      {"count", report.command.count},
      {"direction", std::string(nameOf(report.problem.direction))},
      {"target", report.target.name},
      {"convolution", jsonOf(report.problem)},
      {"output_shape", json::Array(report.problem.y.extents)},
      {"chosen", report.choice ? json::Value(std::string(report.choice->solver->name)) : nullptr},
      {"config", report.choice ? json::Value(report.choice->candidate.config) : nullptr},
      {"workspace_query", combinedWorkspace(report.verdicts)},
      {"solvers", std::move(solvers)}};
  if (std::optional<Descriptor> descriptor = Descriptor::of(report.problem.conv);
      descriptor && report.problem.direction != Direction::BackwardBias) {
    object["descriptor"] = descriptor->printed();
    object["find_db_key"] = findDbKey(report.problem);
  }
  if (report.choice && report.choice->candidate.measuredUs)
    object[report.target.isSimulated() ? "simulated_us" : "measured_us"] =
        report.choice->candidate.measuredUs;
  if (!report.typicalSizes.empty()) {
    object["typical_sizes"] = json::Array(report.typicalSizes);
    object["class_ends"] = json::Array(report.classEnds);
  }
  if (report.wallUs)
    object["wall_us"] = *report.wallUs;
  if (report.compileMs)
    object["compile_ms"] = *report.compileMs;
  if (report.timeUs)
    object["time_us"] = *report.timeUs;
  if (report.simulatedUs) {
    object["simulated_us"] = *report.simulatedUs;
    object["instructions"] = jsonOf(report.counts.instructions);
    object["simulated"] = jsonOf(report.counts.costs);
  }
  if (const auto &checked = report.verification) {
    object["rel_error"] = std::isfinite(checked->error) ? json::Value(checked->error) : nullptr;
    object["verified"] = checked->fault.empty();
    if (!checked->fault.empty())
      object["fault"] = checked->fault;
  }
  llvm::outs() << json::Value(std::move(object)) << '\n';
}

static double gigaflopsOf(const Problem &problem, double timeUs) {
  if (problem.direction == Direction::BackwardBias)
    return problem.y.elements() / timeUs / 1e3;
  const Tensor &narrow = problem.conv.transposed ? problem.x : problem.y;
  return 2.0 * narrow.elements() * problem.w.elements() / problem.w.extents[0] / timeUs / 1e3;
}

static void printVerdicts(const std::vector<Verdict> &verdicts, size_t configs) {
  for (const Verdict &verdict : verdicts) {
    llvm::outs() << "    " << verdict.describe() << '\n';
    for (const Candidate &one : llvm::ArrayRef(verdict.candidates).take_front(configs))
      llvm::outs() << llvm::format("      %10.1f us  ", one.estimateUs) << one.config << '\n';
  }
}

void Printer::printLine(const Command &command) const {
  if (isJson)
    return;
  Progress::Aside aside;
  llvm::outs() << command.text
               << (command.count > 1 ? concat("  # ", command.count, " times\n") : "\n");
  llvm::outs().flush();
}

void Printer::print(const Report &report) const {
  Progress::Aside aside;
  llvm::raw_ostream &out = llvm::outs();
  if (isJson) {
    printJson(report, configs);
    return out.flush();
  }
  out << "  " << nameOf(report.problem.direction) << " on " << report.target.name << ": ";
  if (report.choice)
    out << report.choice->solver->name << ' ' << report.choice->candidate.config;
  else
    out << "no solver applies";
  if (report.compileMs)
    out << llvm::format(", compiled in %.0f ms", *report.compileMs);
  if (report.timeUs)
    out << llvm::format(", %.1f us, %.1f GFLOP/s", *report.timeUs,
                        gigaflopsOf(report.problem, *report.timeUs));
  if (report.simulatedUs)
    out << llvm::format(", simulated, at least %.1f us by its counts", *report.simulatedUs);
  if (report.wallUs)
    out << llvm::format(", %.1f us on the host's clock", *report.wallUs);
  if (const auto &checked = report.verification)
    out << llvm::format(", error %.1e, ", checked->error)
        << (checked->fault.empty() ? "verified" : "FAILED: ") << checked->fault;
  out << '\n';
  if (explains)
    printVerdicts(report.verdicts, configs);
  out.flush();
}

void Printer::printError(const std::string &line, std::string_view place,
                         std::string_view message) const {
  Progress::Aside aside;
  if (isJson)
    llvm::outs() << json::Value(json::Object{{"problem", asText(line)}, {"error", asText(message)}})
                 << '\n';
  llvm::outs().flush();
  if (!isJson)
    llvm::errs() << "conv-driver: error: " << place << message << '\n';
}

void Printer::printWarning(std::string_view place, std::string_view message) {
  Progress::Aside aside;
  llvm::errs() << concat("conv-driver: warning: ", place, message, '\n');
}

void Printer::printSummary(std::vector<LayerTime> times) const {
  constexpr size_t kLayersShown = 10;
  double totalUs = 0;
  int64_t calls = 0;
  for (const LayerTime &time : times) {
    totalUs += time.totalUs;
    calls += time.count;
  }
  if (isJson || times.size() < 2 || totalUs <= 0)
    return;
  std::ranges::stable_sort(times, std::greater{}, &LayerTime::totalUs);
  llvm::outs() << "\nThe " << calls << llvm::format(" calls take %.1f us.", totalUs)
               << " Most of it goes to:\n  share          us   calls\n";
  for (const LayerTime &time : llvm::ArrayRef(times).take_front(kLayersShown))
    llvm::outs() << llvm::format("  %4.0f%%  %10.1f  %6ld  ", 100 * time.totalUs / totalUs,
                                 time.totalUs, time.count)
                 << time.line << '\n';
}

} // namespace conv
