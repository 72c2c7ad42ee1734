#include "conv/CodeGen/Arguments.h"

#include "conv/CodeGen/Feeding.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace conv {

static thread_local Arguments *currentArguments = nullptr;

/// A value that is typically larger than this is given 64 bits.
constexpr int64_t kLargestNarrowValue = int64_t{3} << 29;

Arguments::Arguments(const Nest &nest) : outer(std::exchange(currentArguments, this)) {
  Nest(nest).forEachView([&](const View &view) {
    isNarrow &= view.bytes().typical() / bytesOf(view.type) <= kLargestNarrowValue;
  });
}

Arguments::~Arguments() { currentArguments = outer; }

Arguments &Arguments::current() {
  if (!currentArguments)
    throw Error(Status::InternalError, "no kernel is being written");
  return *currentArguments;
}

void Arguments::attach(Code &kernel, Block &entryBlock, size_t buffers) {
  written = &kernel;
  entry = &entryBlock;
  firstWord = buffers;
}

void Arguments::assumeNarrow(const Size &size) {
  if (size.isConstant())
    return;
  auto monomialOf = [](const Size::Term &term) { return Size::of({1, term.factors}); };
  const Size::Term &largest = *std::ranges::max_element(
      size.terms(), {}, [](const Size::Term &term) { return std::abs(Size::of(term).typical()); });
  auto &ceiling = ceilings[monomialOf(largest).hash()];
  auto raise = [&](const Size &monomial, int64_t coefficient) {
    auto &[known, most] = ceiling[monomial.hash()];
    known = monomial;
    most = std::max(most, std::abs(coefficient));
  };
  raise(1, size.constantTerm());
  for (const Size::Term &term : size.terms())
    raise(monomialOf(term), term.coefficient);
}

unsigned Arguments::bitsFor(const SizeRange &range) {
  if (!isNarrow) {
    auto [low, high] = range.bounds();
    return low > INT32_MIN && high < INT32_MAX ? 32 : 64;
  }
  // The limit adds up the magnitudes of the terms, so those must be small, whatever their sum is.
  for (const Size *end : {&range.low, &range.high}) {
    int64_t magnitude = std::abs(end->constantTerm());
    for (const Size::Term &term : end->terms())
      magnitude = saturatingAdd(magnitude, std::abs(Size::of(term).typical()));
    if (magnitude > kLargestNarrowValue)
      return 64;
  }
  assumeNarrow(range.low);
  assumeNarrow(range.high);
  return 32;
}

/// `insertArgument` does not serve a function that returns void.
static Value appendParameter(ImplicitLocOpBuilder &b, Block &entry) {
  auto function = cast<LLVM::LLVMFuncOp>(entry.getParentOp());
  Value parameter = entry.addArgument(b.getI64Type(), b.getLoc());
  function.setFunctionType(LLVM::LLVMFunctionType::get(function.getFunctionType().getReturnType(),
                                                       llvm::to_vector(entry.getArgumentTypes())));
  if (ArrayAttr attributes = function.getArgAttrsAttr()) {
    SmallVector<Attribute> longer(attributes.getValue());
    longer.push_back(b.getDictionaryAttr({}));
    function.setArgAttrsAttr(b.getArrayAttr(longer));
  }
  return parameter;
}

Value Arguments::wordOf(const KernelArgument &argument, unsigned bits) {
  ImplicitLocOpBuilder &b = written->b;
  size_t number = llvm::find(taken, argument) - taken.begin();
  if (number == kMostLaunchArguments)
    throw NeedsExactSizes(concat("a kernel needs more than ", number, " arguments"));
  if (number == taken.size()) {
    taken.push_back(argument);
    if (written->target.isGpu()) {
      words.push_back(appendParameter(b, *entry));
    } else {
      auto first = ImplicitLocOpBuilder::atBlockBegin(b.getLoc(), entry);
      Value list = entry->getArgument(0);
      Value place =
          LLVM::GEPOp::create(first, list.getType(), b.getI64Type(), list,
                              ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(firstWord + number)});
      words.push_back(LLVM::LoadOp::create(first, b.getI64Type(), place));
    }
  }
  return bits == 64 ? words[number] : arith::TruncIOp::create(b, b.getI32Type(), words[number]);
}

Value Arguments::valueOf(const Size &size, unsigned bits) {
  ImplicitLocOpBuilder &b = written->b;
  auto multipleOf = [&](const Size &formula) -> Value {
    // The points of a tile lie multiples of one stride apart, and so share its argument.
    int64_t times = formula.knownDivisor() * (formula.terms().front().coefficient < 0 ? -1 : 1);
    Size unit = (times < 0 ? -formula : formula) / std::abs(times);
    Value word = wordOf({KernelArgument::Kind::Value, unit}, bits);
    return times == 1 ? word : arith::MulIOp::create(b, word, written->integer(times, bits));
  };
  // Whole formulas need no arithmetic in the kernel, but there may be too many of them.
  constexpr size_t kMostWholeFormulas = 64;
  Value sum;
  if (taken.size() < kMostWholeFormulas)
    sum = multipleOf(size - size.constantTerm());
  else
    for (const Size::Term &term : size.terms()) {
      Value part = multipleOf(Size::of(term));
      sum = sum ? arith::AddIOp::create(b, sum, part) : part;
    }
  return size.constantTerm() == 0
             ? sum
             : arith::AddIOp::create(b, sum, written->integer(size.constantTerm(), bits));
}

Value Arguments::divide(Value dividend, const Size &divisor) {
  using Kind = KernelArgument::Kind;
  ImplicitLocOpBuilder &b = written->b;
  unsigned bits = dividend.getType().getIntOrFloatBitWidth();
  Value reciprocal = wordOf({bits == 32 ? Kind::Reciprocal32 : Kind::Reciprocal64, divisor}, bits);
  Value shift = wordOf({Kind::Shift, divisor}, bits);
  Value doubled = arith::AddIOp::create(b, dividend, dividend);
  Value high = bits == 32 && written->target.vendor == Vendor::Nvidia
                   ? ptx::highProduct(*written, doubled, reciprocal)
                   : arith::MulUIExtendedOp::create(b, doubled, reciprocal).getHigh();
  return arith::ShRUIOp::create(b, high, shift);
}

Value Arguments::factor(int64_t number, Type type) {
  using Kind = KernelArgument::Kind;
  return written->reinterpret(
      wordOf({type.isInteger() ? Kind::WholeFactor : Kind::RealFactor, number}, 32), type);
}

void Arguments::complete(Launch &launch, const Target &target) const {
  launch.arguments = taken;
  for (const auto &[largest, terms] : ceilings) {
    Size ceiling;
    for (const auto &[monomial, coefficient] : llvm::make_second_range(terms))
      ceiling += mostOf(monomial, -monomial) * coefficient;
    if (ceiling.bounds().high >= INT32_MAX)
      launch.limits.push_back({"an index of 32 bits", ceiling, INT32_MAX - 1});
  }
  if (target.isGpu() && !launch.blocks.isConstant())
    launch.limits.push_back({"the blocks of a launch", launch.blocks,
                             target.isAmd() ? UINT32_MAX / launch.threads : INT32_MAX});
}

} // namespace conv
