// What conv-driver prints about one direction of one problem, as text or as a line of JSON.
#pragma once

#include "common/Simulator.h"
#include "conv/Problem/Commands.h"
#include "conv/Solvers/Selection.h"
#include "conv/Trial/Trial.h"

namespace conv {

struct Report {
  const Command &command;
  const Problem &problem;
  const Target &target;
  const std::vector<Verdict> &verdicts;
  std::optional<Choice> choice;
  std::optional<double> compileMs, timeUs, wallUs;
  std::optional<Verification> verification;
  /// On the simulator: what one call ran, and the time that this amounts to.
  SimulatedCounts counts;
  std::optional<double> simulatedUs;
  /// For general kernels: the sizes that they were chosen for, and the most pixels of each class.
  Extents typicalSizes, classEnds;
};

/// The time of one direction of one layer, over all its calls.
struct LayerTime {
  /// The driver line of that direction.
  std::string line;
  int64_t count;
  double totalUs;
};

struct Printer {
  bool isJson = false;
  /// Whether text shows every solver's verdict, and how many of its configs either form lists.
  bool explains = false;
  size_t configs = 0;

  void printLine(const Command &command) const;
  void print(const Report &report) const;
  /// `place` is "file:line: ", or empty.
  void printError(const std::string &line, std::string_view place, std::string_view message) const;
  static void printWarning(std::string_view place, std::string_view message);
  /// The layers that take the most time. JSON has no summary.
  void printSummary(std::vector<LayerTime> times) const;
};

} // namespace conv
