/* What a program needs to tune many problems, and to carry the outcome between machines. Link with
 * -lconvopt. */
#ifndef CONV_C_TUNING_H
#define CONV_C_TUNING_H

#include "conv-c/Conv.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Writes a line for convParseProblem for each distinct call in a list, a script or a log of driver
 * commands. For a command that cannot be read it writes "#", its line's number, and why. */
ConvStatus convListProblems(const char *text, size_t count, ConvWriter write, void *user);

/* The folder of the find-db and the kernel cache, or "" if they live in memory. Valid until the
 * options change. */
const char *convCacheDirectory(const ConvOptions *options);

/* Names this build of the compiler. The kernel cache serves only the build that wrote it. */
const char *convBuildName(void);

/* Writes a line for each file in that folder that would hold a find-db record of the problem on
 * this device: its path from there. The first is the one that convFind writes. */
ConvStatus convListRecordFiles(const ConvDevice *device, const ConvProblem *problem,
                               const ConvOptions *options, ConvWriter write, void *user);

#ifdef __cplusplus
}
#endif

#endif /* CONV_C_TUNING_H */
