// The asynchronous instructions of sm_90a: barriers, TMA and wgmma.
#include "Assembly.h"
#include "conv/CodeGen/Ptx.h"
#include "conv/Problem/Error.h"
#include "conv/Schedule/Hopper.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;

namespace conv::ptx {

Condition electLane(Code &code) {
  return {code, NVVM::ElectSyncOp::create(code.b, code.b.getI1Type(), Value())};
}

void initBarrier(Code &code, Value barrier, int64_t arrivals) {
  NVVM::MBarrierInitOp::create(code.b, barrier, code.integer(arrivals, 32), Value());
}

void publishBarriers(Code &code) { NVVM::FenceMbarrierInitOp::create(code.b); }

void arrive(Code &code, Value barrier) {
  NVVM::MBarrierArriveOp::create(code.b, Type(), barrier, Value());
}

void arriveExpecting(Code &code, Value barrier, Index bytes) {
  NVVM::MBarrierArriveExpectTxOp::create(code.b, Type(), barrier, bytes.get(code, 32),
                                         NVVM::MemScopeKind::CTA, /*relaxed=*/false, Value());
}

void awaitBarrier(Code &code, Value barrier, Index parity) {
  constexpr int64_t kNanosecondsBetweenRetries = 10'000'000;
  NVVM::MBarrierTryWaitParityOp::create(code.b, barrier, parity.get(code, 32),
                                        code.integer(kNanosecondsBetweenRetries, 32));
}

void setRegisters(Code &code, int64_t count, bool grows) {
  NVVM::SetMaxRegisterOp::create(code.b, count,
                                 grows ? NVVM::SetMaxRegisterAction::increase
                                       : NVVM::SetMaxRegisterAction::decrease);
}

void storeTransposedMatrices(Code &code, Value pointer, ValueRange words) {
  NVVM::StMatrixOp::create(code.b, pointer, words, NVVM::MMALayout::col,
                           code.b.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
                           NVVM::LdStMatrixEltType::B16);
}

void publishStores(Code &code) {
  assembly(code, nullptr, "fence.proxy.async.shared::cta;", "~{memory}", {});
}

Value roundForWgmma(Code &code, Value vector) {
  Values words;
  for (int64_t lane = 0; lane < Code::lanesOf(vector); ++lane)
    words.push_back(NVVM::ConvertFloatToTF32Op::create(
        code.b, code.b.getI32Type(), code.element(vector, lane), NVVM::FPRoundingMode::RN));
  return code.pack(words);
}

Value pastTf32(Code &code, Value value) {
  constexpr int64_t kKeptBits = -(1 << 13);
  int64_t lanes = Code::lanesOf(value);
  Type reals = code.vectorOf(ElementType::F32, lanes);
  Value kept =
      arith::AndIOp::create(code.b, code.reinterpret(value, code.vectorOf(ElementType::I32, lanes)),
                            code.splat(code.integer(kKeptBits, 32), lanes));
  return code.reinterpret(
      arith::SubFOp::create(code.b, code.reinterpret(value, reals), code.reinterpret(kept, reals)),
      value.getType());
}

Value roundToFloat8(Code &code, Value vector, ElementType type) {
  std::string text =
      concat("cvt.rn.satfinite.", rowOf(type).encoding == Encoding::E4M3 ? "e4m3" : "e5m2",
             "x2.f32 $0, $2, $1;");
  int64_t lanes = Code::lanesOf(vector);
  Values pairs;
  for (int64_t lane = 0; lane < lanes; lane += 2) {
    Value low = code.element(vector, lane);
    Value high = code.element(vector, std::min(lane + 1, lanes - 1));
    pairs.push_back(assembly(code, code.b.getI16Type(), text, "=h,f,f", {low, high}));
  }
  return code.slice(code.reinterpret(code.pack(pairs), code.vectorOf(type, roundUp(lanes, 2))), 0,
                    lanes);
}

Value wordFrom(Code &code, Value low, Value high, Index half) {
  return assembly(code, code.b.getI32Type(), "prmt.b32 $0, $1, $2, $3;", "=r,r,r,r",
                  {low, high, (half * 0x2222 + 0x3210).get(code, 32)});
}

/// Half `half` of word `word` of each of `vectors`.
static Value halvesOf(Code &code, ValueRange vectors, int64_t word, Index half) {
  auto wordOf = [&](Value vector) {
    VectorType words = code.vectorOf(ElementType::I32, Code::lanesOf(vector) / 2);
    return code.element(code.reinterpret(vector, words), word);
  };
  Value selector = (half * 0x2222 + 0x5410).get(code, 32);
  Values words;
  for (size_t first = 0; first < vectors.size(); first += 2) {
    Value low = wordOf(vectors[first]), high = wordOf(vectors[first + 1]);
    words.push_back(assembly(code, code.b.getI32Type(), "prmt.b32 $0, $1, $2, $3;", "=r,r,r,r",
                             {low, high, selector}));
  }
  return code.pack(words);
}

Values transposed(Code &code, ValueRange vectors, Index turn) {
  auto type = cast<VectorType>(vectors.front().getType());
  int64_t lanes = type.getNumElements(), bits = type.getElementTypeBitWidth();
  // Halves are moved by an instruction that can follow the turn's lowest bit for nothing.
  bool movesHalves = bits == 16 && lanes > 1;
  Values results;
  for (int64_t lane = 0; lane < lanes; ++lane)
    results.push_back(movesHalves ? halvesOf(code, vectors, lane / 2, (turn + lane) % 2)
                                  : code.pack(llvm::map_to_vector(vectors, [&](Value vector) {
                                      return code.element(vector, lane);
                                    })));
  for (Value &result : results)
    if (bits == 8 && lanes > 1)
      result = code.reinterpret(result, code.vectorOf(ElementType::I32, std::ssize(vectors) / 4));
  for (int64_t bit = movesHalves ? 2 : 1; bit < lanes; bit *= 2) {
    Values before = results;
    Condition stays = turn / bit % 2 == 0;
    for (int64_t lane = 0; lane < lanes; ++lane)
      results[lane] = code.select(stays, before[lane], before[lane ^ bit]);
  }
  return results;
}

void prefetchTensorMap(Code &code, Value map) {
  assembly(code, nullptr, "prefetch.tensormap [$0];", "l", map);
}

void loadBox(Code &code, Value destination, Value map, Value barrier, ArrayRef<Index> coordinates,
             ArrayRef<Index> offsets, int64_t receivers) {
  Values start = llvm::map_to_vector(coordinates, [&](Index one) { return one.get(code, 32); });
  Values taps = llvm::map_to_vector(offsets, [&](Index one) { return one.get(code, 16); });
  // A block's own address holds in its cluster too. A cast would go by way of a generic address.
  Value inCluster =
      LLVM::IntToPtrOp::create(code.b, code.b.getType<LLVM::LLVMPointerType>(kClusterSpace),
                               sharedAddress(code, destination).get(code, 32));
  NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
      code.b, inCluster, map, start, barrier, taps,
      receivers > 1 ? code.integer((1 << receivers) - 1, 16) : Value(), Value(),
      taps.empty() ? NVVM::TMALoadMode::TILE : NVVM::TMALoadMode::IM2COL, /*isCTAOnly=*/false,
      NVVM::CTAGroupKindAttr(), Value());
}

