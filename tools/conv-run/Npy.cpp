#include "Npy.h"

#include "common/Tool.h"
#include "conv/Problem/Convolution.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Regex.h"

#include <bit>
#include <cmath>
#include <numeric>

namespace conv {
namespace {

using llvm::StringRef;

constexpr llvm::StringLiteral kMagic = "\x93NUMPY";

struct Array {
  /// 'f', 'i', 'u', or 'V' for the bfloat16 of ml_dtypes, which NumPy saves as two opaque bytes.
  char kind = 0;
  size_t size = 0;
  bool isBigEndian = false, isColumnMajor = false;
  Extents shape;
  StringRef data;

  double at(size_t index) const {
    std::string bytes = data.substr(index * size, size).str();
    if (isBigEndian)
      std::ranges::reverse(bytes);
    bytes.resize(sizeof(uint64_t));
    uint64_t bits = llvm::support::endian::read64le(bytes.data());
    if (kind == 'V')
      return decode(ElementType::BF16, reinterpret_cast<const std::byte *>(&bits));
    if (kind != 'f')
      return kind == 'u' ? static_cast<double>(bits)
                         : static_cast<double>(llvm::SignExtend64(bits, 8 * size));
    if (size == sizeof(double))
      return std::bit_cast<double>(bits);
    return decode(size == 2 ? ElementType::F16 : ElementType::F32,
                  reinterpret_cast<const std::byte *>(&bits));
  }
};

StringRef fieldOf(StringRef header, StringRef pattern) {
  llvm::SmallVector<StringRef> groups;
  if (!llvm::Regex(pattern).match(header, &groups))
    refuse("its header is not that of a plain array");
  return groups[1];
}

Array parse(StringRef bytes) {
  if (!bytes.consume_front(kMagic) || bytes.size() < 6)
    refuse("it is not a .npy file");
  bool isVersionOne = bytes.front() == 1;
  bytes = bytes.drop_front(2);
  size_t length = isVersionOne ? llvm::support::endian::read16le(bytes.data())
                               : llvm::support::endian::read32le(bytes.data());
  bytes = bytes.drop_front(isVersionOne ? 2 : 4);
  StringRef header = bytes.take_front(length), type = fieldOf(header, "'descr': *'([^']*)'");
  if (!llvm::Regex("^[<>|]([iu][1248]|f[248]|V2)$").match(type))
    refuse("its elements are '", type.str(), "', but must be floats or integers");

  Array array{type[1],
              static_cast<size_t>(type[2] - '0'),
              type[0] == '>',
              fieldOf(header, "'fortran_order': *([A-Za-z]*)") == "True",
              {},
              bytes.substr(length)};
  for (StringRef extent : llvm::split(fieldOf(header, R"('shape': *\(([0-9, ]*)\))"), ','))
    if (int64_t value = 0; llvm::to_integer(extent.trim(), value))
      array.shape.push_back(value);
  if (auto wanted = saturatingMultiply(product(array.shape), static_cast<int64_t>(array.size));
      std::ssize(array.data) != wanted)
    refuse("it has ", array.data.size(), " bytes of data, but its shape takes ", wanted);
  return array;
}

/// The argument, with its dynamic extents as the array has them.
Tensor fitted(const Tensor &argument, const Array &array) {
  if (!std::ranges::equal(array.shape, argument.extents, [](int64_t given, int64_t wanted) {
        return given == wanted || wanted == kDynamic;
      }))
    refuse("its shape is ", describe(array.shape), ", but the argument's is ",
           describe(argument.extents));
  return array.shape == argument.extents
             ? argument
             : Tensor::packed(argument.type, array.shape, channelsFirst(argument.rank()));
}

void fill(HostTensor &host, const Array &array) {
  const Tensor &tensor = host.tensor;
  if ((array.kind == 'f' || array.kind == 'V') && isInteger(tensor.type))
    refuse("it holds floats, but the argument is ", nameOf(tensor.type));
  Order order = channelsFirst(tensor.rank());
  if (array.isColumnMajor)
    std::ranges::reverse(order);
  Extents strides = Tensor::packed(tensor.type, tensor.extents, order).strides,
          index(tensor.rank(), 0);
  constexpr double kBitsOfSmallestUsualBf16 = 0x1000;
  bool mayHoldBits = tensor.type == ElementType::BF16 && array.size == 2 &&
                     (array.kind == 'i' || array.kind == 'u');
  double limit = std::ldexp(1, static_cast<int>(8 * bytesOf(tensor.type) - 1));
  for (bool more = tensor.elements() > 0; more; more = advance(index, tensor.extents)) {
    double value =
        array.at(std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0}));
    if (isInteger(tensor.type) && (value < -limit || value >= limit))
      refuse("it holds ", value, ", which does not fit ", nameOf(tensor.type));
    if (mayHoldBits && std::abs(value) >= kBitsOfSmallestUsualBf16)
      refuse("it holds ", value, " as a 16-bit integer, which may be a number or the bits of a ",
             "bf16; save it as .astype('f4') for the one, or as .view('V2') for the other");
    host.set(host.offsetOf(index), value);
  }
}

} // namespace

HostTensor parseNpy(std::string_view bytes, const Tensor &argument) {
  Array array = parse(bytes);
  HostTensor host(fitted(argument, array));
  fill(host, array);
  return host;
}

HostTensor readNpy(const std::string &path, const Tensor &argument) {
  std::string bytes = readFile(path);
  try {
    return parseNpy(bytes, argument);
  } catch (const Error &error) {
    refuse("cannot use ", path, ": ", error.what());
  }
}

void writeNpy(const std::string &path, const HostTensor &tensor) {
  const Extents &extents = tensor.tensor.extents;
  ElementType type =
      tensor.tensor.type == ElementType::BF16 ? ElementType::F32 : tensor.tensor.type;
  std::string header = concat("{'descr': '<", isInteger(type) ? 'i' : 'f', bytesOf(type),
                              "', 'fortran_order': False, 'shape': (", conv::join(extents, ", "),
                              extents.empty() ? "" : ",", "), }");
  // The data starts at a multiple of 64, after ten bytes and a header that ends in a newline.
  header.resize(roundUp(std::ssize(header) + 11, 64) - 11, ' ');
  header += '\n';
  std::string file = concat(kMagic.str(), '\1', '\0', static_cast<char>(header.size()),
                            static_cast<char>(header.size() >> 8), header);
  Extents index(extents.size(), 0);
  for (bool more = tensor.tensor.elements() > 0; more; more = advance(index, extents)) {
    std::array<std::byte, 4> element{};
    encode(type, tensor.at(tensor.offsetOf(index)), element.data());
    file.append(reinterpret_cast<const char *>(element.data()), bytesOf(type));
  }
  writeFile(path, file);
}

} // namespace conv
