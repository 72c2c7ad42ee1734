// Finding an assembly kernel: the user's, or one of kernels/.
#include "conv/CodeGen/CodeObject.h"
#include "conv/CodeGen/Refusals.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/Endian.h"

#include <filesystem>

/// Written by kernels/CMakeLists.txt.
extern "C" [[gnu::visibility("hidden")]] const char embeddedKernels[];

namespace conv::amd {

namespace fs = std::filesystem;
using namespace llvm::ELF;

static std::string_view embedded(const std::string &wanted) {
  for (const char *entry = embeddedKernels; *entry != '\0';) {
    std::string_view name = entry;
    entry += name.size() + 1;
    std::string_view object(entry + sizeof(uint32_t), llvm::support::endian::read32le(entry));
    if (name == wanted)
      return object;
    entry = object.data() + object.size();
  }
  throw Error(Status::InternalError, "no kernel is built for ", wanted);
}

constexpr OrRefuse kOrRefuse{"it is not a whole code object"};

/// HIP takes a code object without its length, so a file must be known to be whole.
static PrebuiltKernel checked(const std::string &code, const AssemblyCall &call,
                              const Target &target) {
  auto file = kOrRefuse(llvm::object::ELF64LEObjectFile::create({code, call.file}));
  if (file.getELFFile().getHeader().e_machine != EM_AMDGPU)
    refuse("it is not for an AMD GPU");
  for (const auto &segment : kOrRefuse(file.getELFFile().program_headers()))
    (void)kOrRefuse(file.getELFFile().getSegmentContents(segment));
  // Asking LLVM for the name of an unknown chip is undefined.
  static const std::map<std::string_view, unsigned> kMachines{
      {"gfx802", EF_AMDGPU_MACH_AMDGCN_GFX802}, {"gfx803", EF_AMDGPU_MACH_AMDGCN_GFX803},
      {"gfx900", EF_AMDGPU_MACH_AMDGCN_GFX900}, {"gfx904", EF_AMDGPU_MACH_AMDGCN_GFX904},
      {"gfx906", EF_AMDGPU_MACH_AMDGCN_GFX906}, {"gfx908", EF_AMDGPU_MACH_AMDGCN_GFX908}};
  if (auto wanted = kMachines.find(target.chip());
      wanted == kMachines.end() || wanted->second != (file.getPlatformFlags() & EF_AMDGPU_MACH))
    refuse("it is not for ", target.chip());
  if (file.isRelocatableObject())
    return checked(link(code), call, target);

  // Later releases of MIOpen put "miopen" before the 7x7 kernel's symbol.
  std::string prefixed = "miopen" + call.symbol;
  prefixed[std::strlen("miopen")] = llvm::toUpper(call.symbol.front());
  for (const auto &symbol : file.getDynamicSymbolIterators())
    for (const std::string &name : {call.symbol, prefixed})
      if (kOrRefuse(symbol.getName()) == name + ".kd")
        return {code, name};
  refuse("it has no kernel named ", call.symbol);
}

PrebuiltKernel findKernel(const AssemblyCall &call, const Target &target) {
  backendFor(target);
  for (std::string_view extension : {".s", ".co", ".hsaco", ".o"}) {
    fs::path path = target.kernelPath / fs::path(call.file).filename().replace_extension(extension);
    if (std::error_code ignored; target.kernelPath.empty() || !fs::exists(path, ignored))
      continue;
    try {
      return checked(extension == ".s" ? assemble(path, target, call.metadataVersion)
                                       : readFile(path),
                     call, target);
    } catch (const Error &error) {
      refuse("cannot use ", path.string(), ": ", error.what());
    }
  }
  return {link(embedded(concat(target.chip(), '/', call.file))), call.symbol};
}

} // namespace conv::amd
