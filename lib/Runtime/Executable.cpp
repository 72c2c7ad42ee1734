#include "conv/Runtime/Executable.h"

#include "conv/Problem/Checksum.h"
#include "conv/Problem/Error.h"

#include <cstring>

namespace conv {
namespace {

constexpr std::string_view kMagic = "CONVEXE\n";
constexpr int64_t kVersion = 1;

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
  else if constexpr (Is<T, Loop>)
    archive(it.launches, it.turns);
  else if constexpr (Is<T, Tensor>)
    archive(it.type, it.extents, it.strides, it.alignment);
  else
    archive(it.target, it.features, it.parameters, it.arguments, it.results, it.workspaceBytes,
            it.scratchBytes, it.binary, it.assembled, it.launches, it.loops, it.command);
}

struct Writer {
  std::string bytes;

  template <class... Fields> void operator()(const Fields &...fields) { (write(fields), ...); }

  template <class T> void write(const T &field) {
    if constexpr (std::is_scalar_v<T>) {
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
    }
  }
};

struct Reader {
  std::string_view bytes;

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

  template <class T> void read(T &field) {
    if constexpr (std::is_scalar_v<T>)
      field = static_cast<T>(word());
    else if constexpr (Is<T, std::string>)
      field = take(word());
    else if constexpr (std::ranges::range<T>)
      for (int64_t count = word(); count > 0; --count)
        read(field.emplace_back());
    else
      visitFields(*this, field);
  }
};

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
  if (int64_t version = file.word(); version != kVersion)
    refuse("the executable has format version ", version, ", but this build reads ", kVersion);
  uint64_t checksum = file.word();
  Reader body{file.take(file.word())};
  if (checksumOf(body.bytes) != checksum)
    refuse("the executable is damaged: its checksum does not match");
  if (!file.bytes.empty())
    refuse(file.bytes.size(), " bytes follow the end of the executable");
  Executable executable;
  body(executable);
  executable.check();
  return executable;
}

} // namespace conv
