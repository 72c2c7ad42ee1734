#include "Emit.h"

#include "common/Tool.h"
#include "conv/JIT/Manifest.h"

#include <filesystem>

namespace conv {

void emitTo(const std::string &path, Emission kind, const Executable &executable) {
  if (kind == Emission::Executable)
    return writeFile(path, executable.serialize());
  Manifest manifest(executable);
  std::filesystem::path folder = path;
  if (std::error_code failure; !std::filesystem::create_directories(folder, failure) && failure)
    refuse("cannot make the folder '", path, "': ", failure.message());
  for (auto [number, binary] : llvm::enumerate(manifest.binaries))
    writeFile(folder / manifest.fileOf(number), {binary.bytes, binary.count});
  writeFile(folder / "manifest.json", manifest.json());
}

} // namespace conv
