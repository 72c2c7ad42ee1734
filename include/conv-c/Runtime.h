/* The part of the C API that loads and runs executables. -lconvopt-runtime holds it, with no LLVM.
 *
 * Every function that can fail returns a status, and leaves a message for convGetLastError. Each
 * handle that a function creates belongs to the caller, who destroys it; destroying NULL does
 * nothing. Functions that take a handle as const may be called from many threads at once. */
#ifndef CONV_C_RUNTIME_H
#define CONV_C_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Numbered as MIOpen numbers them. */
typedef enum ConvStatus {
  ConvStatusSuccess = 0,
  ConvStatusNotInitialized = 1,
  ConvStatusInvalidValue = 2,
  ConvStatusBadParm = 3,
  ConvStatusAllocFailed = 4,
  ConvStatusInternalError = 5,
  ConvStatusNotImplemented = 6,
  ConvStatusUnknownError = 7,
  ConvStatusUnsupportedOp = 8
} ConvStatus;

typedef struct ConvDevice ConvDevice;
typedef struct ConvExecutable ConvExecutable;
typedef struct ConvKeptFilter ConvKeptFilter;
typedef struct ConvMemory ConvMemory;

/* Receives bytes that are valid only during the call. */
typedef void (*ConvWriter)(const char *bytes, size_t count, void *user);

/* The release, as in "0.1.0". */
const char *convVersion(void);

/* Why this thread's last failed call failed. Valid until its next failure. */
const char *convGetLastError(void);

/* Opens the device numbered `ordinal` for `target`: "cpu", "sm_90a", "gfx906" and so on, or "cuda"
 * or "hip" for a card's own. NULL means the GPU if there is one, and else the CPU. */
ConvStatus convOpenDevice(const char *target, int ordinal, ConvDevice **device);
/* Executables that were made for the device stay usable. */
void convCloseDevice(ConvDevice *device);
/* Valid while the device is open. */
const char *convDeviceTarget(const ConvDevice *device);
/* Waits for the work on `stream`, a CUstream or a hipStream_t. NULL is the default stream. */
ConvStatus convSynchronize(const ConvDevice *device, void *stream);

/* Memory of the device, aligned for any buffer, for a host that has no allocator of its own. */
ConvStatus convAllocateMemory(const ConvDevice *device, int64_t bytes, ConvMemory **memory);
void *convMemoryAddress(const ConvMemory *memory);
void convDestroyMemory(ConvMemory *memory);

void convDestroyExecutable(ConvExecutable *executable);

/* If it takes sizes, this first compiles the kernels of every range. */
ConvStatus convSaveExecutable(const ConvExecutable *executable, ConvWriter write, void *user);
/* An executable is code: load only what you trust. */
ConvStatus convLoadExecutable(const ConvDevice *device, const char *bytes, size_t count,
                              ConvExecutable **executable);

/* Writes a line for each launch, with its kernel's name as profilers show it. */
ConvStatus convListKernels(const ConvExecutable *executable, ConvWriter write, void *user);

int64_t convWorkspaceBytes(const ConvExecutable *executable);
/* Each buffer points to element zero of its tensor, in the device's memory. A result must not
 * overlap an input. The workspace is aligned to 16 bytes, and may be NULL if none is needed. On a
 * GPU the work is queued on `stream`; on the CPU it is done on return. */
ConvStatus convRun(const ConvExecutable *executable, void *const *buffers, size_t count,
                   void *workspace, int64_t workspaceBytes, void *stream);

/* Whether the batch and the image's extents are arguments, as the option "shapes" asks with "any".
 * convRun then runs the sizes that it was compiled from, and refuses if it was loaded or had none.
 */
int convTakesSizes(const ConvExecutable *executable);
/* `sizes` holds the batch and then the spatial extents of x, in every direction, or of dy for the
 * bias gradient. The first call in each of a few ranges compiles that range's kernels, unless the
 * executable was loaded. Sizes outside all ranges are refused. */
ConvStatus convGetSizedWorkspace(const ConvExecutable *executable, const int64_t *sizes,
                                 size_t sizeCount, int64_t *bytes);
/* convRun at those sizes, on tensors that are packed in the layouts that were compiled for. An
 * executable that takes no sizes is given none. `blend` is NULL for the alpha and beta of the
 * problem, or holds others. That takes a problem with some blend, and a beta that is zero only if
 * the problem's is. */
ConvStatus convRunSized(const ConvExecutable *executable, const int64_t *sizes, size_t sizeCount,
                        const double *blend, void *const *buffers, size_t count, void *workspace,
                        int64_t workspaceBytes, void *stream);
/* The sets of kernels that it has compiled or loaded so far. */
int64_t convCountVariants(const ConvExecutable *executable);

/* Holds what executables make of one filter whose values never change: repacks and spectra. It must
 * outlive the work that is queued with it, and any graph that has captured such work. */
ConvStatus convCreateKeptFilter(const ConvDevice *device, ConvKeptFilter **kept);
void convDestroyKeptFilter(ConvKeptFilter *kept);
int64_t convKeptBytes(const ConvKeptFilter *kept);
/* convRunSized, for an executable with constant filters, which must hold the same values in every
 * call with `kept`. The first call of a set of kernels allocates, works on the filters, and waits
 * for `stream`. Later calls skip that work. A call that is being captured keeps nothing new. */
ConvStatus convRunKeeping(const ConvExecutable *executable, const ConvKeptFilter *kept,
                          const int64_t *sizes, size_t sizeCount, const double *blend,
                          void *const *buffers, size_t count, void *workspace,
                          int64_t workspaceBytes, void *stream);

/* From now on, the convCall functions of this thread, and so the convolutions of a compiled module,
 * take buffers in the memory of `device` and run as convRun does. They copy nothing. Their code
 * stays loaded until the device is closed. A NULL device goes back to host memory. */
ConvStatus convBindCalls(const ConvDevice *device, void *workspace, int64_t workspaceBytes,
                         void *stream);

/* Runs a saved executable on buffers in host memory. It is loaded once for each `checksum`, and
 * stays loaded while it is among those used last. A failure is also logged. */
ConvStatus convCallExecutable(const char *bytes, size_t size, uint64_t checksum,
                              void *const *buffers, size_t count);
/* What --convert-conv-to-runtime calls for static shapes. `shapes` holds the extents and then the
 * strides of each buffer. One that does not lie as the executable expects goes through a copy. */
ConvStatus convCallExecutableStrided(const char *bytes, size_t size, uint64_t checksum,
                                     void *const *buffers, size_t count, const int64_t *shapes,
                                     size_t shapeCount);

#ifdef __cplusplus
}
#endif

#endif /* CONV_C_RUNTIME_H */
