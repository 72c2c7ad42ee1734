// No AMD card has been timed, so these are not fitted: docs/cost-model.md says where each is from.
// A rate that is not here has its starting value.
rates.gpuLaunch.overheadSlowdown = 2;
rates.gpuLaunch.sumSlowdown = 1.5;
rates.simt.issuesPerClock = 64;
rates.simt.sharedBytesPerClock = 128;
rates.gpuRegisterTile.issuesPerClock = 2;
rates.gpuRegisterTile.clocksPerIssue = 4;
rates.gpuRegisterTile.clocksPerLine = 1.5;
rates.gpuTransform.issuesPerClock = 64;
