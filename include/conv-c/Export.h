/* Kernels to take away: compiling with no device present, and all that a host must know to launch
 * the code without our runtime. Link with -lconvopt. docs/export.md is the manual.
 *
 * Later releases may add members at the end of these structs. */
#ifndef CONV_C_EXPORT_H
#define CONV_C_EXPORT_H

#include "conv-c/Conv.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A buffer that the host provides. The function's arguments come first, then the results that no
 * argument holds, and last the workspace, which may have 0 bytes. */
typedef struct ConvBufferInfo {
  /* "f32", "bf16", "i8" and so on. */
  const char *type;
  size_t rank;
  /* In the order of the tensor's type. Strides count elements. */
  const int64_t *extents, *strides;
  int64_t alignment;
  /* From the lowest element to the end of the highest. */
  int64_t bytes;
  int isArgument;
  /* The number of the result that it holds afterwards, or -1. */
  int64_t result;
} ConvBufferInfo;

typedef struct ConvBinary {
  /* "ptx", "hsaco", or "bin": x86-64 code that runs at any address that is a multiple of 4096. */
  const char *format;
  /* A zero byte follows the last. */
  const char *bytes;
  size_t count;
} ConvBinary;

/* What cuTensorMapEncodeTiled or cuTensorMapEncodeIm2col takes, but for the address. The ints are
 * values of CUDA's enums. */
typedef struct ConvTensorMap {
  int isIm2col;
  int dataType, interleave, swizzle, l2Promotion, oobFill;
  uint32_t rank;
  uint64_t extents[5], strides[4];
  /* In im2col mode: the channels of a pixel, and the pixels of a column. */
  uint32_t box[5];
  uint32_t steps[5];
  int32_t lowerCorner[3], upperCorner[3];
  /* If so, and cuDriverGetVersion gives 13010 or less, clear bit 21 of the encoded map's second
   * 64-bit word. Those drivers set it, and the kernel would fault. */
  int isSmall;
} ConvTensorMap;

typedef enum ConvArgumentKind {
  ConvArgumentAddress = 0,
  /* The 128 bytes of the encoded map, by value. */
  ConvArgumentTensorMap = 1,
  ConvArgumentI64 = 2,
  ConvArgumentI32 = 3
} ConvArgumentKind;

/* Give CUDA a pointer to each argument, and HIP one block of them all, with no gaps. */
typedef struct ConvArgument {
  ConvArgumentKind kind;
  /* Of an address or a tensor map: the buffer, and the bytes to add to its address. */
  int64_t buffer, offset;
  int64_t value;
  const ConvTensorMap *map;
} ConvArgument;

typedef struct ConvLaunch {
  const char *kernel;
  int64_t binary;
  /* Where a CPU kernel starts in its binary. */
  int64_t entry;
  /* The blocks, and the threads of one. */
  int64_t grid[3], block[3];
  /* Dynamic shared memory; on the CPU, what each running block has for itself. */
  int64_t sharedBytes;
} ConvLaunch;

typedef struct ConvManifest ConvManifest;

/* As convCompileModule, for a `target` that need not be present. The text may be linalg or TOSA, if
 * all of it is raised and fused. Writes what convSaveExecutable would. */
ConvStatus convCompileAhead(const char *target, const char *text, size_t count, const char *entry,
                            const ConvOptions *options, ConvWriter write, void *user);

/* The manifest of a saved executable. If that takes sizes, they are given as to convRunSized, and
 * the manifest holds for them alone. Alpha and beta are the executable's own. */
ConvStatus convCreateManifest(const char *bytes, size_t count, const int64_t *sizes,
                              size_t sizeCount, ConvManifest **manifest);
void convDestroyManifest(ConvManifest *manifest);

/* These give NULL past the last one. What they point to belongs to the manifest. Launches run in
 * their order, each after the one before it has ended. */
const char *convManifestTarget(const ConvManifest *manifest);
/* The processor's features that CPU code needs, by LLVM's names. */
const char *convManifestFeature(const ConvManifest *manifest, size_t index);
const ConvBufferInfo *convManifestBuffer(const ConvManifest *manifest, size_t index);
const ConvBinary *convManifestBinary(const ConvManifest *manifest, size_t index);
const ConvLaunch *convManifestLaunch(const ConvManifest *manifest, size_t index);
const ConvArgument *convManifestArgument(const ConvManifest *manifest, size_t launch, size_t index);

/* Writes the same facts as JSON, with a file name in the place of each binary. */
ConvStatus convWriteManifest(const ConvManifest *manifest, ConvWriter write, void *user);

#ifdef __cplusplus
}
#endif

#endif /* CONV_C_EXPORT_H */
