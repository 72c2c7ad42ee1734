// The part of XLA's foreign function interface that the handler uses, declared here so that
// building needs no JAX. test/python/xla_abi.cpp holds it against jaxlib's header.
#pragma once

#include <cstddef>
#include <cstdint>

namespace conv::xla {

constexpr int kMajorVersion = 0, kMinorVersion = 3;
constexpr int kMetadataExtension = 1;
constexpr int kExecuteStage = 3;
constexpr int kStringAttribute = 4;
constexpr int kInternalError = 13;
constexpr int kS8 = 2, kF16 = 10, kBF16 = 16;
constexpr uint32_t kSafeInCommandBuffers = 1;

struct Error;
struct Context;

struct Extension {
  size_t size;
  int kind;
  Extension *next;
};

/// How most structures start. Their size tells the other side which fields exist.
struct Header {
  size_t size;
  Extension *extensions;
};

struct Version {
  Header header;
  int major, minor;
};

struct Metadata {
  size_t size;
  Version version;
  uint32_t traits;
};

struct MetadataExtension {
  Extension base;
  Metadata *metadata;
};

struct Buffer {
  Header header;
  int type;
  void *data;
  int64_t rank;
  const int64_t *extents;
};

struct Buffers {
  Header header;
  int64_t count;
  const int *kinds;
  Buffer *const *items;
};

struct Text {
  const char *start;
  size_t length;
};

struct Attributes {
  Header header;
  int64_t count;
  const int *kinds;
  const Text *const *names;
  const void *const *values;
};

struct NewError {
  Header header;
  const char *message;
  int code;
};

/// A question about the running call, which XLA answers in place.
template <class Answer> struct Query {
  Header header;
  Context *context;
  Answer answer;
};

struct Api {
  Header header;
  Version version;
  const void *internal;
  Error *(*createError)(NewError *);
  void *unusedBeforeStream[3];
  Error *(*getStream)(Query<void *> *);
  void *unusedBeforeOrdinal[12];
  Error *(*getDeviceOrdinal)(Query<int32_t> *);
};

struct CallFrame {
  Header header;
  const Api *api;
  Context *context;
  int stage;
  Buffers arguments, results;
  Attributes attributes;
};

} // namespace conv::xla
