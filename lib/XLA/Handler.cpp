// The custom call that convopt.jax emits, and the functions that it finds in this library.
//
// The call has the string attributes `source` and `math`, two operands, and two results: the
// convolution's, and bytes of workspace. The workspace is parts x bytes. With more than one part,
// every buffer is that many equal pieces, and the function runs once on each.
//
// If the source has open extents, the attribute `x` says whether the first "operand" or the
// "result" has the sizes. Its channels are last.
#include "Executables.h"
#include "Ffi.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <stdexcept>
#include <string>

namespace conv::xla {

static std::string_view attributeOf(const CallFrame &frame, std::string_view name) {
  const Attributes &all = frame.attributes;
  auto view = [](const Text *text) { return std::string_view(text->start, text->length); };
  for (int64_t i = 0; i < all.count; ++i)
    if (view(all.names[i]) == name && all.kinds[i] == kStringAttribute)
      return view(static_cast<const Text *>(all.values[i]));
  throw std::invalid_argument("the call lacks the string attribute '" + std::string(name) + "'");
}

namespace {

/// XLA's own error, on its way back to XLA.
struct Refusal {
  Error *error;
};

} // namespace

template <class Answer> static Answer ask(const CallFrame &frame, Error *(*get)(Query<Answer> *)) {
  Query<Answer> query{{sizeof query}, frame.context};
  if (Error *error = get(&query))
    throw Refusal{error};
  return query.answer;
}

static int64_t bytesOf(const Buffer &buffer) {
  int64_t element = buffer.type == kS8 ? 1 : buffer.type == kF16 || buffer.type == kBF16 ? 2 : 4;
  return std::accumulate(buffer.extents, buffer.extents + buffer.rank, element, std::multiplies());
}

using Sizes = std::span<const int64_t>;

/// It compiles the kernels for `sizes`, if need be.
static int64_t workspaceOf(const ConvExecutable *executable, Sizes sizes) {
  int64_t bytes = 0;
  check(convGetSizedWorkspace(executable, sizes.data(), sizes.size(), &bytes));
  return bytes;
}

/// The workspace was sized when the program was traced. Another card, or a newer find-db, may make
/// a solver the best that needs more.
static const ConvExecutable *bestWithin(int64_t workspaceBytes, Request request, Sizes sizes) {
  const ConvExecutable *best = executableFor(request);
  if (workspaceOf(best, sizes) <= workspaceBytes)
    return best;
  request.workspaceLimit = workspaceBytes;
  best = executableFor(request);
  workspaceOf(best, sizes);
  return best;
}

static Sizes sizesOf(const CallFrame &frame, const Request &request, int64_t parts) {
  if (convTakesSizes(executableFor(request)) == 0)
    return {};
  const Buffer &x =
      *(attributeOf(frame, "x") == "result" ? frame.results : frame.arguments).items[0];
  int64_t first = parts > 1 ? 1 : 0;
  return {x.extents + first, x.extents + std::max(x.rank - 1, first)};
}

static void run(const CallFrame &frame, bool isOnGpu) {
  if (frame.arguments.count != 2 || frame.results.count != 2 || frame.results.items[1]->rank < 2)
    throw std::invalid_argument("the call takes two operands, and gives a result and a workspace");
  std::array buffers{frame.arguments.items[0], frame.arguments.items[1], frame.results.items[0]};
  const Buffer &workspace = *frame.results.items[1];
  int64_t parts = workspace.extents[0],
          workspaceBytes = bytesOf(workspace) / std::max<int64_t>(parts, 1);
  Request request{attributeOf(frame, "source"), attributeOf(frame, "math"),
                  isOnGpu ? ask(frame, frame.api->getDeviceOrdinal) : kCpu};
  Sizes sizes = sizesOf(frame, request, parts);
  const ConvExecutable *executable = bestWithin(workspaceBytes, request, sizes);
  // Loading code may wait for the device, so it has an earlier stage, before any collective starts.
  if (frame.stage != kExecuteStage)
    return;

  void *stream = isOnGpu ? ask(frame, frame.api->getStream) : nullptr;
  for (int64_t part = 0; part < parts; ++part) {
    std::array<void *, buffers.size()> pieces{};
    std::ranges::transform(buffers, pieces.begin(), [&](const Buffer *buffer) {
      return static_cast<std::byte *>(buffer->data) + bytesOf(*buffer) / parts * part;
    });
    check(convRunSized(executable, sizes.data(), sizes.size(), nullptr, pieces.data(),
                       pieces.size(), workspace.data, workspaceBytes, stream));
  }
}

/// XLA learns a handler's version and traits by calling it with a place to write them.
static Metadata *metadataAskedBy(const CallFrame &frame) {
  for (Extension *it = frame.header.extensions; it; it = it->next)
    if (it->kind == kMetadataExtension)
      return reinterpret_cast<MetadataExtension *>(it)->metadata;
  return nullptr;
}

static Error *handle(const CallFrame &frame, bool isOnGpu, uint32_t traits) {
  if (Metadata *metadata = metadataAskedBy(frame)) {
    metadata->version = {{sizeof(Version)}, kMajorVersion, kMinorVersion};
    metadata->traits = traits;
    return nullptr;
  }
  try {
    run(frame, isOnGpu);
    return nullptr;
  } catch (const Refusal &refusal) {
    return refusal.error;
  } catch (const std::exception &failure) {
    NewError error{{sizeof error}, failure.what(), kInternalError};
    return frame.api->createError(&error);
  }
}

extern "C" {

Error *convXlaRunOnCpu(CallFrame *frame) { return handle(*frame, /*isOnGpu=*/false, 0); }

Error *convXlaRunOnCuda(CallFrame *frame) {
  return handle(*frame, /*isOnGpu=*/true, kSafeInCommandBuffers);
}

/// Compiles what a call will run on `device`, a CUDA ordinal or -1 for the CPU. Returns NULL, or
/// else why it cannot, which is valid until this thread's next failure.
const char *convXlaCompile(const char *source, const char *math, int device, const int64_t *sizes,
                           int sizeCount, int64_t *workspaceBytes) {
  thread_local std::string reason;
  try {
    *workspaceBytes =
        workspaceOf(executableFor({source, math, device}), {sizes, sizes + sizeCount});
    return nullptr;
  } catch (const std::exception &failure) {
    reason = failure.what();
    return reason.c_str();
  }
}

} // extern "C"

} // namespace conv::xla
