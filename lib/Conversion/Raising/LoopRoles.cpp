// A loop's role follows from the operands that use it:
//
//   images  filter  result
//     n               n      batch
//     g       g       g      groups
//     c       c              input channels
//             k       c      output channels
//   o·s+r·d   r       o      a spatial axis
//    o·s              o      the same, with a filter of one tap
//    r·d      r              the same, with one output
//
// The batch and the input channels look like the last two, and any choice among them is right.
#include "LoopRoles.h"

#include "../Reshape.h"
#include "OnBuffers.h"
#include "Products.h"
#include "conv/Problem/Error.h"

using namespace mlir;

namespace conv {

static bool isWindowed(AffineMap map) {
  return llvm::any_of(map.getResults(), [&](AffineExpr index) {
    return llvm::count_if(llvm::seq(map.getNumDims()),
                          [&](unsigned loop) { return index.isFunctionOfDim(loop); }) > 1;
  });
}

/// The loops of the result that `mine` uses, and `other` does not.
static int64_t countOwnLoops(AffineMap mine, AffineMap other, AffineMap result) {
  return llvm::count_if(llvm::seq(result.getNumDims()), [&](unsigned loop) {
    return result.isFunctionOfDim(loop) && mine.isFunctionOfDim(loop) &&
           !other.isFunctionOfDim(loop);
  });
}

/// Which of the first two inputs holds the images.
static std::optional<unsigned> findImages(linalg::LinalgOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  for (unsigned input : {0, 1})
    if (isWindowed(maps[input]))
      return input;
  for (unsigned input : {0, 1})
    if (isa<linalg::GenericOp>(op) &&
        countOwnLoops(maps[input], maps[1 - input], maps.back()) > 1 &&
        countOwnLoops(maps[1 - input], maps[input], maps.back()) <= 1)
      return input;
  return std::nullopt;
}

bool looksConvolved(linalg::LinalgOp op) {
  return op.getNumDpsInputs() >= 2 && op.getNumReductionLoops() > 0 &&
         llvm::any_of(*op.getBlock(), llvm::IsaPred<arith::MulFOp, arith::MulIOp>) &&
         findImages(op);
}

/// The loops of an index that is a sum of their multiples, each with its factor.
static SmallVector<std::pair<unsigned, int64_t>> termsOf(AffineExpr index, int64_t factor = 1) {
  if (auto loop = dyn_cast<AffineDimExpr>(index))
    return {{loop.getPosition(), factor}};
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  if (index.getKind() == AffineExprKind::Mul && isa<AffineConstantExpr>(binary.getRHS()))
    return termsOf(binary.getLHS(), factor * cast<AffineConstantExpr>(binary.getRHS()).getValue());
  if (index.getKind() != AffineExprKind::Add)
    refuse("an index of its images is not a sum of loops times constants");
  SmallVector<std::pair<unsigned, int64_t>> terms = termsOf(binary.getLHS(), factor);
  llvm::append_range(terms, termsOf(binary.getRHS(), factor));
  return terms;
}

namespace {
struct LoopReader {
  AffineMap images, filter, result;
  std::string letters = std::string(images.getNumDims(), '?');

  void name(unsigned loop, char letter) {
    if (std::exchange(letters[loop], letter) != '?')
      refuse("loop ", loop, " indexes its images twice");
  }

  /// The letter that an index which is one loop may have, or '?'.
  char candidateFor(AffineExpr index) const {
    auto loop = dyn_cast<AffineDimExpr>(index);
    if (!loop)
      return '?';
    bool isInFilter = filter.isFunctionOfDim(loop.getPosition()),
         isInResult = result.isFunctionOfDim(loop.getPosition());
    if (!isInFilter && !isInResult)
      refuse("loop ", loop.getPosition(), " indexes its images alone");
    return !isInFilter ? 'n' : isInResult ? 'g' : 'c';
  }