/// Zero, which the assembler cannot know to equal that of another `name`.
static Value unknownZero(Code &code, int64_t name) {
  return assembly(code, code.b.getI32Type(),
                  concat("mov.u32 $0, %nctaid.z; sub.u32 $0, $0, 1; shl.b32 $0, $0, ", name, ";"),
                  "=r", {});
}

static std::string numbered(const char *prefix, int64_t first, int64_t end) {
  return join(llvm::map_to_vector(llvm::seq(first, end),
                                  [&](int64_t number) { return concat(prefix, number); }),
              ",");
}

/// The constraints of `count` results, which take the registers of the first operands.
static std::string updatedInPlace(int64_t count) {
  return concat(join(std::vector<std::string>(count, "=r"), ","), ",", numbered("", 0, count));
}

// An accumulator takes one statement, since LLVM's time grows with the square of their number.
Value zeroAccumulator(Code &code, ElementType type, int64_t columns, std::optional<int64_t> name) {
  int64_t count = columns / 2;
  std::string text, constraints = join(std::vector<std::string>(count, "=&r"), ",");
  for (int64_t member = 0; member < count; ++member)
    text += concat("mov.b32 $", member, ", ", name ? concat("$", count) : "0", "; ");
  Type sums = structOf(code.typeOf(type), count);
  return name ? assembly(code, sums, text, constraints + ",r", unknownZero(code, *name))
              : assembly(code, sums, text, constraints, {});
}

Values readAccumulator(Code &code, Value accumulator) {
  Values sums = membersOf(code, accumulator);
  return membersOf(
      code, assembly(code, accumulator.getType(), "", updatedInPlace(std::ssize(sums)), sums));
}

Value addAccumulators(Code &code, Value x, Value y) {
  Values left = membersOf(code, x), right = membersOf(code, y);
  for (int64_t member = 0; member < std::ssize(left); ++member) {
    Value sum = assembly(code, code.b.getF32Type(), "add.rn.f32 $0, $1, $2;", "=f,f,f",
                         {left[member], right[member]});
    x = LLVM::InsertValueOp::create(code.b, x, sum, ArrayRef(member));
  }
  return x;
}

