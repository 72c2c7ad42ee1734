#include "conv/CodeGen/PtxErrata.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace conv::ptx {

std::string shiftHighProducts(llvm::StringRef code) {
  std::string result;
  llvm::raw_string_ostream out(result);
  for (llvm::StringRef line : llvm::split(code.rtrim(), '\n')) {
    auto [head, last] = line.rsplit(", ");
    // A factor with its top bit set is printed as negative, and has its shift already.
    uint32_t factor = 0;
    if (head.consume_front("\tmul.hi.u32 \t") && llvm::to_integer(last.rtrim(';'), factor))
      out << llvm::formatv("\tmul.hi.u32 \t{0}, {1};\n\tshr.u32 \t{2}, {2}, 1;\n", head, 2 * factor,
                           head.split(',').first);
    else
      out << line << '\n';
  }
  return result;
}

std::string raiseVersionForFloat8(std::string code) {
  constexpr llvm::StringLiteral kDirective = ".version ", kNeeded = "8.4";
  size_t at = code.find(kDirective) + kDirective.size();
  if (code.find(".row.col.f32.e") != std::string::npos &&
      llvm::StringRef(code).substr(at, kNeeded.size()) < kNeeded)
    code.replace(at, kNeeded.size(), kNeeded);
  return code;
}

} // namespace conv::ptx
