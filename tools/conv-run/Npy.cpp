#include "Npy.h"

#include "common/Tool.h"
#include "conv/Problem/Convolution.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Regex.h"

#include <cmath>
#include <numeric>

namespace conv {
namespace {

using llvm::StringRef;

constexpr llvm::StringLiteral kMagic = "\x93NUMPY";

struct SavedArray : ArrayType {
  bool isBigEndian = false, isColumnMajor = false;
  StringRef data;

  long double at(size_t index) const {
    std::string bytes = data.substr(index * element.size, element.size).str();
    if (isBigEndian)
      std::ranges::reverse(bytes);
    return element.decode(reinterpret_cast<const std::byte *>(bytes.data()));
  }
};

StringRef fieldOf(StringRef header, StringRef pattern) {
  llvm::SmallVector<StringRef> groups;
  if (!llvm::Regex(pattern).match(header, &groups))
    refuse("its header is not that of a plain array");
  return groups[1];
}

SavedArray parse(StringRef bytes) {
  if (!bytes.consume_front(kMagic) || bytes.size() < 6)
    refuse("it is not a .npy file");
  bool isVersionOne = bytes.front() == 1;
  bytes = bytes.drop_front(2);
  size_t length = isVersionOne ? llvm::support::endian::read16le(bytes.data())
                               : llvm::support::endian::read32le(bytes.data());
  bytes = bytes.drop_front(isVersionOne ? 2 : 4);
  StringRef header = bytes.take_front(length), type = fieldOf(header, "'descr': *'([^']*)'");
  if (!llvm::Regex("^[<>|]([iu][1248]|f[248]|V2|b1)$").match(type))
    refuse("its elements are '", type.str(), "', but must be floats, integers or booleans");

  SavedArray array{{{type[1], type[2] - '0'}},
                   type[0] == '>',
                   fieldOf(header, "'fortran_order': *([A-Za-z]*)") == "True",
                   bytes.substr(length)};
  for (StringRef extent : llvm::split(fieldOf(header, R"('shape': *\(([0-9, ]*)\))"), ','))
    if (int64_t value = 0; llvm::to_integer(extent.trim(), value))
      array.extents.push_back(value);
  if (auto wanted = saturatingMultiply(product(array.extents), array.element.size);
      std::ssize(array.data) != wanted)
    refuse("it has ", array.data.size(), " bytes of data, but its shape takes ", wanted);
  return array;
}

void checkFit(const SavedArray &saved, const ArrayType &argument) {
  if (!std::ranges::equal(saved.extents, argument.extents, [](int64_t given, int64_t wanted) {
        return given == wanted || wanted == kDynamic;
      }))
    refuse("its shape is ", describe(saved.extents), ", but the argument's is ",
           describe(argument.extents));
  if (saved.element.isFloat() && !argument.element.isFloat())
    refuse("it holds floats, but the argument is ", argument.element.name());
}

void fill(HostArray &array, const SavedArray &saved) {
  Order order = channelsFirst(array.extents.size());
  if (saved.isColumnMajor)
    std::ranges::reverse(order);
  Extents strides = Tensor::packed(ElementType::I8, array.extents, order).strides,
          index(order.size(), 0);
  constexpr double kBitsOfSmallestUsualBf16 = 0x1000;
  bool mayHoldBits =
      array.element.kind == 'V' && saved.element.size == 2 && !saved.element.isFloat();
  for (int64_t number = 0; number < array.count(); ++number, advance(index, array.extents)) {
    long double value =
        saved.at(std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0}));
    if (mayHoldBits && std::abs(value) >= kBitsOfSmallestUsualBf16)
      refuse("it holds ", value, " as a 16-bit integer, which may be a number or the bits of a ",
             "bf16; save it as .astype('f4') for the one, or as .view('V2') for the other");
    array.set(number, value);
  }
}

} // namespace

HostArray parseNpy(std::string_view bytes, const ArrayType &argument) {
  SavedArray saved = parse(bytes);
  checkFit(saved, argument);
  HostArray array(ArrayType{argument.element, saved.extents});
  fill(array, saved);
  return array;
}

HostArray readNpy(const std::string &path, const ArrayType &argument) {
  std::string bytes = readFile(path);
  try {
    return parseNpy(bytes, argument);
  } catch (const Error &error) {
    refuse("cannot use ", path, ": ", error.what());
  }
}

void writeNpy(const std::string &path, const HostArray &array) {
  HostArray written(
      ArrayType{array.element.isForeign() ? NumberType() : array.element, array.extents});
  for (int64_t number = 0; number < array.count(); ++number)
    written.set(number, array.at(number));
  std::string header =
      concat("{'descr': '<", written.element.kind, written.element.size,
             "', 'fortran_order': False, 'shape': (", conv::join(array.extents, ", "),
             array.extents.empty() ? "" : ",", "), }");
  // The data starts at a multiple of 64, after ten bytes and a header that ends in a newline.
  header.resize(roundUp(std::ssize(header) + 11, 64) - 11, ' ');
  header += '\n';
  std::string file = concat(kMagic.str(), '\1', '\0', static_cast<char>(header.size()),
                            static_cast<char>(header.size() >> 8), header);
  file.append(reinterpret_cast<const char *>(written.bytes.data()), written.bytes.size());
  writeFile(path, file);
}

} // namespace conv
