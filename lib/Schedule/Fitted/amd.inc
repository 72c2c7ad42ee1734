// No AMD card has been timed. The starting rates are those of a multiprocessor with twice the
// lanes of AMD's compute unit, and the estimate has to stand beside those for MIOpen's kernels,
// which were measured.
rates.gpuLaunch.slowdown = 2;
