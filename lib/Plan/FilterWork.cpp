#include "conv/Plan/FilterWork.h"

#include <algorithm>

namespace conv {

static bool isAt(const View &view, const Address &address) {
  return view.address.buffer == address.buffer && view.address.offset == address.offset;
}

static size_t countWriters(const Plan &plan, const Address &address) {
  return std::ranges::count_if(plan.launches, [&](const PlannedLaunch &planned) {
    return std::ranges::any_of(planned.nest.writtenViews(),
                               [&](const View *view) { return isAt(*view, address); });
  });
}

std::vector<size_t> filterLaunchesOf(const Plan &plan) {
  std::vector<size_t> found;
  auto isConstant = [&](const View &view) {
    return view.address.buffer == kFirstInputBuffer + 1 ||
           std::ranges::any_of(found, [&](size_t earlier) {
             return isAt(view, plan.launches[earlier].nest.output.address);
           });
  };
  for (size_t number = 0; number < plan.launches.size(); ++number) {
    const Nest &nest = plan.launches[number].nest;
    bool isPlain = !nest.finishes && !nest.prologue && !nest.tail && !nest.inputs.empty() &&
                   nest.volumeOf(Role::Repeat) == 1;
    if (isPlain && std::ranges::all_of(nest.inputs, isConstant) &&
        nest.output.address.buffer == kWorkspaceBuffer && nest.output.bytes().isConstant() &&
        nest.output.bytes() != 0 && countWriters(plan, nest.output.address) == 1)
      found.push_back(number);
  }
  return found;
}

std::vector<FilterResult> separateFilterResults(Plan &plan, size_t firstBuffer) {
  auto forEachView = [&](const std::function<void(View &)> &visit) {
    for (PlannedLaunch &planned : plan.launches)
      planned.nest.forEachView(visit);
  };
  std::vector<FilterResult> results;
  for (size_t number : filterLaunchesOf(plan)) {
    Address start = plan.launches[number].nest.output.address;
    int64_t bytes = 0;
    forEachView([&](View &view) {
      if (!isAt(view, start))
        return;
      bytes = std::max(bytes, roundUp(view.bytes().typical(), kWorkspaceAlignment));
      view.address = {firstBuffer + results.size()};
    });
    forEachView([&](View &view) {
      Size &offset = view.address.offset;
      if (view.address.buffer == kWorkspaceBuffer && offset.typical() > start.offset.typical())
        offset = offset - bytes;
    });
    plan.workspaceBytes = roundUp(plan.workspaceBytes, kWorkspaceAlignment) - bytes;
    results.push_back({number, bytes});
  }
  return results;
}

} // namespace conv
