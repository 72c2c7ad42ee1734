#include "KernelCache.h"

#include "conv/JIT/BuildName.h"
#include "conv/Problem/Log.h"
#include "llvm-c/Core.h"

#include <elf.h>

/// The linker puts this symbol at the start of the library.
extern "C" [[gnu::visibility("hidden")]] const Elf64_Ehdr ownElfHeader asm("__ehdr_start");

namespace conv {

/// The library's notes hold its build id.
static std::string readBuildName() {
  const auto *start = reinterpret_cast<const char *>(&ownElfHeader);
  std::string notes;
  for (const Elf64_Phdr &segment :
       std::span(reinterpret_cast<const Elf64_Phdr *>(start + ownElfHeader.e_phoff),
                 ownElfHeader.e_phnum))
    if (segment.p_type == PT_NOTE)
      notes.append(start + segment.p_offset, segment.p_filesz);
  unsigned major = 0, minor = 0, patch = 0;
  LLVMGetVersion(&major, &minor, &patch);
  return fileNameOf(notes, concat(" llvm ", major, '.', minor, '.', patch));
}

const std::string &buildName() {
  static const std::string name = readBuildName();
  return name;
}

static std::string describe(const CompileOptions &options) {
  const Target &target = options.target;
  const Preferences &wishes = options.preferences;
  return concat(target.name, '\n', target.computeUnits, '\n', target.maxAllocation, '\n',
                join(target.features, ","), '\n', target.switches.text(), '\n',
                nameOf(options.math), '\n', nameOf(wishes.policy), '\n', wishes.solver, '\n',
                wishes.algorithm, '\n', wishes.config, '\n', wishes.workspaceLimit.value_or(-1));
}

CacheEntry::CacheEntry(const CompileOptions &options, std::string_view subject)
    : store(Store::at(options.cacheDirectory.empty() ? "" : options.cacheDirectory + "/kernels")),
      isUsed(options.target.kernelPath.empty()),
      key(concat("conv-opt kernel cache 1\n", buildName(), '\n', describe(options), '\n', subject,
                 '\0')),
      name(fileNameOf(key, ".bin")) {}

// An entry is its key, its value's checksum and its value.
std::optional<std::string> CacheEntry::read() const {
  constexpr size_t kChecksumDigits = 16;
  std::string bytes = isUsed ? store.read(name).value_or("") : "";
  std::string value = bytes.substr(std::min(bytes.size(), key.size() + kChecksumDigits));
  bool isWhole = bytes.starts_with(key + fileNameOf(value, ""));
  logAt(LogLevel::Detail, "the kernel cache ", isWhole ? "has " : "lacks ", name);
  return isWhole ? std::optional(value) : std::nullopt;
}

void CacheEntry::write(const std::string &value) const {
  if (isUsed)
    store.write(name, key + fileNameOf(value, "") + value);
}

} // namespace conv
