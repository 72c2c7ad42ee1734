#include "Support.h"

namespace conv {

TEST(Shapes, OutputExtentRoundsDown) {
  Convolution conv{{{.stride = 2, .dilation = 3, .padLow = 1, .padHigh = 2}}};
  EXPECT_EQ(conv.outputExtents({5, 4, 11}, {6, 4, 3}), (Extents{5, 6, 4}));
}

TEST(Shapes, SamePutsItsOddZeroAtTheHighEnd) {
  Convolution conv{.windows = {{.stride = 2}}, .paddingMode = PaddingMode::Same};
  Window window = conv.withExplicitPads({1, 1, 8}, {1, 1, 3}).windows[0];
  EXPECT_EQ(std::pair(window.padLow, window.padHigh), std::pair(0L, 1L));
}

TEST(Shapes, SamePadsForTheDilatedFilter) {
  Convolution conv{.windows = {{.dilation = 4}}, .paddingMode = PaddingMode::Same};
  EXPECT_EQ(conv.outputExtents({1, 1, 9}, {1, 1, 3})[2], 9);
}

TEST(Shapes, TransposedMultipliesChannelsByGroups) {
  Convolution conv{{{.stride = 2, .padLow = 1, .padHigh = 1, .outputPad = 1}}, 2, true};
  EXPECT_EQ(conv.outputExtents({1, 4, 5}, {4, 3, 3}), (Extents{1, 6, 10}));
}

TEST(Shapes, AFilterJustLongerThanTheInputIsRefusedUnderAStride) {
  Convolution conv{{{.stride = 4}}};
  EXPECT_TRUE(refuses([&] { conv.outputExtents({1, 1, 2}, {1, 1, 3}); }, "the filter spans 3"));
}

TEST(Tensors, ReachCoversNegativeStrides) {
  Interval reach = Tensor{ElementType::F32, {2, 3}, {-10, 2}}.reach();
  EXPECT_EQ(std::pair(reach.low, reach.high), std::pair(-10L, 4L));
}

TEST(Tensors, OverlapIsToldFromGaps) {
  EXPECT_FALSE((Tensor{ElementType::F32, {2, 3}, {7, 2}}.mayOverlapItself()));
  EXPECT_TRUE((Tensor{ElementType::F32, {2, 3}, {4, 2}}.mayOverlapItself()));
}

TEST(DriverLines, ALogPrefixIsSkipped) {
  Problem problem = problemOfLine(
      "MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver convfp16 -n 7 -F 2 -S 0\r");
  EXPECT_EQ(problem.x.extents, (Extents{7, 3, 32, 32}));
  EXPECT_EQ(problem.direction, Direction::BackwardData);
}

TEST(DriverLines, OtherLogMessagesAreNotProblems) {
  EXPECT_FALSE(DriverFlags::fromLine("MIOpen(HIP): Info [Find] took 3 ms"));
  EXPECT_FALSE(
      DriverFlags::fromLine("MIOpen(HIP): Command [LogCmdBNorm] ./bin/MIOpenDriver bnorm -n 2"));
}

TEST(DriverLines, DepthFlagsDoNotApplyInTwoDimensions) {
  EXPECT_EQ(problemOfLine("conv --conv_stride_d 0 --dilation_d 0").y.extents,
            (Extents{100, 32, 30, 30}));
}

TEST(DriverLines, SameLosesTheOddZeroAsMiopenDriverDoes) {
  EXPECT_EQ(problemOfLine("conv -H 8 -W 9 -u 2 -v 2 -z same").y.spatialExtents(), (Extents{3, 5}));
}

TEST(DriverLines, ABiasAddsItsGradientToTheWeights) {
  std::vector<Call> calls = callsOf("conv -b 1 -F 5");
  ASSERT_EQ(calls.size(), 3U);
  EXPECT_TRUE(calls[0].bias);
  EXPECT_EQ(calls[2].problem.direction, Direction::BackwardBias);
}

} // namespace conv
