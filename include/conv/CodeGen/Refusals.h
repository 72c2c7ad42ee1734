// LLVM's calls that may fail, with their failures as our errors.
#pragma once

#include "conv/Problem/Error.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace conv {

/// Takes the value out of an `llvm::Expected`, or refuses with `lead` before LLVM's message.
struct OrRefuse {
  std::string_view lead;

  template <class T> T operator()(llvm::Expected<T> outcome) const {
    if (!outcome)
      refuse(lead, ": ", toString(outcome.takeError()));
    return std::move(*outcome);
  }
};

/// The bytes of a file, or of standard input for "-".
inline std::string readFile(const std::string &path) {
  auto buffer = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!buffer)
    refuse("cannot read ", path, ": ", buffer.getError().message());
  return (*buffer)->getBuffer().str();
}

/// The same without a byte order mark, and in UTF-8 if that mark is UTF-16's.
inline std::string readText(const std::string &path) {
  std::string bytes = readFile(path);
  std::string converted;
  llvm::ArrayRef<char> units(bytes.data(), bytes.size());
  bool isWide = llvm::hasUTF16ByteOrderMark(units);
  if (isWide && !llvm::convertUTF16ToUTF8String(units, converted))
    refuse("cannot read ", path, ": it starts as UTF-16, but is not valid UTF-16");
  llvm::StringRef text = isWide ? converted : bytes;
  text.consume_front("\xEF\xBB\xBF");
  return text.str();
}

} // namespace conv
