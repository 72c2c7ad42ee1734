// Making code objects in process: assembling, linking and checking them.
#include "conv/CodeGen/CodeObject.h"

#include "conv/CodeGen/Refusals.h"
#include "conv/Problem/HostLimits.h"
#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/MC/MCAsmBackend.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCObjectFileInfo.h"
#include "llvm/MC/MCObjectWriter.h"
#include "llvm/MC/MCParser/MCTargetAsmParser.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCStreamer.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/VirtualFileSystem.h"
#include "llvm/TargetParser/TargetParser.h"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>

LLD_HAS_DRIVER(elf)

/// What lld calls instead of changing the whole process: see cmake/Lld.cmake.
extern "C" [[gnu::visibility("hidden")]] bool skippedByLld() { return true; }

namespace conv::amd {

const llvm::Target &backendFor(const Target &target) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
    LLVMInitializeAMDGPUAsmParser();
  });
  // LLVM would abort on a chip that it does not know.
  if (llvm::AMDGPU::parseArchAMDGCN(target.chip()) == llvm::AMDGPU::GK_NONE)
    throw Error(Status::NotImplemented, "cannot compile for ", target.chip(),
                ": LLVM has no such chip, so it can only be explained");
  std::string error;
  return *llvm::TargetRegistry::lookupTarget(llvm::Triple(kTriple), error);
}

std::string featuresOf(const Target &target) {
  llvm::SmallVector<llvm::StringRef> parts;
  llvm::StringRef(target.name).split(parts, ':');
  // LLVM 22 turns a sum of three products of bytes into a v_dot4 with the wrong addend. It does
  // so only with this feature, which the dot products that we ask for do not need.
  std::vector<std::string> features{"-dot7-insts"};
  for (llvm::StringRef part : llvm::drop_begin(parts))
    features.push_back(part.back() + part.drop_back().str());
  return conv::join(features, ",");
}

/// lld ends the process if a file is cut short, so it is first shown that there is room for one.
static void writeForLinker(const std::string &path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  file << bytes;
  file.close();
  if (!file)
    throw Error(Status::InternalError, "the linker cannot write '", path,
                "': ", std::strerror(errno));
}

std::string link(std::string_view object) {
  // lld works only on files, and keeps process-wide state.
  static std::mutex turn;
  std::scoped_lock lock(turn);
  llvm::SmallString<0> folder;
  if (std::error_code failure = llvm::sys::fs::createUniqueDirectory("conv-opt", folder))
    throw Error(Status::InternalError, "the linker needs a temporary folder: ", failure.message());
  auto clean = llvm::scope_exit([&] {
    std::error_code ignored;
    std::filesystem::remove_all(folder.c_str(), ignored);
  });
  std::string input = (folder + "/kernels.o").str(), output = (folder + "/kernels.co").str();
  constexpr size_t kRoomForHeaders = 16 << 10;
  WritesMayFail quietly;
  writeForLinker(input, object);
  writeForLinker(output, std::string(object.size() + kRoomForHeaders, '\0'));
  std::remove(output.c_str());
  std::string messages;
  llvm::raw_string_ostream errors(messages);
  std::array words{"ld.lld",      "-shared", "--no-undefined", "--threads=1",
                   input.c_str(), "-o",      output.c_str()};
  if (lld::lldMain(words, errors, errors, {{lld::Gnu, &lld::elf::link}}).retCode != 0)
    refuse("it does not link: ", llvm::StringRef(messages).trim().str());
  return readFile(output);
}

std::string assemble(const std::string &path, const Target &target, int64_t metadataVersion) {
  const llvm::Target &backend = backendFor(target);
  llvm::SourceMgr sources;
  // The marker after the version keeps the line numbers of messages right.
  std::string versioned = ".amdhsa_code_object_version 4\n# 1 \"" +
                          std::filesystem::path(path).filename().string() + "\"\n" + readText(path);
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(versioned, path), llvm::SMLoc());
  sources.setIncludeDirs({std::filesystem::path(path).parent_path()});
  sources.setVirtualFileSystem(llvm::vfs::getRealFileSystem());
  std::string firstError;
  auto note = [](const llvm::SMDiagnostic &it, void *first) {
    if (auto &message = *static_cast<std::string *>(first);
        message.empty() && it.getKind() == llvm::SourceMgr::DK_Error)
      message = concat(it.getFilename().str(), ':', it.getLineNo(), ": ", it.getMessage().str());
  };
  sources.setDiagHandler(note, &firstError);

  llvm::Triple triple(kTriple);
  llvm::MCTargetOptions options;
  std::unique_ptr<llvm::MCRegisterInfo> registers(backend.createMCRegInfo(triple));
  std::unique_ptr<llvm::MCAsmInfo> syntax(backend.createMCAsmInfo(*registers, triple, options));
  std::unique_ptr<llvm::MCInstrInfo> instructions(backend.createMCInstrInfo());
  std::unique_ptr<llvm::MCSubtargetInfo> chip(backend.createMCSubtargetInfo(
      triple, target.chip(), target.name.starts_with("gfx8") ? "" : "-xnack"));
  llvm::MCContext context(triple, syntax.get(), registers.get(), chip.get(), &sources, &options);
  context.setDiagnosticHandler(
      [&](const llvm::SMDiagnostic &it, auto &&...) { note(it, &firstError); });
  std::unique_ptr<llvm::MCObjectFileInfo> sections(backend.createMCObjectFileInfo(context, true));
  context.setObjectFileInfo(sections.get());

  llvm::SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  std::unique_ptr<llvm::MCAsmBackend> encoder(
      backend.createMCAsmBackend(*chip, *registers, options));
  std::unique_ptr<llvm::MCObjectWriter> writer = encoder->createObjectWriter(stream);
  std::unique_ptr<llvm::MCStreamer> streamer(backend.createMCObjectStreamer(
      triple, context, std::move(encoder), std::move(writer),
      std::unique_ptr<llvm::MCCodeEmitter>(backend.createMCCodeEmitter(*instructions, context)),
      *chip));
  context.setSymbolValue(*streamer, "ROCM_METADATA_VERSION", metadataVersion);
  std::unique_ptr<llvm::MCAsmParser> parser(
      llvm::createMCAsmParser(sources, context, *streamer, *syntax));
  std::unique_ptr<llvm::MCTargetAsmParser> targetParser(
      backend.createMCAsmParser(*chip, *parser, *instructions, options));
  parser->setTargetParser(*targetParser);
  if (parser->Run(/*NoInitialTextSection=*/false) || context.hadError())
    refuse("it does not assemble: ", firstError);
  return std::string(object);
}

} // namespace conv::amd
