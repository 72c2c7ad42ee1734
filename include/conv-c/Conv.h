/* The C API of conv-opt: describe a convolution, compile it, and run it.
 *
 * Every function that can fail returns a status, and leaves a message for convGetLastError. Each
 * handle that a function creates belongs to the caller, who destroys it; destroying NULL does
 * nothing. Functions that take a handle as const may be called from many threads at once. */
#ifndef CONV_C_CONV_H
#define CONV_C_CONV_H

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

typedef enum ConvDataType {
  ConvF32 = 0,
  ConvF16 = 1,
  ConvBF16 = 2,
  ConvI8 = 3,
  ConvI32 = 4,
  /* i8 with four channels together. The channel stride steps from one four to the next. */
  ConvI8x4 = 5
} ConvDataType;

/* Each direction's buffers, in the order that convRun takes them. */
typedef enum ConvDirection {
  ConvForward = 0,         /* x, w, the bias if one is set, y */
  ConvBackwardData = 1,    /* dy, w, dx */
  ConvBackwardWeights = 2, /* x, dy, dw */
  ConvBackwardBias = 3     /* dy, db */
} ConvDirection;

/* A gradient goes by the name of its tensor. */
typedef enum ConvOperand {
  ConvOperandX = 0,
  ConvOperandW = 1,
  ConvOperandY = 2,
  ConvOperandBias = 3
} ConvOperand;

typedef enum ConvPaddingMode {
  ConvPaddingExplicit = 0,
  ConvPaddingSame = 1,
  ConvPaddingValid = 2
} ConvPaddingMode;

typedef struct ConvDevice ConvDevice;
typedef struct ConvProblem ConvProblem;
typedef struct ConvOptions ConvOptions;
typedef struct ConvExecutable ConvExecutable;

/* Receives bytes that are valid only during the call. */
typedef void (*ConvWriter)(const char *bytes, size_t count, void *user);

/* Why this thread's last failed call failed. Valid until its next failure. */
const char *convGetLastError(void);

/* Opens the device numbered `ordinal` for `target`: "cpu", "sm_80", "sm_90a" and so on, or "cuda"
 * for an NVIDIA card's own. NULL means the GPU if there is one, and else the CPU. */
ConvStatus convOpenDevice(const char *target, int ordinal, ConvDevice **device);
/* Executables that were made for the device stay usable. */
void convCloseDevice(ConvDevice *device);
/* Valid while the device is open. */
const char *convDeviceTarget(const ConvDevice *device);
/* Waits for the work on `stream`, a CUstream. NULL is the default stream. */
ConvStatus convSynchronize(const ConvDevice *device, void *stream);

/* A convolution over 1 to 3 spatial axes, at first with unit strides, no padding and one group.
 * Its parts are checked against each other when it is used. */
ConvStatus convCreateProblem(ConvDirection direction, int spatialRank, ConvProblem **problem);
void convDestroyProblem(ConvProblem *problem);

/* Extents and strides are in N, C, spatial order whatever the layout. A filter is K, C / groups,
 * spatial or, if transposed, C, K / groups, spatial. A bias has one dimension. NULL strides mean
 * packed in that order. `alignment` is what the pointer will be a multiple of, in bytes; 16 is
 * fastest. */
ConvStatus convSetTensor(ConvProblem *problem, ConvOperand operand, ConvDataType type,
                         const int64_t *extents, const int64_t *strides, int64_t alignment);
ConvStatus convSetWindow(ConvProblem *problem, int axis, int64_t stride, int64_t dilation,
                         int64_t padLow, int64_t padHigh, int64_t outputPad);
ConvStatus convSetGroups(ConvProblem *problem, int64_t groups);
ConvStatus convSetTransposed(ConvProblem *problem, int transposed);
ConvStatus convSetPaddingMode(ConvProblem *problem, ConvPaddingMode mode);
/* Scales the i32 sum of i8 operands into an f32 result. */
ConvStatus convSetLowpQuant(ConvProblem *problem, float scale);
/* result = alpha * convolution + bias + beta * result. With beta = 0, the result is not read. */
ConvStatus convSetBlend(ConvProblem *problem, double alpha, double beta);
/* Writes the 2 + spatialRank extents of y, once x and w are set. */
ConvStatus convGetOutputExtents(const ConvProblem *problem, int64_t *extents);

/* Wherever options are taken, NULL means the defaults. */
ConvStatus convCreateOptions(ConvOptions **options);
void convDestroyOptions(ConvOptions *options);
/* `name` is "math", "policy", "algorithm", "solver" or "config", as for --conv-select-algorithm. */
ConvStatus convSetOption(ConvOptions *options, const char *name, const char *value);
ConvStatus convSetWorkspaceLimit(ConvOptions *options, int64_t bytes);

/* Writes one line for each solver: its verdict, and its estimate or the clause that failed. */
ConvStatus convExplain(const ConvDevice *device, const ConvProblem *problem,
                       const ConvOptions *options, ConvWriter write, void *user);

ConvStatus convCompile(const ConvDevice *device, const ConvProblem *problem,
                       const ConvOptions *options, ConvExecutable **executable);
/* Compiles the function `entry` of conv-dialect text; NULL names the only one. Its buffers are its
 * arguments and then its results. */
ConvStatus convCompileModule(const ConvDevice *device, const char *text, size_t count,
                             const char *entry, const ConvOptions *options,
                             ConvExecutable **executable);
void convDestroyExecutable(ConvExecutable *executable);

ConvStatus convSaveExecutable(const ConvExecutable *executable, ConvWriter write, void *user);
/* An executable is code: load only what you trust. */
ConvStatus convLoadExecutable(const ConvDevice *device, const char *bytes, size_t count,
                              ConvExecutable **executable);

int64_t convWorkspaceBytes(const ConvExecutable *executable);
/* Each buffer points to element zero of its tensor, in the device's memory. A result must not
 * overlap an input. The workspace is aligned to 16 bytes, and may be NULL if none is needed. On a
 * GPU the work is queued on `stream`; on the CPU it is done on return. */
ConvStatus convRun(const ConvExecutable *executable, void *const *buffers, size_t count,
                   void *workspace, int64_t workspaceBytes, void *stream);

#ifdef __cplusplus
}
#endif

#endif /* CONV_C_CONV_H */
