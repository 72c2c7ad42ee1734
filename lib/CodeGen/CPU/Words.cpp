#include "Words.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace conv {

Value withElements(Code &code, Value words, Value elements, Index slot) {
  using namespace mlir::arith;
  int64_t lanes = Code::lanesOf(words);
  int64_t bits = llvm::cast<mlir::VectorType>(elements.getType()).getElementTypeBitWidth();
  mlir::VectorType integers = code.vectorOf(ElementType::I32, lanes);
  Value shift = code.splat((slot * bits).get(code, 32), lanes);
  Value ones = code.splat(code.integer(-1, 32), lanes);
  Value lower = XOrIOp::create(code.b, ShLIOp::create(code.b, ones, shift), ones);
  Value kept = AndIOp::create(code.b, code.reinterpret(words, integers), lower);
  Value added = ShLIOp::create(code.b, ExtUIOp::create(code.b, integers, elements), shift);
  return code.reinterpret(OrIOp::create(code.b, kept, added), words.getType());
}

Value addDotProducts(Code &code, Value x, Value y, Value sums) {
  int64_t lanes = Code::lanesOf(sums);
  bool isInt8 = sums.getType() == code.vectorOf(ElementType::I32, lanes);
  if (isInt8)
    x = mlir::arith::XOrIOp::create(code.b, x, code.splat(code.integer(0x80808080, 32), lanes));
  mlir::VectorType elements = isInt8 ? code.vectorOf(ElementType::I8, 4 * lanes)
                                     : mlir::VectorType::get(2 * lanes, code.b.getBF16Type());
  Values operands{sums};
  for (Value words : {x, y})
    operands.push_back(code.reinterpret(words, elements));
  mlir::StringAttr name = code.b.getStringAttr(isInt8 ? "llvm.x86.avx512.vpdpbusd.512"
                                                      : "llvm.x86.avx512bf16.dpbf16ps.512");
  return mlir::LLVM::CallIntrinsicOp::create(code.b, sums.getType(), name, operands).getResult(0);
}

Value negated(Code &code, Value sums) {
  return mlir::arith::SubIOp::create(code.b, code.zero(sums.getType()), sums);
}

} // namespace conv
