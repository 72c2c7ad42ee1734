// The sums of a tail, as every emitter keeps them: a list of f32 vectors, one for a plain sum and
// three for moments. Moments are a count, a mean and the squared distances from that mean. Two sets
// of them merge as Chan, Golub and LeVeque give it, which subtracts no two large numbers:
//
//   d = mean' - mean    f = count' / (count + count')
//   mean += d f         squares += squares' + d d f count
//
// Several single values join at once by their distances e from the mean so far, or from one of
// themselves if there is none yet:
//
//   mean += sum(e) / total        squares += sum(e e) - sum(e) sum(e) / total
#pragma once

#include "conv/CodeGen/Kernel.h"
#include "conv/Schedule/MapSchedule.h"

namespace conv {

class TailSums {
public:
  /// One store of the tail, and where its values start among the region's and in the sums.
  struct Entry {
    const View *view;
    StoreKind kind;
    size_t yielded, kept;
  };

  explicit TailSums(Kernel &k);

  std::vector<Entry> elements, sums;

  /// The sums of nothing. Where all lanes take the same number of values, they share one count.
  Values nothing(int64_t lanes, bool lanesCountAlike = true) const;
  /// With the values that the region gave for one more point.
  Values added(const Values &state, const Values &yielded) const;
  /// The same for several points, of which only those that are `valid` count.
  Values addedAll(const Values &state, llvm::ArrayRef<Values> yielded,
                  llvm::ArrayRef<Condition> valid) const;
  Values merged(const Values &first, const Values &second) const;
  int64_t lanesOf(const Values &state) const;
  /// Some of the lanes.
  Values sliced(const Values &state, int64_t first, int64_t lanes) const;
  /// All lanes merged into one.
  Values folded(Values state) const;
  /// `vector`, which may be a shared count, with all its lanes.
  Value spread(Value vector, int64_t lanes) const;
  /// What is stored for `entry`, in its type.
  Value readOut(const Entry &entry, const Values &state) const;

  /// On a GPU, merges what the threads of `team` hold for each point, through `shared`. Every
  /// thread of the block must come here; the first of each point gets the whole.
  Values mergedAcross(const SumTeam &team, Value shared, Values state) const;

private:
  struct Accumulator {
    bool isMoments;
    size_t yielded, kept;
    /// Whether each point stands for one value.
    bool takesSingles;
  };
  /// The second may lack its squares.
  void mergeMoments(llvm::MutableArrayRef<Value> into, llvm::ArrayRef<Value> other) const;

  void addSingles(llvm::MutableArrayRef<Value> into, llvm::ArrayRef<Value> values,
                  llvm::ArrayRef<Condition> valid) const;

  Kernel &k;
  std::vector<Accumulator> accumulators;
};

/// Where a thread stands in its team.
struct TeamPlace {
  Index across, along;
  Condition isUsed;

  TeamPlace(const SumTeam &team, Index thread);
};

/// On a GPU: `lanes` elements of `view`, from the point that `at` gives for lane 0 on. They
/// lie along `walk`, in an aligned run.
Value loadAlongWalk(Kernel &k, const View &view, const Walk &walk, int64_t lanes,
                    llvm::function_ref<Point(int64_t)> at);
void storeAlongWalk(Kernel &k, const View &view, const Walk &walk, Value stored,
                    llvm::function_ref<Point(int64_t)> at);

} // namespace conv
