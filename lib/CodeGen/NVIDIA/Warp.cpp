// The instructions of every NVIDIA target.
#include "Assembly.h"
#include "conv/CodeGen/Feeding.h"
#include "conv/CodeGen/Ptx.h"
#include "conv/Problem/Error.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;

namespace conv::ptx {

void markKernel(Operation *op, int64_t threads, int64_t resident, size_t tensorMaps) {
  auto function = cast<LLVM::LLVMFuncOp>(op);
  Builder b(op->getContext());
  using Dialect = NVVM::NVVMDialect;
  op->setAttr(Dialect::getKernelFuncAttrName(), b.getUnitAttr());
  op->setAttr(Dialect::getReqntidAttrName(),
              b.getDenseI32ArrayAttr({static_cast<int32_t>(threads), 1, 1}));
  op->setAttr(Dialect::getMinctasmAttrName(), b.getI32IntegerAttr(static_cast<int32_t>(resident)));
  for (size_t map = 0; map < tensorMaps; ++map) {
    function.setArgAttr(map, LLVM::LLVMDialect::getByValAttrName(),
                        TypeAttr::get(LLVM::LLVMArrayType::get(b.getI8Type(), 128)));
    function.setArgAttr(map, LLVM::LLVMDialect::getAlignAttrName(), b.getI64IntegerAttr(64));
    function.setArgAttr(map, Dialect::getGridConstantAttrName(), b.getUnitAttr());
  }
}

Value blockNumber(Code &code) { return NVVM::BlockIdXOp::create(code.b, code.b.getI32Type()); }
Value threadNumber(Code &code) { return NVVM::ThreadIdXOp::create(code.b, code.b.getI32Type()); }
void syncBlock(Code &code) { NVVM::Barrier0Op::create(code.b); }
void syncWarp(Code &code) { NVVM::SyncWarpOp::create(code.b, code.integer(-1, 32)); }

void syncThreads(Code &code, Index number, int64_t threads) {
  assembly(code, nullptr, concat("bar.sync $0, ", threads, ";"), "r,~{memory}",
           {number.get(code, 32)});
}

Index uniform(Code &code, Index value) {
  Value shared = NVVM::ShflOp::create(code.b, code.b.getI32Type(), code.integer(-1, 32),
                                      value.get(code, 32), code.integer(0, 32),
                                      code.integer(31, 32), NVVM::ShflKind::idx, UnitAttr());
  return {code, shared, value.range()};
}

void admitNextKernel(Code &code) {
  NVVM::GriddepcontrolOp::create(code.b, NVVM::GridDepActionKind::launch_dependents);
}

void fenceDevice(Code &code) { assembly(code, nullptr, "fence.acq_rel.gpu;", "~{memory}", {}); }

void awaitPreviousKernel(Code &code) {
  NVVM::GriddepcontrolOp::create(code.b, NVVM::GridDepActionKind::wait);
}

namespace {

/// How a vector of 1 to 16 bytes sits in registers.
struct Registers {
  int64_t bits, count, bitsEach;

  explicit Registers(VectorType type)
      : bits(type.getNumElements() * type.getElementTypeBitWidth()), count(ceilDiv(bits, 32)),
        bitsEach(bits < 32 ? 16 : 32) {}

