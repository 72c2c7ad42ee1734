/* The C API of conv-opt: describe a convolution, choose how to solve it, and run it. Link with
 * -lconvopt. Runtime.h says how errors and handles work. */
#ifndef CONV_C_CONV_H
#define CONV_C_CONV_H

#include "conv-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum ConvDataType {
  ConvF32 = 0,
  ConvF16 = 1,
  ConvBF16 = 2,
  ConvI8 = 3,
  ConvI32 = 4,
  /* i8 with four channels together. The channel stride steps from one four to the next. */
  ConvI8x4 = 5,
  /* The Open Compute Project's fp8. Their result may be any float; one in fp8 saturates. */
  ConvF8E4M3 = 6,
  ConvF8E5M2 = 7
} ConvDataType;

/* Each direction's buffers, in the order that convRun takes them. A scale, if one is set, comes
 * just before the result. */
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
  ConvOperandBias = 3,
  /* f32, with one dimension: 1, or the result's second extent. It is read at each run. */
  ConvOperandScale = 4
} ConvOperand;

typedef enum ConvPaddingMode {
  ConvPaddingExplicit = 0,
  ConvPaddingSame = 1,
  ConvPaddingValid = 2
} ConvPaddingMode;

/* Numbered as MIOpen numbers them. */
typedef enum ConvAlgorithm {
  ConvAlgorithmGemm = 0,
  ConvAlgorithmDirect = 1,
  ConvAlgorithmFft = 2,
  ConvAlgorithmWinograd = 3,
  ConvAlgorithmImplicitGemm = 5,
  ConvAlgorithmStaticCompiledGemm = 6
} ConvAlgorithm;

/* A solver at its best config. */
typedef struct ConvSolution {
  /* Stays the same in every release. */
  int64_t solver;
  ConvAlgorithm algorithm;
  /* Whether the time comes from the find-db, and not from the cost model. */
  int isMeasured;
  double timeUs;
  int64_t workspaceBytes;
} ConvSolution;

typedef struct ConvProblem ConvProblem;
typedef struct ConvOptions ConvOptions;

/* A convolution over 1 to 3 spatial axes, at first with unit strides, no padding and one group.
 * Its parts are checked against each other when it is used. */
ConvStatus convCreateProblem(ConvDirection direction, int spatialRank, ConvProblem **problem);
/* The problem of an MIOpenDriver line that asks for one direction. */
ConvStatus convParseProblem(const char *line, ConvProblem **problem);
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
/* result = alpha * scale * convolution + bias + beta * result. With beta = 0, the result is not
 * read. */
ConvStatus convSetBlend(ConvProblem *problem, double alpha, double beta);
/* Says that the executable will be run by convRunKeeping. Its solver is then chosen without
 * counting the work on the filter, whose results it sets apart. */
ConvStatus convSetConstantFilter(ConvProblem *problem, int isConstant);
/* Writes the 2 + spatialRank extents of y, once x and w are set. */
ConvStatus convGetOutputExtents(const ConvProblem *problem, int64_t *extents);

/* Wherever options are taken, NULL means the defaults. */
ConvStatus convCreateOptions(ConvOptions **options);
void convDestroyOptions(ConvOptions *options);
/* `name` is "math", "policy", "algorithm", "solver", "config", "shapes" or "kernel-path", as for
 * --conv-select-algorithm, or "cache-dir", where an empty value keeps the caches in memory.
 * "shapes" counts for convCompile, convCompileModule, convRunProblem and convGetRunWorkspace. */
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

/* Runs passes on a module, and writes the outcome as text. `pipeline` is spelled as for conv-opt's
 * --pass-pipeline, less the outer builtin.module: "conv-fuse-epilogue,conv-infer-shapes". */
ConvStatus convRunPasses(const char *text, size_t count, const char *pipeline, ConvWriter write,
                         void *user);

/* The name of the solver with this id, or NULL. */
const char *convSolverName(int64_t solver);
/* Enough workspace for whatever convFind may choose. */
ConvStatus convGetWorkspaceBound(const ConvDevice *device, const ConvProblem *problem,
                                 const ConvOptions *options, int64_t *bytes);
/* Times and checks the promising configs, on tensors of its own, and records them in the find-db.
 * Writes the best solution of each algorithm, fastest first, and at most `capacity` of them. */
ConvStatus convFind(const ConvDevice *device, const ConvProblem *problem,
                    const ConvOptions *options, int exhaustive, size_t capacity,
                    ConvSolution *solutions, size_t *count);

/* Immediate mode times nothing: it goes by the find-db, or else by the cost model. */
ConvStatus convGetSolutionCount(const ConvDevice *device, const ConvProblem *problem,
                                const ConvOptions *options, size_t *count);
ConvStatus convGetSolutions(const ConvDevice *device, const ConvProblem *problem,
                            const ConvOptions *options, size_t capacity, ConvSolution *solutions,
                            size_t *count);
ConvStatus convGetSolutionWorkspace(const ConvDevice *device, const ConvProblem *problem,
                                    const ConvOptions *options, int64_t solver, int64_t *bytes);
/* Optional: it spares the first convRunSolution the wait. */
ConvStatus convCompileSolution(const ConvDevice *device, const ConvProblem *problem,
                               const ConvOptions *options, int64_t solver);

/* What convRunProblem needs. It builds the code. */
ConvStatus convGetRunWorkspace(const ConvDevice *device, const ConvProblem *problem,
                               const ConvOptions *options, int64_t *bytes);
/* These run the best solution of all, of one algorithm and of one solver, as convRun does. The
 * first call builds the code, which the device keeps while it is among those used last, or is in
 * a captured graph. */
ConvStatus convRunProblem(const ConvDevice *device, const ConvProblem *problem,
                          const ConvOptions *options, void *const *buffers, size_t count,
                          void *workspace, int64_t workspaceBytes, void *stream);
ConvStatus convRunAlgorithm(const ConvDevice *device, const ConvProblem *problem,
                            const ConvOptions *options, ConvAlgorithm algorithm,
                            void *const *buffers, size_t count, void *workspace,
                            int64_t workspaceBytes, void *stream);
ConvStatus convRunSolution(const ConvDevice *device, const ConvProblem *problem,
                           const ConvOptions *options, int64_t solver, void *const *buffers,
                           size_t count, void *workspace, int64_t workspaceBytes, void *stream);

/* What --convert-conv-to-runtime calls for dynamic shapes, in the manner of convCallExecutable.
 * `shapes` holds the extents and then the strides of each buffer; general kernels serve packed
 * ones. */
ConvStatus convCallSource(const char *text, size_t size, uint64_t checksum, void *const *buffers,
                          size_t count, const int64_t *shapes, size_t shapeCount);

#ifdef __cplusplus
}
#endif

#endif /* CONV_C_CONV_H */
