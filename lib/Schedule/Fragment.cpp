#include "conv/Schedule/Fragment.h"

#include <set>

namespace conv {

Fragment::Fragment(const MatrixInstruction &given)
    : instruction(&given), exchanges(given.sums.placeOf(0, 1)[0] != 0) {
  int64_t loaded = 16 / bytesOf(given.type);
  if (given.feed == Feed::SideVectors)
    sideSpread = loaded;
  if (given.feed == Feed::DepthVectors)
    depthSpread = ceilDiv(loaded, given.operands[0].elements);
  // Four matrices of 8 lines make 16 lines of twice a lane's load.
  bool loadsMatrices = given.feed == Feed::Matrices;
  depth = loadsMatrices ? 2 * loaded : given.depth * depthSpread;
  for (size_t input : {0, 1}) {
    sides.at(input) = loadsMatrices ? 16 : instructionSide(input) * sideSpread;
    std::set<int64_t> held;
    for (int64_t element = 0; element < given.sums.elements; ++element)
      held.insert(placeOfSum(0, element).at(input));
    offsets.at(input).assign(held.begin(), held.end());
  }
  while (run < sides[1] && offsetOf(1, run) == run)
    ++run;
}

Cell Fragment::placeOfSum(int64_t lane, int64_t element) const {
  Cell place = instruction->sums.placeOf(lane, element);
  return {place.at(exchanges), place.at(!exchanges)};
}

int64_t Fragment::offsetOf(size_t input, int64_t number) const {
  const Extents &held = offsets.at(input);
  int64_t turn = number / std::ssize(held), first = turn / sideSpread * instructionSide(input);
  return (first + held[number % held.size()]) * sideSpread + turn % sideSpread;
}

} // namespace conv