  std::string suffix() const {
    return concat(count > 1 ? concat(".v", count) : "", ".b", std::min<int64_t>(bits, 32));
  }
  std::string constraints(std::string_view prefix) const {
    return join(std::vector(count, concat(prefix, bitsEach == 16 ? "h" : "r")), ",");
  }
  std::string operands() const {
    return concat("{$", conv::join(llvm::seq<int64_t>(count), ", $"), "}");
  }
};

} // namespace

Value loadIf(Code &code, Condition condition, Value pointer, VectorType type) {
  Registers in(type);
  std::string text;
  for (int64_t i = 0; i < in.count; ++i)
    text += concat("mov.b", in.bitsEach, " $", i, ", 0; ");
  text += concat("@$", in.count, " ld.global", in.suffix(), " ", in.operands(), ", [$",
                 in.count + 1, "];");
  Type word = code.b.getIntegerType(in.bitsEach);
  Value loaded = assembly(code, in.count > 1 ? structOf(word, in.count) : word, text,
                          in.constraints("=&") + ",b,l", {condition.get(), pointer});
  if (in.count > 1)
    loaded = code.pack(membersOf(code, loaded));
  if (in.bits == 8)
    loaded = LLVM::TruncOp::create(code.b, code.b.getI8Type(), loaded);
  return code.reinterpret(loaded, type);
}

void storeIf(Code &code, Condition condition, Value pointer, Value vector, bool streams) {
  Registers in(cast<VectorType>(vector.getType()));
  Value words = code.reinterpret(
      vector, VectorType::get(in.count, code.b.getIntegerType(in.bits / in.count)));
  Values operands;
  for (int64_t i = 0; i < in.count; ++i)
    operands.push_back(code.element(words, i));
  if (in.bits == 8)
    operands[0] = LLVM::ZExtOp::create(code.b, code.b.getI16Type(), operands[0]);
  operands.append(
      {condition.get() ? condition.get() : code.integer(condition.isAlways(), 1), pointer});
  assembly(code, nullptr,
           concat("@$", in.count, streams ? " st.global.cs" : " st.global", in.suffix(), " [$",
                  in.count + 1, "], ", in.operands(), ";"),
           in.constraints("") + ",b,l", operands);
}

Value advanceAtOnce(Code &code, Value pointer, Index count, int64_t bytesEach) {
  if (count.bits() > 32)
    return code.advance(pointer, count, bytesEach);
  return assembly(code, pointer.getType(), concat("mad.wide.s32 $0, $1, ", bytesEach, ", $2;"),
                  "=l,r,l", {count.get(code, 32), pointer});
}

Value highProduct(Code &code, Value x, Value y) {
  return LLVM::CallIntrinsicOp::create(code.b, x.getType(),
                                       code.b.getStringAttr("llvm.nvvm.mulhi.ui"), ValueRange{x, y})
      .getResult(0);
}

void copyIf(Code &code, Condition condition, Value destination, Value source, int64_t bytes) {
  // Only 16 bytes can go past the first-level cache. NVVM's op takes no predicate but a count of
  // bytes, for which the assembler spends several instructions.
  std::string copy =
      concat("cp.async.", bytes == 16 ? "cg" : "ca", ".shared.global.L2::128B [$0], [$1], ", bytes);
  Value isSkipped = code.select(condition, code.integer(0, 1), code.integer(1, 1));
  assembly(code, nullptr, copy + ", $2;", "r,l,b,~{memory}",
           {sharedAddress(code, destination).get(code, 32), source, isSkipped});
}

void commitCopies(Code &code) { NVVM::CpAsyncCommitGroupOp::create(code.b); }
void awaitCopies(Code &code, int64_t pending) { NVVM::CpAsyncWaitGroupOp::create(code.b, pending); }

Values loadMatrices(Code &code, Value pointer, bool transposes) {
  return membersOf(
      code, NVVM::LdMatrixOp::create(code.b, structOf(code.b.getI32Type(), 4), pointer, 4,
                                     transposes ? NVVM::MMALayout::col : NVVM::MMALayout::row,
                                     code.b.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
                                     NVVM::LdStMatrixEltType::B16));
}

void storeMatrices(Code &code, Value pointer, ValueRange words) {
  NVVM::StMatrixOp::create(code.b, pointer, words, NVVM::MMALayout::row,
                           code.b.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
                           NVVM::LdStMatrixEltType::B16);
}

Value roundToTf32(Code &code, Value vector) {
  Values words;
  for (int64_t lane = 0; lane < Code::lanesOf(vector); ++lane)
    words.push_back(NVVM::ConvertFloatToTF32Op::create(
        code.b, code.b.getI32Type(), code.element(vector, lane), NVVM::FPRoundingMode::RNA));
  return code.reinterpret(code.pack(words), vector.getType());
}

static NVVM::MMATypes mmaTypeOf(ElementType type) {
  // PTX names its types as MLIR does, but for these two.
  std::string name = type == ElementType::F32 ? "tf32"
                     : isInteger(type)        ? concat("s", rowOf(type).bits)
                                              : std::string(nameOf(type));
  std::optional<NVVM::MMATypes> found = NVVM::symbolizeMMATypes(name);
  if (!found)
    throw Error(Status::InternalError, "mma.sync takes no ", name);
  return *found;
}

/// Tensor cores keep only about 14 bits of a sum of fp8 products, so each instruction starts from
/// zero, and its result is added in f32. LLVM's intrinsic would need PTX 8.4 for all kernels.
static Values multiplyFloat8(Code &code, ElementType type, ValueRange words, ValueRange sums) {
  const char *name = type == ElementType::E4M3 ? "e4m3" : "e5m2";
  Value products = assembly(code, structOf(code.b.getF32Type(), 4),
                            concat("mma.sync.aligned.m16n8k32.row.col.f32.", name, ".", name,
                                   ".f32 {$0, $1, $2, $3}, {$4, $5, $6, $7}, {$8, $9}, "
                                   "{0f00000000, 0f00000000, 0f00000000, 0f00000000};"),
                            "=f,=f,=f,=f,r,r,r,r,r,r", words);
  Values added = membersOf(code, products);
  for (auto [product, sum] : llvm::zip(added, sums))
    product = code.add(sum, product);
  return added;
}

Values multiply(Code &code, const MatrixInstruction &instruction, Value a, Value b,
                ValueRange sums) {
  ElementType type = instruction.type;
  Type word = type == ElementType::F16 ? Type(code.vectorOf(type, 2)) : code.b.getI32Type();
  auto wordsOf = [&](Value operand, const Layout &layout) {
    int64_t count = layout.elements * bytesOf(type) / 4;
    Value words = code.reinterpret(operand, code.vectorOf(ElementType::I32, count));
    return llvm::map_to_vector(llvm::seq(count), [&](int64_t i) {
      return code.reinterpret(code.element(words, i), word);
    });
  };
  Values left = wordsOf(a, instruction.operands[0]), right = wordsOf(b, instruction.operands[1]);
  if (isFloat8(type)) {
    left.append(right);
    return multiplyFloat8(code, type, left, sums);
  }
  std::optional<NVVM::MMAIntOverflow> overflow;
  if (isInteger(type))
    overflow = NVVM::MMAIntOverflow::wrapped;
  std::array shape{instruction.sides[0] / instruction.blocks,
                   instruction.sides[1] / instruction.blocks, instruction.depth};
  return membersOf(
      code, NVVM::MmaOp::create(code.b, structOf(sums.front().getType(), instruction.sums.elements),
                                left, right, sums, ArrayRef<int64_t>(shape), std::nullopt, overflow,
                                std::array{mmaTypeOf(type), mmaTypeOf(type)},
                                std::array{NVVM::MMALayout::row, NVVM::MMALayout::col}));
}

} // namespace conv::ptx