/// Addresses and strides are in units of 16 bytes. The leading stride leads from panel to panel,
/// and the other from one group of 8 lines to the next.
static Value descriptorOf(Code &code, const SharedMatrix &matrix) {
  uint64_t swizzle = 8 - llvm::Log2_64(matrix.lineBytes);
  uint64_t leading = matrix.liesAlongSide ? matrix.panelBytes / 16 : 1;
  uint64_t layout = leading << 16 | uint64_t(8 * matrix.lineBytes / 16) << 32 | swizzle << 62;
  Index start = matrix.base / 16 + matrix.offset / 16;
  return code.add(start.get(code, 64), code.integer(static_cast<int64_t>(layout), 64));
}

Index sharedAddress(Code &code, Value pointer, bool dropsRank) {
  constexpr int64_t kSharedWindow = 256 << 10;
  Value address = LLVM::PtrToIntOp::create(code.b, code.b.getI32Type(), pointer);
  if (dropsRank)
    address = LLVM::AndOp::create(code.b, address, code.integer(kSharedWindow - 1, 32));
  return {code, address, {0, kSharedWindow - 1}};
}

void beginMultiplies(Code &code) { NVVM::WgmmaFenceAlignedOp::create(code.b); }

static NVVM::WGMMATypes wgmmaTypeOf(ElementType type) {
  using enum NVVM::WGMMATypes;
  switch (rowOf(type).encoding) {
  case Encoding::Signed:
    return s8;
  case Encoding::Brain:
    return bf16;
  case Encoding::E4M3:
    return e4m3;
  case Encoding::E5M2:
    return e5m2;
  case Encoding::Ieee:
    break;
  }
  return isHalf(type) ? f16 : tf32;
}

/// The text of an instruction whose sums are a statement's first `count` operands.
static std::string wgmmaUpToSums(ElementType type, int64_t count) {
  std::string input = NVVM::stringifyEnum(wgmmaTypeOf(type)).str();
  return concat("wgmma.mma_async.sync.aligned.m64n", 2 * count, 'k', wgmmaDepthOf(type),
                isInteger(type) ? ".s32." : ".f32.", input, '.', input, " {",
                numbered("$", 0, count), "}");
}

// NVVM's op would become a statement for each instruction, each with all the sums as operands.
Value multiplyAsync(Code &code, ElementType type, ArrayRef<SharedFactors> products,
                    Value accumulator, bool restarts) {
  Values operands = membersOf(code, accumulator);
  int64_t count = std::ssize(operands);
  std::string head = wgmmaUpToSums(type, count), text;
  std::string constraints = updatedInPlace(count);
  for (const auto &[a, b] : products) {
    int64_t first = count + std::ssize(operands);
    text += concat(head, ", ", numbered("$", first, first + 2),
                   std::exchange(restarts, false) ? ", 0" : ", 1", isInteger(type) ? "" : ", 1, 1");
    if (wgmmaTransposes(type))
      text += concat(", ", a.liesAlongSide ? 1 : 0, ", ", b.liesAlongSide ? 1 : 0);
    text += ";\n\t";
    operands.push_back(descriptorOf(code, a));
    operands.push_back(descriptorOf(code, b));
    constraints += ",l,l";
  }
  return assembly(code, accumulator.getType(), text, constraints, operands);
}

Values holdRows(Code &code, ValueRange words) {
  return llvm::map_to_vector(
      words, [&](Value word) { return assembly(code, word.getType(), "", "=r,0", word); });
}

Value multiplyAsync(Code &code, ArrayRef<HeldFactors> products, Value accumulator, bool restarts) {
  Values operands = membersOf(code, accumulator);
  int64_t count = std::ssize(operands);
  std::string head = wgmmaUpToSums(ElementType::F32, count);
  std::string text, constraints = updatedInPlace(count);
  for (const auto &[a, b] : products) {
    int64_t first = count + std::ssize(operands);
    text += concat(head, ", {", numbered("$", first, first + 4), "}, $", first + 4,
                   std::exchange(restarts, false) ? ", 0" : ", 1", ", 1, 1;\n\t");
    llvm::append_range(operands, a);
    operands.push_back(descriptorOf(code, b));
    constraints += ",r,r,r,r,l";
  }
  return assembly(code, accumulator.getType(), text, constraints, operands);
}

void commitMultiplies(Code &code) { NVVM::WgmmaGroupSyncAlignedOp::create(code.b); }

void awaitMultiplies(Code &code, int64_t pending) {
  NVVM::WgmmaWaitGroupSyncOp::create(code.b, pending);
}

} // namespace conv::ptx
