#include "conv/Plan/Map.h"
#include "conv/Problem/Error.h"

namespace conv {

bool MapProblem::hasSums() const { return std::ranges::any_of(results, &MapResult::isSummed); }

/// `withGroupsApart` gives the groups the capital of their dimension's letter.
static bool isGroupLetter(char letter) { return letter >= 'A' && letter <= 'Z'; }

Extents MapProblem::keptExtents() const {
  Extents kept(extents.size(), 1);
  for (const MapResult &result : results)
    for (size_t dim = 0; dim < kept.size() && result.isSummed(); ++dim) {
      // A group is too short for a vector, so its members are added up only in the merge.
      bool isInKeptGroup =
          !merges && dim > 0 && isGroupLetter(letters[dim - 1]) && result.extents[dim - 1] > 1;
      if (result.extents[dim] > 1 || isInKeptGroup)
        kept[dim] = extents[dim];
    }
  return kept;
}

static void splitDimension(MapProblem &problem, size_t dim, int64_t groups) {
  int64_t whole = problem.extents[dim], members = whole / groups;
  auto insert = [&](auto &list, auto value) {
    list.insert(list.begin() + static_cast<ptrdiff_t>(dim), value);
  };
  auto split = [&](Tensor &tensor) {
    int64_t extent = tensor.extents[dim], stride = tensor.strides[dim];
    tensor.extents[dim] = extent == whole ? members : 1;
    insert(tensor.strides, stride * tensor.extents[dim]);
    insert(tensor.extents, extent == 1 ? 1 : groups);
  };
  std::ranges::for_each(problem.operands, split);
  std::ranges::for_each(problem.results, split);
  problem.extents[dim] = members;
  insert(problem.extents, groups);
  insert(problem.letters, static_cast<char>(problem.letters[dim] - 'a' + 'A'));
  if (!problem.stretchings.empty())
    insert(problem.stretchings, Stretching());
}

MapProblem withGroupsApart(MapProblem problem) {
  for (size_t dim = 0; dim < problem.extents.size(); ++dim) {
    int64_t groups = 1;
    auto look = [&](const Tensor &tensor) {
      groups = problem.isGrouped(tensor, dim) ? tensor.extents[dim] : groups;
    };
    std::ranges::for_each(problem.operands, look);
    std::ranges::for_each(problem.results, look);
    if (groups > 1)
      splitDimension(problem, dim, groups);
  }
  return problem;
}

Tensor PartialSums::planeOf(const MapProblem &problem) {
  const Extents &strides = problem.operands.front().strides;
  Order order = channelsFirst(strides.size());
  std::ranges::stable_sort(order, std::greater{},
                           [&](size_t dim) { return std::abs(strides[dim]); });
  return Tensor::packed(ElementType::F32, problem.keptExtents(), order);
}

static MapTensor withParts(MapTensor tensor, int64_t parts, int64_t stride) {
  tensor.extents.insert(tensor.extents.begin(), parts);
  tensor.strides.insert(tensor.strides.begin(), stride);
  return tensor;
}

PartialSums::PartialSums(const MapProblem &problem, int64_t parts, Plan &plan) {
  const Tensor plane = planeOf(problem);
  partStride = roundUp(plane.elements(), kFullAlignment / bytesOf(plane.type));
  // By the value and the number of its planes: the first of those.
  std::map<std::pair<size_t, size_t>, size_t> known;
  for (const MapResult &result : problem.results) {
    if (!result.isSummed())
      continue;
    std::vector kinds{StoreKind::Count, StoreKind::Mean, StoreKind::Squares};
    if (result.kind == StoreKind::Sum)
      kinds = {StoreKind::Sum};
    auto [first, isNew] = known.try_emplace({result.yielded.value, kinds.size()}, planes.size());
    for (size_t i = 0; isNew && i < kinds.size(); ++i)
      planes.push_back({{plane, plan.allocate(product({parts, partStride, bytesOf(plane.type)}))},
                        kinds[i],
                        {result.yielded.value}});

    MapTensor total = withParts(result, 1, 0);
    auto merge = std::ranges::find(merges, total.extents,
                                   [](const MapProblem &it) { return it.results[0].extents; });
    if (merge == merges.end())
      merge = merges.insert(merge, {.letters = "_" + problem.letters,
                                    .extents = withParts({plane, {}}, parts, 0).extents,
                                    .merges = true});
    auto offsetOf = [](const MapTensor &it) { return static_cast<int64_t>(it.address.offset); };
    size_t operand = std::ranges::find(merge->operands, offsetOf(planes[first->second]), offsetOf) -
                     merge->operands.begin();
    for (size_t i = merge->operands.size() - operand; i < kinds.size(); ++i)
      merge->operands.push_back(withParts(planes[first->second + i], parts, partStride));
    merge->results.push_back({total, result.kind, {operand, result.yielded.scale}});
  }
}

/// The dimensions along which a thread stays while it streams along the others.
static std::vector<bool> keptDimensions(const MapProblem &problem) {
  constexpr int64_t kFewestRows = 16;
  std::vector<bool> kept;
  for (int64_t extent : problem.keptExtents())
    kept.push_back(extent > 1);
  if (problem.hasSums())
    return kept;
  std::vector<MapTensor> operands = problem.operands;
  std::ranges::stable_sort(operands, {}, [](const Tensor &it) { return it.reach().high; });
  for (const Tensor &operand : operands) {
    std::vector<bool> more = kept;
    int64_t rows = 1;
    for (size_t dim = 0; dim < more.size(); ++dim) {
      more[dim] = more[dim] || (operand.extents[dim] > 1 && operand.strides[dim] != 0);
      rows = saturatingMultiply(rows, more[dim] ? 1 : problem.extents[dim]);
    }
    if (rows >= kFewestRows)
      kept = more;
  }
  return kept;
}

/// The axes are numbered as the dimensions are. The view has those along which the tensor varies,
/// and all that are `wanted`.
static View mapViewOf(const MapTensor &tensor, const std::function<bool(size_t)> &wanted) {
  View view{tensor.address, tensor.type, std::min(tensor.alignment, kFullAlignment), {}};
  for (size_t dim = 0; dim < tensor.rank(); ++dim)
    if ((tensor.extents[dim] > 1 && tensor.strides[dim] != 0) || wanted(dim))
      view.dims.push_back({AxisId{dim}, tensor.extents[dim], tensor.strides[dim]});
  return view;
}

/// A stretched axis is longer than the first input along it, and so has merged with no other.
static void addStretch(Nest &nest, const MapProblem &problem, size_t dim) {
  std::string name = problem.letters.substr(dim, 1);
  AxisId shown{
      static_cast<size_t>(std::ranges::find(nest.axes, name, &Axis::name) - nest.axes.begin())};
  AxisId source = nest.addDerived("source_" + name, 0, 1);
  Stretching it = problem.stretchingOf(dim);
  nest.stretches.push_back(
      {source, Linear(shown) - it.low, problem.extents[dim], it.repeat, it.edge, problem.fill});
  for (std::vector<View> *views : {&nest.inputs, &present(nest.tail).loads})
    for (View &view : *views)
      for (Dimension &along : view.dims)
        along.index = along.index.substituted(shown, source);
}

Nest nestOf(const MapProblem &problem, int64_t parts, int64_t partStride) {
  Nest nest;
  std::vector<bool> kept = keptDimensions(problem);
  for (size_t dim = 0; dim < kept.size(); ++dim)
    nest.addAxis(problem.letters.substr(dim, 1), kept[dim] ? Role::Batch : Role::Row,
                 problem.stretchingOf(dim).of(problem.extents[dim]));
  AxisId part = nest.addAxis("part", Role::Split, parts);

  auto isStretched = [&](size_t dim) { return problem.stretchingOf(dim).changesAnything(); };
  auto none = [](size_t) { return false; };
  Tail &tail = nest.tail.emplace();
  nest.inputs = {mapViewOf(problem.operands.front(), isStretched)};
  for (size_t operand = 1; operand < problem.operands.size(); ++operand)
    tail.loads.push_back(mapViewOf(problem.operands[operand], none));
  for (const MapResult &result : problem.results) {
    View &view = tail.kinds.empty() ? nest.output : tail.stores.emplace_back();
    view = mapViewOf(result, none);
    if (result.isSummed())
      view.dims.push_back({part, parts, partStride});
    tail.kinds.push_back(result.kind);
  }

  nest = simplified(nest);
  for (Role role : {Role::Batch, Role::Row})
    if (nest.axesOf(role).empty())
      nest.addAxis("one", role, 1);
  for (size_t dim = 0; dim < kept.size(); ++dim)
    if (isStretched(dim))
      addStretch(nest, problem, dim);
  return nest;
}

} // namespace conv
