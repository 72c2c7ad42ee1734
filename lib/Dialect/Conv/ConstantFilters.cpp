#include "conv/Dialect/Conv/ConstantFilters.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace conv {

static Attribute constantBehind(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto call = dyn_cast<CallOp>(argument.getOwner()->getParentOp());
    return call ? constantBehind(call.getInputs()[argument.getArgNumber()]) : nullptr;
  }
  if (auto reference = value.getDefiningOp<memref::GetGlobalOp>()) {
    auto global =
        SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(reference, reference.getNameAttr());
    return global ? global.getConstantInitValue() : nullptr;
  }
  Attribute constant;
  matchPattern(value, m_Constant(&constant));
  return constant;
}

static ArrayRef<char> bytesOfFilter(ConvOp op) {
  if (!llvm::is_contained(inputsOf(op.getDirection()), Operand::W))
    return {};
  Attribute constant = constantBehind(op->getOperand(1));
  if (auto dense = dyn_cast_if_present<DenseIntOrFPElementsAttr>(constant))
    return dense.getRawData();
  auto resource = dyn_cast_if_present<DenseResourceElementsAttr>(constant);
  return resource ? resource.getData() : ArrayRef<char>();
}

bool readsConstantOfModule(ConvOp op) { return !bytesOfFilter(op).empty(); }

uint64_t fingerprintOfFilter(ConvOp op) {
  ArrayRef<char> bytes = bytesOfFilter(op);
  return bytes.empty() ? 0 : llvm::xxh3_64bits(StringRef(bytes.data(), bytes.size())) | 1;
}

} // namespace conv
