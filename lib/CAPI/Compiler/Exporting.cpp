// Compiling without a device, and manifests.
#include "Handles.h"
#include "conv/JIT/Ahead.h"
#include "conv/JIT/Manifest.h"

using namespace conv;

struct ConvManifest : Manifest {
  using Manifest::Manifest;
};

template <class Item> static const Item *itemAt(const std::vector<Item> *items, size_t index) {
  return items && index < items->size() ? &(*items)[index] : nullptr;
}

ConvStatus convCompileAhead(const char *target, const char *text, size_t count, const char *entry,
                            const ConvOptions *options, ConvWriter write, void *user) {
  return guarded([&] {
    auto with = CompileOptions::of(settingsOf(options), Target::parse(nonNull(target, "target")));
    Source source{std::string(nonNull(text, "text"), count), "module"};
    std::string bytes = compileAhead(source, entry ? entry : "", with).serialize();
    nonNull(write, "write")(bytes.data(), bytes.size(), user);
  });
}

ConvStatus convCreateManifest(const char *bytes, size_t count, const int64_t *sizes,
                              size_t sizeCount, ConvManifest **manifest) {
  return guarded([&] {
    nonNull(manifest, "manifest");
    *manifest = new ConvManifest(Executable::deserialize({nonNull(bytes, "bytes"), count}),
                                 {sizeCount > 0 ? nonNull(sizes, "sizes") : sizes, sizeCount});
  });
}

void convDestroyManifest(ConvManifest *manifest) { delete manifest; }

const char *convManifestTarget(const ConvManifest *manifest) {
  return manifest ? manifest->executable.target.c_str() : nullptr;
}

const char *convManifestFeature(const ConvManifest *manifest, size_t index) {
  const std::string *feature = itemAt(manifest ? &manifest->executable.features : nullptr, index);
  return feature ? feature->c_str() : nullptr;
}

const ConvBufferInfo *convManifestBuffer(const ConvManifest *manifest, size_t index) {
  return itemAt(manifest ? &manifest->buffers : nullptr, index);
}

const ConvBinary *convManifestBinary(const ConvManifest *manifest, size_t index) {
  return itemAt(manifest ? &manifest->binaries : nullptr, index);
}

const ConvLaunch *convManifestLaunch(const ConvManifest *manifest, size_t index) {
  return itemAt(manifest ? &manifest->launches : nullptr, index);
}

const ConvArgument *convManifestArgument(const ConvManifest *manifest, size_t launch,
                                         size_t index) {
  return itemAt(itemAt(manifest ? &manifest->arguments : nullptr, launch), index);
}

ConvStatus convWriteManifest(const ConvManifest *manifest, ConvWriter write, void *user) {
  return guarded([&] {
    std::string text = nonNull(manifest, "manifest")->json();
    nonNull(write, "write")(text.data(), text.size(), user);
  });
}
