#include "Module.h"

#include "conv/CodeGen/Refusals.h"
#include "llvm-c/Disassembler.h"
#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/TargetSelect.h"

using namespace llvm;

namespace conv::sim {

constexpr OrRefuse kOrRefuse{"the code object is not whole"};

static void *createDisassembler(const Target &target) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUDisassembler();
  return LLVMCreateDisasmCPU("amdgcn-amd-amdhsa", std::string(target.chip()).c_str(), nullptr, 0,
                             nullptr, nullptr);
}

static void checkTarget(const object::ELF64LEObjectFile &file, const Target &target) {
  const auto &header = file.getELFFile().getHeader();
  if (header.e_machine != ELF::EM_AMDGPU || header.e_type != ELF::ET_DYN)
    refuse("the file is not a linked code object");
  unsigned xnack = header.e_flags & ELF::EF_AMDGPU_FEATURE_XNACK_V4;
  if (file.tryGetCPUName() != StringRef(target.chip()) ||
      xnack == (target.hasXnack() ? ELF::EF_AMDGPU_FEATURE_XNACK_OFF_V4
                                  : ELF::EF_AMDGPU_FEATURE_XNACK_ON_V4))
    refuse("the code object is not for ", target.name);
}

static void readMetadata(StringRef note, std::map<std::string, Function> &functions) {
  msgpack::Document document;
  if (!document.readFromBlob(note, /*Multi=*/false))
    refuse("the code object's metadata is malformed");
  for (msgpack::DocNode &entry : document.getRoot().getMap(true)["amdhsa.kernels"].getArray(true)) {
    msgpack::MapDocNode &kernel = entry.getMap(true);
    Function &function = functions[kernel[".name"].toString()];
    function.segmentBytes = kernel[".kernarg_segment_size"].getUInt();
    function.mostThreads = kernel[".max_flat_workgroup_size"].getUInt();
    for (msgpack::DocNode &item : kernel[".args"].getArray(true))
      if (auto &argument = item.getMap(true);
          !argument[".value_kind"].toString().starts_with("hidden"))
        function.argumentBytes = argument[".offset"].getUInt() + argument[".size"].getUInt();
  }
}

Module::Module(const void *elf, const Target &target, AddressSpace &memory)
    : target(target), memory(memory), disassembler(createDisassembler(target), LLVMDisasmDispose) {
  const auto &header = *static_cast<const ELF::Elf64_Ehdr *>(elf);
  if (!header.checkMagic())
    refuse("the file is not ELF");
  // As in HIP, the length comes from the headers.
  StringRef bytes(static_cast<const char *>(elf),
                  header.e_shoff + header.e_shnum * header.e_shentsize);
  auto file = kOrRefuse(object::ELF64LEObjectFile::create({bytes, "code object"}));
  checkTarget(file, target);
  for (const auto &segment : kOrRefuse(file.getELFFile().program_headers())) {
    llvm::Error failure = llvm::Error::success();
    if (segment.p_type == ELF::PT_NOTE)
      for (const auto &note : file.getELFFile().notes(segment, failure))
        if (note.getType() == ELF::NT_AMDGPU_METADATA)
          readMetadata(note.getDescAsStringRef(segment.p_align), functions);
    consumeError(std::move(failure));
    if (segment.p_type != ELF::PT_LOAD)
      continue;
    ArrayRef<uint8_t> content = kOrRefuse(file.getELFFile().getSegmentContents(segment));
    image.resize(std::max<size_t>(image.size(), segment.p_vaddr + segment.p_memsz));
    llvm::copy(content, reinterpret_cast<uint8_t *>(image.data() + segment.p_vaddr));
  }
  for (const auto &symbol : file.getDynamicSymbolIterators()) {
    StringRef name = kOrRefuse(symbol.getName());
    if (!name.consume_back(".kd") || !functions.contains(name.str()))
      continue;
    Function &function = functions.at(name.str());
    const std::byte *descriptor = &image.at(kOrRefuse(symbol.getValue()));
    std::memcpy(&function.descriptor, descriptor, sizeof function.descriptor);
    function.module = this;
    function.name = name;
    function.entry =
        reinterpret_cast<uintptr_t>(descriptor) + function.descriptor.kernel_code_entry_byte_offset;
  }
  std::erase_if(functions, [](const auto &entry) { return !entry.second.module; });
  decoded.resize(image.size() / 4);
  memory.add(image);
}

Module::~Module() { memory.remove(image.data()); }

Site &Module::decode(uint64_t offset) {
  if (offset / 4 >= decoded.size())
    refuse("it jumps out of its code object");
  std::unique_ptr<Site> &slot = decoded[offset / 4];
  std::array<char, 256> text{};
  size_t bytes =
      LLVMDisasmInstruction(disassembler.get(), reinterpret_cast<uint8_t *>(&image[offset]),
                            image.size() - offset, offset, text.data(), text.size());
  if (bytes == 0)
    refuse("its next bytes are no instruction");
  try {
    slot = std::make_unique<Site>(
        Site{.instruction = isRdna(isa) ? parseRdnaInstruction(text.data())
                                        : parseInstruction(text.data(), isa == Isa::Gfx8),
             .offset = offset});
  } catch (const Error &error) {
    refuse(error.what(), ": ", StringRef(text.data()).trim().str());
  }
  slot->instruction.bytes = static_cast<int>(bytes);
  return *slot;
}

void Module::takeSites(function_ref<void(const Site &)> visit) {
  for (const std::unique_ptr<Site> &site : decoded) {
    if (!site || site->runs == 0)
      continue;
    site->counts.addRuns(site->instruction, site->runs, isa);
    visit(*site);
    site->runs = 0;
    site->counts = {};
  }
}

} // namespace conv::sim
