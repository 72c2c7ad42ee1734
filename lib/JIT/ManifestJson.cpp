#include "conv/JIT/Manifest.h"
#include "llvm/Support/JSON.h"

namespace conv {

using llvm::json::OStream;

template <class Number>
static void writeNumbers(OStream &json, llvm::StringRef key, const Number *first, size_t count) {
  json.attributeBegin(key);
  json.rawValue([&](llvm::raw_ostream &line) {
    line << '[';
    llvm::interleaveComma(llvm::ArrayRef(first, count), line);
    line << ']';
  });
  json.attributeEnd();
}

/// Names come from a file, which may hold any bytes.
static void writeName(OStream &json, llvm::StringRef key, llvm::StringRef name) {
  json.attribute(key, llvm::json::isUTF8(name) ? name.str() : llvm::json::fixUTF8(name));
}

template <class Items, class Write>
static void writeObjects(OStream &json, llvm::StringRef key, const Items &items, Write write) {
  json.attributeArray(key, [&] {
    for (size_t index = 0; index < items.size(); ++index)
      json.object([&] { write(items[index], index); });
  });
}

static void writeBuffer(OStream &json, const ConvBufferInfo &buffer) {
  json.attribute("type", buffer.type);
  writeNumbers(json, "extents", buffer.extents, buffer.rank);
  writeNumbers(json, "strides", buffer.strides, buffer.rank);
  json.attribute("alignment", buffer.alignment);
  json.attribute("bytes", buffer.bytes);
  json.attribute("is_argument", buffer.isArgument != 0);
  json.attribute("result", buffer.result);
}

static void writeMap(OStream &json, const ConvTensorMap &map) {
  json.attribute("is_im2col", map.isIm2col != 0);
  json.attribute("data_type", map.dataType);
  json.attribute("interleave", map.interleave);
  json.attribute("swizzle", map.swizzle);
  json.attribute("l2_promotion", map.l2Promotion);
  json.attribute("oob_fill", map.oobFill);
  size_t corners = map.isIm2col && map.rank > 2 ? map.rank - 2 : 0;
  writeNumbers(json, "extents", map.extents, map.rank);
  writeNumbers(json, "strides", map.strides, map.rank - 1);
  writeNumbers(json, "box", map.box, map.isIm2col ? 2 : map.rank);
  writeNumbers(json, "steps", map.steps, map.rank);
  writeNumbers(json, "lower_corner", map.lowerCorner, corners);
  writeNumbers(json, "upper_corner", map.upperCorner, corners);
  json.attribute("is_small", map.isSmall != 0);
}

static void writeArgument(OStream &json, const ConvArgument &argument) {
  constexpr std::array kKinds{"address", "tensor_map", "i64", "i32"};
  json.attribute("kind", kKinds.at(argument.kind));
  if (argument.kind == ConvArgumentI64 || argument.kind == ConvArgumentI32)
    return json.attribute("value", argument.value);
  json.attribute("buffer", argument.buffer);
  json.attribute("offset", argument.offset);
  if (argument.map)
    json.attributeObject("map", [&] { writeMap(json, *argument.map); });
}

static void writeLaunch(OStream &json, const ConvLaunch &launch,
                        const std::vector<ConvArgument> &arguments) {
  writeName(json, "kernel", launch.kernel);
  json.attribute("binary", launch.binary);
  json.attribute("entry", launch.entry);
  writeNumbers(json, "grid", launch.grid, 3);
  writeNumbers(json, "block", launch.block, 3);
  json.attribute("shared_bytes", launch.sharedBytes);
  writeObjects(json, "arguments", arguments,
               [&](const ConvArgument &argument, size_t) { writeArgument(json, argument); });
}

std::string Manifest::json() const {
  std::string text;
  llvm::raw_string_ostream stream(text);
  OStream json(stream, /*IndentSize=*/2);
  json.object([&] {
    json.attribute("version", 1);
    writeName(json, "target", executable.target);
    json.attributeArray("features", [&] {
      for (const std::string &feature : executable.features)
        json.value(llvm::json::isUTF8(feature) ? feature : llvm::json::fixUTF8(feature));
    });
    writeObjects(json, "buffers", buffers,
                 [&](const ConvBufferInfo &buffer, size_t) { writeBuffer(json, buffer); });
    writeObjects(json, "binaries", binaries, [&](const ConvBinary &binary, size_t index) {
      json.attribute("format", binary.format);
      json.attribute("file", fileOf(index));
    });
    writeObjects(json, "launches", launches, [&](const ConvLaunch &launch, size_t index) {
      writeLaunch(json, launch, arguments[index]);
    });
  });
  return text + '\n';
}

} // namespace conv
