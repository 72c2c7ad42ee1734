// A file of timings. Each line is a JSON object: first the device, and then one for each case.
#pragma once

#include "conv/Problem/Problem.h"
#include "conv/Solvers/Selection.h"

namespace conv::fit {

struct Timing {
  std::string solver, config;
  double timeUs = 0;
};

/// A config that did not compile, did not run or gave a wrong result.
struct Failure {
  std::string solver, config, fault;
};

/// One layer in one direction.
struct Case {
  std::string line;
  Math math;
  /// If so, every config that an exhaustive Find would try is timed, and no fit sees the times.
  bool isHeldOut = false;
  std::vector<Timing> timings;
  /// Only a report on a card has these.
  std::vector<Failure> failures;
  std::optional<double> miopenUs;

  Call call() const;
};

struct Timings {
  /// The card or the processor, by its maker's name for it.
  std::string device;
  Target target;
  std::vector<Case> cases;

  static Timings read(const std::string &path);
  std::string header() const;
  std::string text() const;
};

/// The cases of a driver line, or of a file of them, with no timings.
std::vector<Case> casesOf(std::string_view line);
std::vector<Case> readLayers(const std::string &path);

} // namespace conv::fit
