// Kernels call nothing and refer to their constants relative to the instruction pointer. So once
// the sections lie together and are relocated, the runtime needs no linker to load them.
#include "conv/CodeGen/Binary.h"
#include "conv/Problem/Arithmetic.h"
#include "conv/Problem/Error.h"
#include "llvm/ExecutionEngine/RuntimeDyld.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/Memory.h"

namespace conv {
namespace {

class OneBlock final : public llvm::RuntimeDyld::MemoryManager,
                       public llvm::LegacyJITSymbolResolver {
public:
  explicit OneBlock(size_t capacity) {
    std::error_code error;
    pages = llvm::sys::OwningMemoryBlock(llvm::sys::Memory::allocateMappedMemory(
        capacity, nullptr, llvm::sys::Memory::MF_READ | llvm::sys::Memory::MF_WRITE, error));
    if (error)
      throw Error(Status::AllocFailed, "cannot allocate memory to link in: ", error.message());
  }

  uint8_t *start() const { return static_cast<uint8_t *>(pages.base()); }
  int64_t used = 0;
  std::string missing;

private:
  uint8_t *take(uintptr_t size, unsigned alignment) {
    int64_t offset = roundUp(used, std::max(alignment, 64U));
    used = offset + static_cast<int64_t>(size);
    return start() + offset;
  }
  uint8_t *allocateCodeSection(uintptr_t size, unsigned alignment, unsigned /*id*/,
                               llvm::StringRef /*name*/) override {
    return take(size, alignment);
  }
  uint8_t *allocateDataSection(uintptr_t size, unsigned alignment, unsigned /*id*/,
                               llvm::StringRef /*name*/, bool /*isReadOnly*/) override {
    return take(size, alignment);
  }
  void registerEHFrames(uint8_t * /*address*/, uint64_t /*loaded*/, size_t /*size*/) override {}
  void deregisterEHFrames() override {}
  bool finalizeMemory(std::string * /*error*/) override { return false; }

  llvm::JITSymbol findSymbolInLogicalDylib(const std::string & /*name*/) override {
    return nullptr;
  }
  /// LLVM aborts on a symbol that is not found, so note it and give any address.
  llvm::JITSymbol findSymbol(const std::string &name) override {
    missing = name;
    return {llvm::pointerToJITTargetAddress(start()), llvm::JITSymbolFlags::Exported};
  }

  llvm::sys::OwningMemoryBlock pages;
};

} // namespace

Binary linkFlat(llvm::StringRef bytes) {
  std::unique_ptr<llvm::object::ObjectFile> object =
      llvm::cantFail(llvm::object::ObjectFile::createObjectFile({bytes, "kernels"}));
  // Room for the sections, and for a stub for each of their relocations.
  OneBlock block(4 * bytes.size() + (64 << 10));
  llvm::RuntimeDyld linker(block, block);
  linker.loadObject(*object);
  linker.resolveRelocations();
  if (linker.hasError())
    throw Error(Status::InternalError, "the kernels do not link: ", linker.getErrorString().str());
  if (!block.missing.empty())
    throw Error(Status::NotImplemented, "this processor has no instruction for ", block.missing,
                "; f16 and rounding functions need AVX2");

  Binary binary{std::string(block.start(), block.start() + block.used), {}};
  for (auto [name, symbol] : linker.getSymbolTable())
    binary.entries[name.str()] =
        static_cast<int64_t>(symbol.getAddress() - llvm::pointerToJITTargetAddress(block.start()));
  return binary;
}

} // namespace conv
