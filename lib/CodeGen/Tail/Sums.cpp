#include "Sums.h"

#include "conv/CodeGen/Gpu.h"
#include "conv/Problem/Error.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

#include <bit>

using namespace mlir;

namespace conv {

TailSums::TailSums(Kernel &k) : k(k) {
  OperandRange values = k.tail->front().getTerminator()->getOperands();
  size_t yielded = 0, kept = 0;
  for (auto [kind, view] : llvm::zip(present(k.nest.tail).kinds, k.nest.writtenViews())) {
    size_t count = kind > StoreKind::Sum ? 3 : 1, first = std::exchange(yielded, yielded + count);
    if (kind == StoreKind::Element) {
      elements.push_back({view, kind, first, 0});
      continue;
    }
    auto same = llvm::find_if(accumulators, [&](const Accumulator &it) {
      return llvm::equal(values.slice(it.yielded, it.isMoments ? 3 : 1),
                         values.slice(first, count));
    });
    if (same == accumulators.end()) {
      bool takesSingles = count == 3 && matchPattern(values[first], m_OneFloat()) &&
                          matchPattern(values[first + 2], m_AnyZeroFloat());
      same = accumulators.insert(same, {count == 3, first, kept, takesSingles});
      kept += count;
    }
    sums.push_back({view, kind, first, same->kept});
  }
}

Values TailSums::nothing(int64_t lanes, bool lanesCountAlike) const {
  auto zeros = [&](int64_t count) { return k.zero(k.vectorOf(ElementType::F32, count)); };
  Values state;
  for (const Accumulator &it : accumulators) {
    if (it.isMoments)
      state.append({zeros(it.takesSingles && lanesCountAlike ? 1 : lanes), zeros(lanes)});
    state.push_back(zeros(lanes));
  }
  return state;
}

int64_t TailSums::lanesOf(const Values &state) const { return Code::lanesOf(state.back()); }

Value TailSums::spread(Value vector, int64_t lanes) const {
  return Code::lanesOf(vector) == lanes ? vector : k.splat(k.element(vector, 0), lanes);
}

void TailSums::mergeMoments(llvm::MutableArrayRef<Value> into, ArrayRef<Value> other) const {
  Value &count = into[0], &mean = into[1], &squares = into[2];
  int64_t lanes = Code::lanesOf(mean);
  Value total = k.add(count, other[0]);
  // An error of an ulp or two in the share moves the mean by as little of the distance.
  Value share = arith::DivFOp::create(k.b, other[0], total, arith::FastMathFlags::afn);
  if (other.size() > 2) {
    Value isFirst =
        arith::CmpFOp::create(k.b, arith::CmpFPredicate::OEQ, count, k.zero(count.getType()));
    share = arith::SelectOp::create(k.b, isFirst, k.real(1, count.getType()), share);
    squares = k.add(squares, other[2]);
  }
  Value weight = spread(arith::MulFOp::create(k.b, count, share), lanes);
  Value distance = arith::SubFOp::create(k.b, other[1], mean);
  mean = k.multiplyAdd(distance, spread(share, lanes), mean);
  squares = k.multiplyAdd(arith::MulFOp::create(k.b, distance, weight), distance, squares);
  count = total;
}

Values TailSums::added(const Values &state, const Values &yielded) const {
  Values sum = state;
  for (const Accumulator &it : accumulators) {
    if (!it.isMoments) {
      sum[it.kept] = k.add(sum[it.kept], yielded[it.yielded]);
      continue;
    }
    Values other(ArrayRef(yielded).slice(it.yielded, 3));
    if (it.takesSingles)
      other = {k.real(1, sum[it.kept].getType()), other[1]};
    mergeMoments(llvm::MutableArrayRef(sum).slice(it.kept, 3), other);
  }
  return sum;
}

void TailSums::addSingles(llvm::MutableArrayRef<Value> into, ArrayRef<Value> values,
                          ArrayRef<Condition> valid) const {
  Value &count = into[0], &mean = into[1], &squares = into[2];
  Value none = k.zero(count.getType()), one = k.real(1, count.getType());
  Value isFirst = arith::CmpFOp::create(k.b, arith::CmpFPredicate::OEQ, count, none);
  auto anyValue = [&] {
    Value any = mean;
    for (auto [value, counts] : llvm::reverse(llvm::zip_equal(values, valid)))
      any = k.select(counts, value, any);
    return Values{any};
  };
  Value pivot =
      k.branch({k, k.element(isFirst, 0)}, anyValue, [&] { return Values{mean}; }).front();

  Value total, sum;
  for (auto [value, counts] : llvm::zip_equal(values, valid)) {
    Value distance =
        k.select(counts, arith::SubFOp::create(k.b, value, pivot), k.zero(mean.getType()));
    Value weight = k.select(counts, one, none);
    total = total ? k.add(total, weight) : weight;
    sum = sum ? k.add(sum, distance) : distance;
    squares = k.multiplyAdd(distance, distance, squares);
  }
  count = k.add(count, total);
  Value share = arith::DivFOp::create(k.b, one, arith::MaxNumFOp::create(k.b, count, one),
                                      arith::FastMathFlags::afn);
  Value shift = arith::MulFOp::create(k.b, sum, spread(share, Code::lanesOf(mean)));
  mean = k.add(pivot, shift);
  squares = k.multiplyAdd(arith::NegFOp::create(k.b, sum), shift, squares);
}

Values TailSums::addedAll(const Values &state, ArrayRef<Values> yielded,
                          ArrayRef<Condition> valid) const {
  Values sum = state;
  for (const Accumulator &it : accumulators) {
    llvm::MutableArrayRef<Value> into = llvm::MutableArrayRef(sum).drop_front(it.kept);
    if (it.takesSingles) {
      auto valueOf = [&](const Values &point) { return point[it.yielded + 1]; };
      addSingles(into, llvm::map_to_vector(yielded, valueOf), valid);
      continue;
    }
    for (auto [point, counts] : llvm::zip_equal(yielded, valid)) {
      Values next(into.take_front(it.isMoments ? 3 : 1));
      if (it.isMoments)
        mergeMoments(next, ArrayRef(point).slice(it.yielded, 3));
      else
        next[0] = k.add(next[0], point[it.yielded]);
      for (auto [before, after] : llvm::zip(into, next))
        before = k.select(counts, after, before);
    }
  }
  return sum;
}

Values TailSums::merged(const Values &first, const Values &second) const {
  Values sum = first;
  for (const Accumulator &it : accumulators)
    if (it.isMoments)
      mergeMoments(llvm::MutableArrayRef(sum).slice(it.kept, 3),
                   ArrayRef(second).slice(it.kept, 3));
    else
      sum[it.kept] = k.add(sum[it.kept], second[it.kept]);
  return sum;
}

Values TailSums::sliced(const Values &state, int64_t first, int64_t lanes) const {
  return llvm::map_to_vector(state, [&](Value vector) {
    return Code::lanesOf(vector) == 1 ? vector : k.slice(vector, first, lanes);
  });
}

Values TailSums::folded(Values state) const {
  for (int64_t half = lanesOf(state) / 2; half > 0; half /= 2) {
    Values low = sliced(state, 0, half);
    state = merged(low, sliced(state, half, half));
  }
  return state;
}

Value TailSums::readOut(const Entry &entry, const Values &state) const {
  size_t word = entry.kind == StoreKind::Mean ? 1 : entry.kind > StoreKind::Mean ? 2 : 0;
  Value value = spread(state[entry.kept + word], lanesOf(state));
  if (entry.kind == StoreKind::Variance)
    value = arith::DivFOp::create(k.b, value, spread(state[entry.kept], lanesOf(state)));
  return k.narrow(value, entry.view->type);
}

TeamPlace::TeamPlace(const SumTeam &team, Index thread)
    : across(team.alongIsFaster ? thread / team.along : thread % team.across),
      along(team.alongIsFaster ? thread % team.along : thread / team.across),
      isUsed(thread < team.across * team.along) {}

// In each round the upper half hands its sums to the lower. No thread writes twice, so one barrier
// a round is enough.
Values TailSums::mergedAcross(const SumTeam &team, Value shared, Values state) const {
  TeamPlace place(team, k.thread);
  int64_t slots = roundUp(team.across * team.along, 4);
  auto slotOf = [&](size_t word, Index thread) {
    int64_t before = 0;
    for (Value earlier : ArrayRef(state).take_front(word))
      before += Code::lanesOf(earlier) * slots;
    return k.advance(shared, thread * Code::lanesOf(state[word]) + before, sizeof(float));
  };
  for (auto half = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(team.along)) / 2);
       half > 0; half /= 2) {
    k.when(place.isUsed & (place.along - half).isWithin(half), [&] {
      for (auto [word, vector] : llvm::enumerate(state))
        k.store(slotOf(word, k.thread), vector);
    });
    gpu::syncBlock(k);
    Index partner = k.thread + half * (team.alongIsFaster ? 1 : team.across);
    state = k.branch(
        place.isUsed & (place.along < std::min(half, team.along - half)),
        [&] {
          Values other;
          for (auto [word, vector] : llvm::enumerate(state))
            other.push_back(k.load(slotOf(word, partner), vector.getType()));
          return merged(state, other);
        },
        [&] { return state; });
  }
  return state;
}

