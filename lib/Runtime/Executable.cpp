#include "conv/Runtime/Executable.h"

#include "conv/Problem/Checksum.h"
#include "conv/Problem/Error.h"

#include <bit>
#include <cstring>

namespace conv {
namespace {

constexpr std::string_view kMagic = "CONVEXE\n";
constexpr int64_t kVersion = 2;

template <class T, class Plain>
concept Is = std::same_as<std::remove_const_t<T>, Plain>;

/// The one list of fields that both writing and reading follow.
template <class Archive, class T> void visitFields(Archive &archive, T &it) {
  if constexpr (Is<T, TensorMap>)
    archive(it.buffer, it.offset, it.type, it.extents, it.strides, it.box, it.steps, it.lowerCorner,
            it.upperCorner);
  else if constexpr (Is<T, Launch>)
    archive(it.kernel, it.entryOffset, it.blocks, it.threads, it.localBytes, it.buffers, it.maps,
            it.call);
  else if constexpr (Is<T, PrebuiltCall>)
    archive(it.code, it.arguments, it.slots, it.offsets, it.shape);
  else if constexpr (Is<T, KeptPart>)
    archive(it.launch, it.place, it.bytes);
  else if constexpr (Is<T, Loop>)
    archive(it.launches, it.turns);
  else if constexpr (Is<T, Tensor>)
    archive(it.type, it.extents, it.strides, it.alignment);
  else if constexpr (Is<T, Interval>)
    archive(it.low, it.high);
  else if constexpr (Is<T, KernelArgument>)
    archive(it.kind, it.value);
  else if constexpr (Is<T, SizeLimit>)
    archive(it.what, it.value, it.most);
  else
    archive(it.target, it.features, it.parameters, it.arguments, it.results, it.workspaceBytes,
            it.scratchBytes, it.binary, it.assembled, it.launches, it.loops, it.command);
}

/// What version 2 adds after those.
template <class Archive, class T> void visitNewerFields(Archive &archive, T &it) {
  if constexpr (Is<T, Launch>)
    archive(it.arguments, it.limits, it.multiplies, it.movesRegisters);
  else if constexpr (Is<T, Tensor>)
    archive(it.generalExtents, it.generalStrides);
  else if constexpr (Is<T, Executable>)
    archive(it.sizeRanges, it.limits, it.factors, it.variants, it.kept, it.filterFingerprint);
}

struct Writer {
  std::string bytes;

  template <class... Fields> void operator()(const Fields &...fields) { (write(fields), ...); }

  template <class T> void write(const T &field) {
    if constexpr (Is<T, double>) {
      write(std::bit_cast<int64_t>(field));
    } else if constexpr (Is<T, Size>) {
      write(wordsOf(field));
    } else if constexpr (std::is_scalar_v<T>) {
      auto word = static_cast<int64_t>(field);
      bytes.append(reinterpret_cast<const char *>(&word), sizeof word);
    } else if constexpr (Is<T, std::string>) {
      write(field.size());
      bytes += field;
    } else if constexpr (std::ranges::range<T>) {
      write(field.size());
      for (const auto &item : field)
        write(item);
    } else {
      visitFields(*this, field);
      visitNewerFields(*this, field);
    }
  }
};

struct Reader {
  std::string_view bytes;
  int64_t version = kVersion;
  int depth = 0;

  template <class... Fields> void operator()(Fields &...fields) { (read(fields), ...); }

  std::string_view take(size_t count) {
    if (count > bytes.size())
      refuse("the executable is cut short");
    std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(count);
    return taken;
  }

  int64_t word() {
    int64_t value = 0;
    std::ranges::copy(take(sizeof value), reinterpret_cast<char *>(&value));
    return value;
  }

  void read(double &field) { field = std::bit_cast<double>(word()); }

  void read(Size &field) {
    Extents words;
    if (version > 1)
      read(words);
    field = version > 1 ? sizeOfWords(words) : Size(word());
  }

  template <class T> void readFields(T &field) {
    // An executable, a variant, a launch and a tensor map.
    if (constexpr int kDeepest = 4; ++depth > kDeepest)
      refuse("the executable is malformed in its variants");
    visitFields(*this, field);
    if (version > 1)
      visitNewerFields(*this, field);
    --depth;
  }

  template <class T> void read(T &field) {
    if constexpr (std::is_scalar_v<T>)
      field = static_cast<T>(word());
    else if constexpr (Is<T, std::string>)
      field = take(word());
    else if constexpr (std::ranges::range<T>)
      for (int64_t count = word(); count > 0; --count)
        read(field.emplace_back());
    else
      readFields(field);
  }
};

/// Version 1 left these to be read from a kernel's name and text.
void upgradeLaunches(Executable &executable) {
  for (Launch &launch : executable.launches) {
    launch.multiplies =
        launch.kernel.starts_with("contract") || launch.kernel.starts_with("stencil");
    launch.movesRegisters = executable.binary.find("setmaxnreg") != std::string::npos;
  }
}

} // namespace

std::string Executable::serialize() const {
  Writer body, file{std::string(kMagic)};
  body(*this);
  file(kVersion, checksumOf(body.bytes), body.bytes);
  return file.bytes;
}

Executable Executable::deserialize(std::string_view bytes) {
  if (!bytes.starts_with(kMagic))
    refuse("this is not a conv-opt executable");
  Reader file{bytes.substr(kMagic.size())};
  int64_t version = file.word();
  if (version < 1 || version > kVersion)
    refuse("the executable has format version ", version, ", but this build reads 1 to ", kVersion);
  uint64_t checksum = file.word();
  Reader body{file.take(file.word()), version};
  if (checksumOf(body.bytes) != checksum)
    refuse("the executable is damaged: its checksum does not match");
  if (!file.bytes.empty())
    refuse(file.bytes.size(), " bytes follow the end of the executable");
  Executable executable;
  body(executable);
  if (version == 1)
    upgradeLaunches(executable);
  executable.check();
  return executable;
}

} // namespace conv
