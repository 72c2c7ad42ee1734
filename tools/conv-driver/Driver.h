// What conv-driver does with each problem: explain it, write it out, or run it.
#pragma once

#include "Report.h"
#include "conv/JIT/Compiler.h"
#include "conv/Problem/DriverFlags.h"

namespace conv {

enum class Action : uint8_t { Run, Explain, EmitMlir, EmitAssembly, EmitExecutable };

struct Driver {
  Action action = Action::Run;
  CompileOptions options;
  Printer printer;
  /// Null unless the action is to run.
  std::shared_ptr<Device> device;
  /// If not zero, this many configs of every applicable solver run, in the place of the choice.
  size_t survey = 0;
  /// The simulator counts instructions, and gives no times.
  bool simulates = false;
  /// What the emitting actions have produced, a piece for each direction.
  std::vector<std::string> emitted;

  /// Returns false if a result fails its check. Throws on a problem that cannot be served.
  bool handle(const std::string &line, const DriverFlags &flags);

private:
  bool handle(const std::string &line, const DriverFlags &flags, const Call &call);
  bool run(Report report, const Call &call, const DriverFlags &flags,
           const Preferences &preferences) const;
  void emit(const Call &call, const CompileOptions &with);
};

} // namespace conv
