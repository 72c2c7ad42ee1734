// A loop's role follows from the operands that use it:
//
//   images  filter  result
//     n               n      batch
//     g       g       g      groups
//     c       c              input channels
//             k       c      output channels
//   o·s+r·d   r       o      a spatial axis
#include "LoopRoles.h"

#include "../Reshape.h"
#include "conv/Problem/Error.h"

using namespace mlir;

namespace conv {

static bool isWindowed(AffineMap map) {
  return llvm::any_of(map.getResults(), [&](AffineExpr index) {
    return llvm::count_if(llvm::seq(map.getNumDims()),
                          [&](unsigned loop) { return index.isFunctionOfDim(loop); }) > 1;
  });
}

bool slidesWindow(linalg::LinalgOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  return op.getNumDpsInputs() >= 2 && op.getNumReductionLoops() > 0 &&
         llvm::any_of(*op.getBlock(), llvm::IsaPred<arith::MulFOp, arith::MulIOp>) &&
         (isWindowed(maps[0]) || isWindowed(maps[1]));
}

static void checkBody(Block &body) {
  auto hasOperands = [](Value value, Value x, Value y) {
    Operation *op = value.getDefiningOp();
    auto source = [&](unsigned number) {
      Operation *cast = op->getOperand(number).getDefiningOp();
      bool widens = isa_and_present<arith::ExtFOp, arith::ExtSIOp, arith::SIToFPOp>(cast);
      return widens ? cast->getOperand(0) : op->getOperand(number);
    };
    return (source(0) == x && source(1) == y) || (source(0) == y && source(1) == x);
  };
  Value sum = body.getTerminator()->getOperand(0);
  bool isPure = llvm::all_of(body, [](Operation &op) { return isMemoryEffectFree(&op); });
  if (isPure && isa_and_present<arith::AddFOp, arith::AddIOp>(sum.getDefiningOp()))
    for (Value term : sum.getDefiningOp()->getOperands())
      if (isa_and_present<arith::MulFOp, arith::MulIOp>(term.getDefiningOp()) &&
          hasOperands(term, body.getArgument(0), body.getArgument(1)) &&
          hasOperands(sum, term, body.getArgument(2)))
        return;
  refuse("its body does not add the product of its signed or float inputs to its result");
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

  char readPlain(unsigned loop) {
    bool isInResult = result.isFunctionOfDim(loop);
    if (!filter.isFunctionOfDim(loop) && !isInResult)
      refuse("loop ", loop, " indexes its images alone");
    name(loop, !filter.isFunctionOfDim(loop) ? 'n' : isInResult ? 'g' : 'c');
    return letters[loop];
  }

  Window readWindow(AffineExpr index, char letter) {
    SmallVector<std::pair<unsigned, int64_t>> terms = termsOf(index);
    llvm::sort(terms, [&](auto x, auto y) {
      return filter.isFunctionOfDim(x.first) < filter.isFunctionOfDim(y.first);
    });
    auto [pixel, stride] = terms.front();
    auto [tap, dilation] = terms.back();
    if (terms.size() != 2 || !result.isFunctionOfDim(pixel) || filter.isFunctionOfDim(pixel) ||
        result.isFunctionOfDim(tap) || !filter.isFunctionOfDim(tap))
      refuse("an index of its images is not that of a pixel and a tap");
    name(pixel, letter);
    name(tap, letter);
    return {stride, dilation};
  }

  std::string layoutOf(AffineMap map) const {
    std::string layout;
    for (unsigned dim = 0; dim < map.getNumResults(); ++dim)
      layout += letters[map.getDimPosition(dim)];
    return layout;
  }
};
} // namespace

LinalgConvolution readLoops(linalg::LinalgOp op) {
  if (!op.hasPureTensorSemantics())
    refuse("it works on buffers");
  if (op->getNumOperands() != 3 || op->getNumResults() != 1)
    refuse("it has zero points or other further operands");
  checkBody(*op.getBlock());
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  unsigned first = isWindowed(maps[0]) ? 0 : 1;
  LoopReader loops{maps[first], maps[1 - first], maps[2]};
  if (!loops.filter.isProjectedPermutation() || !loops.result.isProjectedPermutation())
    refuse("a dimension of its filter or its result is not indexed by one loop");

  LinalgConvolution found{
      {op->getOperand(first)}, {op->getOperand(1 - first)}, {op->getOperand(2)}};
  size_t axes = llvm::count_if(loops.images.getResults(),
                               [](AffineExpr index) { return !isa<AffineDimExpr>(index); });
  if (axes > 3)
    refuse("it has ", axes, " spatial axes");
  for (AffineExpr index : loops.images.getResults()) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    found.images.layout += loop ? loops.readPlain(loop.getPosition())
                                : spatialLetters(axes)[found.conv.windows.size()];
    if (!loop)
      found.conv.windows.push_back(loops.readWindow(index, found.images.layout.back()));
  }
  for (auto [loop, letter] : llvm::enumerate(loops.letters))
    if (letter == '?' && loops.filter.isFunctionOfDim(loop) && loops.result.isFunctionOfDim(loop))
      letter = 'k';
  if (llvm::is_contained(loops.letters, '?') || llvm::any_of(StringRef("ngck"), [&](char one) {
        return llvm::count(loops.letters, one) > 1;
      }))
    refuse("it has more loops than a batch, groups, channels and spatial axes");

  found.filter.layout = loops.layoutOf(loops.filter);
  found.init.layout = loops.layoutOf(loops.result);
  std::ranges::replace(found.init.layout, 'k', 'c');
  found.conv.groups = found.filter.extent('g');
  if (found.conv.groups == kDynamic)
    refuse("its number of groups is dynamic");
  return found;
}

} // namespace conv
