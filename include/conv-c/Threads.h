/* The threads that run CPU kernels. These settings hold for the whole process, and may be changed
 * at any time. An executable gives the same bits on any number of threads, whoever owns them. */
#ifndef CONV_C_THREADS_H
#define CONV_C_THREADS_H

#include "conv-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Runs each kernel on at most `count` threads, the caller's included. Devices that are opened later
 * also plan for that many. 0 restores the default: CONV_THREADS, or else OMP_NUM_THREADS, or else
 * the processors that the process's affinity and its container's quota allow. */
ConvStatus convSetThreads(int count);
/* The most threads that a kernel would run on, if this thread launched it now. */
ConvStatus convGetThreads(int *count);

/* Calls `work(job)` once on each of 1 to `threads` threads, and returns when all those calls have.
 * The calls never wait for each other, so they may also run one after another. */
typedef void (*ConvRunOnPool)(void *pool, int threads, void (*work)(void *job), void *job);

/* Runs kernels on a pool of the host's, which has `threads` threads. It must outlive the calls that
 * start before the next loan. A NULL `run` returns to the library's own pool, as a forked child
 * does by itself. */
ConvStatus convLendThreads(ConvRunOnPool run, void *pool, int threads);

/* Runs kernels on the calling thread's OpenMP team, whose idle threads would otherwise spin beside
 * ours. `library` names a loaded library that is an OpenMP runtime or links one; NULL searches the
 * global symbols. `teamSize` is asked before each kernel; NULL means omp_get_max_threads. Gives
 * ConvStatusNotInitialized if there is no such runtime. */
ConvStatus convUseOpenMp(const char *library, int (*teamSize)(void));

#ifdef __cplusplus
}
#endif

#endif /* CONV_C_THREADS_H */