  /// The layout of the images, with '?' for each spatial axis. The batch is the first candidate,
  /// and the channels are the longest.
  std::string readPlain(ArrayRef<int64_t> shape) {
    std::string layout(shape.size(), '?');
    for (auto [dim, index] : llvm::enumerate(images.getResults())) {
      char letter = candidateFor(index);
      size_t rival = layout.find(letter);
      if (letter == 'c' && rival != std::string::npos && shape[dim] >= shape[rival])
        layout[std::exchange(rival, std::string::npos)] = '?';
      if (rival == std::string::npos || letter == 'g')
        layout[dim] = letter;
    }
    for (auto [dim, letter] : llvm::enumerate(layout))
      if (letter != '?')
        name(images.getDimPosition(dim), letter);
    return layout;
  }

  Window readWindow(AffineExpr index, char letter) {
    Window window;
    std::array<int, 2> pixelsAndTaps{};
    for (auto [loop, factor] : termsOf(index)) {
      bool isTap = filter.isFunctionOfDim(loop);
      if (isTap == result.isFunctionOfDim(loop) || ++pixelsAndTaps.at(isTap ? 1 : 0) > 1)
        refuse("an index of its images is not that of a pixel and a tap");
      (isTap ? window.dilation : window.stride) = factor;
      name(loop, letter);
    }
    return window;
  }

  void readImages(LaidOut &tensor, Convolution &conv) {
    tensor.layout = readPlain(tensor.type().getShape());
    size_t axes = llvm::count(tensor.layout, '?');
    if (axes < 1 || axes > 3)
      refuse("it has ", axes, " spatial axes");
    for (auto [letter, index] : llvm::zip(tensor.layout, images.getResults()))
      if (letter == '?') {
        letter = spatialLetters(axes)[conv.windows.size()];
        conv.windows.push_back(readWindow(index, letter));
      }
    for (auto [loop, letter] : llvm::enumerate(letters))
      if (letter == '?' && filter.isFunctionOfDim(loop) && result.isFunctionOfDim(loop))
        letter = 'k';
    if (llvm::is_contained(letters, '?') || llvm::count(letters, 'g') > 1 ||
        llvm::count(letters, 'k') > 1)
      refuse("it has more loops than a batch, groups, channels and spatial axes");
  }

  std::string layoutOf(AffineMap map) const {
    std::string layout;
    for (unsigned dim = 0; dim < map.getNumResults(); ++dim)
      layout += letters[map.getDimPosition(dim)];
    return layout;
  }
};
} // namespace

LinalgConvolution readLoops(ImplicitLocOpBuilder &b, linalg::LinalgOp op) {
  if (op.getNumDpsInits() != 1)
    refuse("it has several results");
  if (!op.hasPureTensorSemantics() && !op.hasPureBufferSemantics())
    refuse("it works on both tensors and buffers");
  std::array<Multiplicand, 2> factors = readProduct(b, op);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  unsigned first = findImages(op).value_or(0), second = 1 - first;
  LoopReader loops{maps[first], maps[second], maps.back()};
  if (!loops.filter.isProjectedPermutation() || !loops.result.isProjectedPermutation())
    refuse("a dimension of its filter or its result is not indexed by one loop");

  LinalgConvolution found{
      .images = {asTensor(b, op->getOperand(first))},
      .filter = {asTensor(b, op->getOperand(second))},
      .init = {asTensor(b, op->getOperands().back())},
      .zeroPoints = {factors.at(first).zeroPoint, factors.at(second).zeroPoint}};
  loops.readImages(found.images, found.conv);
  found.filter.layout = loops.layoutOf(loops.filter);
  found.init.layout = loops.layoutOf(loops.result);
  std::ranges::replace(found.init.layout, 'k', 'c');
  found.conv.groups = found.filter.extent('g');
  if (found.conv.groups == kDynamic)
    refuse("its number of groups is dynamic");
  if (factors.at(first).isUnsigned)
    makeSigned(b, found.images, found.zeroPoints.images);
  if (factors.at(second).isUnsigned)
    makeSigned(b, found.filter, found.zeroPoints.filter);
  return found;
}

} // namespace conv