Value loadAlongWalk(Kernel &k, const View &view, const Walk &walk, int64_t lanes,
                    function_ref<Point(int64_t)> at) {
  ArrayRef<AxisId> axes = walk.axes;
  if (walk.counts.back() % lanes == 0)
    axes = axes.take_back();
  if (llvm::none_of(axes, [&](AxisId axis) { return movesView(k.nest, axis, view); }))
    return k.splat(k.element(k.loadRun(view, at(0), 1), 0), lanes);
  int64_t piece = runWidth(k.nest, view, walk, lanes);
  Values elements;
  for (int64_t first = 0; first < lanes; first += piece) {
    Value run = k.loadRun(view, at(first), piece);
    if (piece == lanes)
      return run;
    for (int64_t lane = 0; lane < piece; ++lane)
      elements.push_back(k.element(run, lane));
  }
  return k.pack(elements);
}

void storeAlongWalk(Kernel &k, const View &view, const Walk &walk, Value stored,
                    function_ref<Point(int64_t)> at) {
  int64_t lanes = Code::lanesOf(stored), piece = runWidth(k.nest, view, walk, lanes);
  for (int64_t first = 0; first < lanes; first += piece) {
    Point point = at(first);
    k.storeRun(view, point, k.slice(stored, first, piece));
  }
}

} // namespace conv
