#include "conv/Schedule/Fragment.h"

#include <set>

namespace conv {

Fragment::Fragment(const MatrixInstruction &given)
    : instruction(&given), exchanges(given.sums.placeOf(0, 1)[0] != 0) {
  // A lane of a dot product reads every row and column of its sums, and has no registers for more.
  int64_t loaded = (given.engine == Engine::Dot ? 8 : 16) / bytesOf(given.type);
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

int64_t Fragment::laneBytes(size_t input) const {
  if (instruction->feed == Feed::Matrices)
    return 16;
  return layoutOf(input).elements * sideSpread * depthSpread * bytesOf(instruction->type);
}

int64_t Fragment::readBytes(bool liesAlongSide) const {
  bool transposes = liesAlongSide && instruction->feed == Feed::DepthVectors;
  return std::min<int64_t>(laneBytes(0), transposes ? 8 : 16);
}

Cell Fragment::readOf(size_t input, int64_t lane, bool liesAlongSide) const {
  // Each lane names a line of one of four matrices. An operand's registers must be neighbours, so
  // the side's halves vary first if one instruction takes both.
  if (instruction->feed == Feed::Matrices) {
    bool takesBoth = instructionSide(input) == sides.at(input);
    int64_t along = lane / (takesBoth ? 8 : 16) % 2 * 8;
    int64_t deep = lane / (takesBoth ? 16 : 8) % 2 * (depth / 2);
    return liesAlongSide ? Cell{along, deep + lane % 8} : Cell{along + lane % 8, deep};
  }
  auto [along, deep] = layoutOf(input).placeOf(lane, 0);
  // A transposing read takes four lines, and each lane names a quarter of one.
  if (instruction->feed == Feed::DepthVectors && liesAlongSide)
    return {along % 4 * 4, deep * depthSpread + along / 4};
  return {along * sideSpread, deep * depthSpread};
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
