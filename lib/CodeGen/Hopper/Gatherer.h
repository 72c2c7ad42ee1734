// One thread's share of a gathered input's step: see conv/Schedule/Gather.h.
#pragma once

#include "Pipeline.h"

namespace conv::hopper {

class Gatherer {
public:
  /// Starts the loads.
  Gatherer(const Pipeline &pipeline, size_t input, const Task &task, Index step);

  /// Waits for them, and writes shared memory.
  void deposit(Index stage) const;

private:
  /// A unit's place in one direction, as the digits of a position within the tile.
  struct Place {
    int64_t first, span;
    Index thread;
    int64_t unit;

    Index position() const { return thread * unit + first; }
  };

  struct Unit {
    int64_t copy;
    Grid<Index> position;
    /// The unit's lines are stored in the order of their numbers' exclusive or with this.
    Index turn;
    Condition isUsed;
    /// One vector for each load.
    Values loaded;
  };

  void fetch(const GatherPart &part, bool isHalo, int64_t copy);
  Point placedIn(const Point &point, bool isAlong, const Place &place, int64_t element) const;
  Point placedInPatch(Point point, Index line) const;
  Value addressOf(const Unit &unit, Index line, Index stage) const;

  const Pipeline &pipeline;
  Kernel &k;
  const HopperSchedule &schedule;
  const HopperOperand &operand;
  const Gather &gather;
  size_t input;
  const Task &task;
  Index step;
  Slide slide;
  std::vector<Unit> units;
};

/// For the warpgroup numbered `team` of those that gather.
void produceInTeams(const Pipeline &pipeline, Index team);

} // namespace conv::hopper
