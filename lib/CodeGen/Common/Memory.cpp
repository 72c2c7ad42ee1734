#include "conv/CodeGen/Code.h"
#include "conv/Schedule/Cpu.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace conv {

Value Code::reinterpret(Value value, Type type) {
  return value.getType() == type ? value : LLVM::BitcastOp::create(b, type, value);
}

unsigned Code::alignmentOf(Type type) const {
  auto vector = dyn_cast<VectorType>(type);
  if (!vector)
    return type.isIntOrFloat() ? type.getIntOrFloatBitWidth() / 8 : 0;
  if (!vector.getElementType().isIntOrFloat())
    return alignof(void *);
  int64_t together = target.isGpu() ? vector.getNumElements() : 1;
  return std::min(vector.getElementTypeBitWidth() / 8 * together, kFullAlignment);
}

Value Code::advance(Value pointer, Index count, int64_t bytesEach) {
  Type pointerType = pointer.getType(), step = LLVM::LLVMArrayType::get(b.getI8Type(), bytesEach);
  if (Value computed = count.computedPart())
    pointer = LLVM::GEPOp::create(b, pointerType, step, pointer, computed);
  if (count.constantPart() != 0)
    pointer = LLVM::GEPOp::create(b, pointerType, step, pointer, integer(count.constantPart(), 64));
  return pointer;
}

Value Code::spread(Value pointer, int64_t count, const Size &bytes) {
  SmallVector<int64_t> offsets;
  for (int64_t i = 0; i < count; ++i)
    offsets.push_back(saturatingMultiply(i, bytes.isConstant() ? bytes.typical() : 1));
  Value steps = constant(b.getI64VectorAttr(offsets));
  if (!bytes.isConstant())
    steps = LLVM::MulOp::create(b, steps, splat(Index(bytes).get(*this, 64), count));
  return LLVM::GEPOp::create(b, VectorType::get(count, pointer.getType()), b.getI8Type(), pointer,
                             steps);
}

Value Code::load(Value pointer, Type type) {
  return LLVM::LoadOp::create(b, type, pointer, alignmentOf(type));
}

void Code::store(Value pointer, Value value) {
  LLVM::StoreOp::create(b, value, pointer, alignmentOf(value.getType()));
}

Value Code::spareWord() {
  if (!spare) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(entry);
    Value one = LLVM::ConstantOp::create(b, b.getI32IntegerAttr(1));
    spare = LLVM::AllocaOp::create(b, b.getType<LLVM::LLVMPointerType>(), b.getI32Type(), one);
  }
  return spare;
}

Code::StridedLanes Code::stridedLanes(Value pointer, VectorType type, const Size &stride,
                                      Value mask) {
  int64_t lanes = type.getNumElements();
  Value pointers = spread(pointer, lanes, stride * alignmentOf(type));
  Value all = splat(integer(1, 1), lanes);
  if (!mask || type.getElementTypeBitWidth() >= 32)
    return {pointers, mask ? mask : all};
  // No instruction gathers narrow lanes, and LLVM would branch around each that is masked.
  return {LLVM::SelectOp::create(b, mask, pointers, splat(spareWord(), lanes)), all};
}

/// Loads all that the lanes span, with the elements between them masked off.
Value Code::pickLanes(Value pointer, VectorType type, int64_t stride, Value mask) {
  int64_t lanes = type.getNumElements();
  SmallVector<int32_t> spaced(lanes * stride, static_cast<int32_t>(lanes)), picked;
  for (int32_t lane = 0; lane < lanes; ++lane) {
    picked.push_back(static_cast<int32_t>(lane * stride));
    spaced[picked.back()] = lane;
  }
  Value wanted = mask ? mask : splat(integer(1, 1), lanes);
  Value spacedMask = LLVM::ShuffleVectorOp::create(b, wanted, zero(wanted.getType()), spaced);
  Value whole =
      loadLanes(pointer, VectorType::get(lanes * stride, type.getElementType()), 1, spacedMask);
  return LLVM::ShuffleVectorOp::create(b, whole, whole, picked);
}

Value Code::loadLanes(Value pointer, VectorType type, const Size &stride, Value mask) {
  if (stride == 1 && !mask)
    return load(pointer, type);
  if (stride == 1)
    return LLVM::MaskedLoadOp::create(b, type, pointer, mask, zero(type), alignmentOf(type), false);
  if (stride.isConstant() && picksLanes(stride, alignmentOf(type)))
    return pickLanes(pointer, type, stride, mask);
  auto [pointers, accessed] = stridedLanes(pointer, type, stride, mask);
  Value loaded =
      LLVM::masked_gather::create(b, type, pointers, accessed, zero(type), alignmentOf(type));
  return mask && mask != accessed ? LLVM::SelectOp::create(b, mask, loaded, zero(type)) : loaded;
}

/// The same mask, of which LLVM knows nothing. Where it sees that an AVX-512 store of truncated
/// lanes keeps only one, LLVM 22 stores that lane at its full width.
static Value opaqueMask(ImplicitLocOpBuilder &b, Value mask) {
  Value bits = LLVM::BitcastOp::create(b, b.getIntegerType(Code::lanesOf(mask)), mask);
  auto copy = LLVM::InlineAsmOp::create(b, TypeRange(bits.getType()), ValueRange(bits), "", "=r,0",
                                        /*has_side_effects=*/false, /*is_align_stack=*/false,
                                        LLVM::TailCallKind::None, nullptr, nullptr);
  return LLVM::BitcastOp::create(b, mask.getType(), copy.getRes());
}

void Code::storeLanes(Value pointer, Value vector, const Size &stride, Value mask) {
  auto type = cast<VectorType>(vector.getType());
  if (stride == 1 && !mask)
    return store(pointer, vector);
  if (stride == 1) {
    if (type.getNumElements() == 16 && type.getElementTypeBitWidth() < 32)
      mask = opaqueMask(b, mask);
    LLVM::MaskedStoreOp::create(b, vector, pointer, mask, alignmentOf(type));
    return;
  }
  auto [pointers, accessed] = stridedLanes(pointer, type, stride, mask);
  LLVM::masked_scatter::create(b, vector, pointers, accessed, alignmentOf(type));
}

void Code::prefetch(Value pointer) {
  constexpr int kRead = 0, kIntoSecondLevel = 2, kData = 1;
  LLVM::Prefetch::create(b, pointer, kRead, kIntoSecondLevel, kData);
}

} // namespace conv
