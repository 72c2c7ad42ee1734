// What conv-driver does with each problem: explain it, write it out, or run it.
#pragma once

#include "Report.h"
#include "conv/JIT/AnySizes.h"

#include <set>

namespace conv {

enum class Action : uint8_t { Run, Explain, EmitMlir, EmitAssembly, EmitExecutable };

/// A command, with the flags of the command line laid over its own.
struct Request {
  const Command &command;
  DriverFlags flags;
  /// "file:line: ", or empty.
  std::string place;
  /// Whether its solver was chosen for another library, and gives way if it does not apply here.
  bool hasForeignSolver = false;
};

/// The general kernels that run a call.
struct GeneralChoice {
  GeneralSource source;
  SizeClass sizeClass;

  /// Nothing for exact shapes, or if no general kernel takes the call. Without a device nothing is
  /// compiled, so the class is the first that would be tried.
  static std::optional<GeneralChoice> of(const Call &call, const CompileOptions &with,
                                         Device *device);
  /// With that solver and config, if `choice` is given. Nothing if they do not take the call's
  /// sizes.
  std::optional<Executable> build(const Choice *choice, Device &device) const;
};

struct Driver {
  Action action = Action::Run;
  CompileOptions options;
  Printer printer;
  /// Null unless the action is to run.
  std::shared_ptr<Device> device;
  /// If not zero, this many configs of every applicable solver run, in the place of the choice.
  size_t survey = 0;
  /// Whether --math is given, which overrules the lines.
  bool fixesMath = false;
  /// What the emitting actions have produced, a piece for each direction.
  std::vector<std::string> emitted;
  std::vector<LayerTime> times;
  /// The solvers that have had their warning.
  std::set<std::string> missingSolvers;

  /// Returns false if a result fails its check. Throws on a problem that cannot be served.
  bool handle(const Request &request);

private:
  bool handle(const Request &request, const Call &call);
  CompileOptions optionsFor(const Request &request, const Call &call);
  /// Null, after a warning, if there is no such solver.
  const Solver *solverAskedFor(const Request &request);
  bool run(Report report, const Call &call, const DriverFlags &flags, const CompileOptions &with,
           const std::optional<GeneralChoice> &general);
  void emit(const Call &call, const CompileOptions &with);
};

} // namespace conv
