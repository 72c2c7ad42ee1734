#include "Support.h"
#include "conv/Plan/Directions.h"
#include "conv/Plan/Walk.h"
#include "conv/Schedule/Hopper.h"
#include "conv/Schedule/Simt.h"

namespace conv {

static const Target kHopper = Target::parse("sm_90a");

static Nest channelsLastNest(const std::string &line) {
  return nestOf(PlacedProblem(problemOfLine(line + " -I NHWC -f NHWC -O NHWC")), Phases::Apart);
}

TEST(Nests, APointwiseLayerIsAPlainMatrixProduct) {
  Nest nest = channelsLastNest("conv -n 2 -c 8 -H 5 -W 7 -k 4 -y 1 -x 1 -F 1");
  EXPECT_EQ(nest.axes.size(), 3U);
  EXPECT_EQ(nest.volumeOf(Role::Row), 70);
}

TEST(Nests, AStridedDataGradientHasAPhaseForEachResidue) {
  Nest nest = channelsLastNest("conv -n 1 -c 8 -H 12 -W 12 -k 4 -u 2 -v 3 -F 2");
  EXPECT_EQ(nest.volumeOf(Role::Phase), 6);
  EXPECT_EQ(nest.volumeOf(Role::Row), 6 * 4);
  EXPECT_EQ(nest.volumeOf(Role::Reduction), 4 * 2 * 1);
}

TEST(Nests, ALoneOutputNeedsNoMorePhasesThanInputs) {
  EXPECT_EQ(channelsLastNest("conv -H 3 -W 3 -u 100000 -v 100000 -F 2").volumeOf(Role::Phase), 9);
}

TEST(Runs, AreAsWideAsChannelsAndAlignmentAllow) {
  auto widthOf = [](const std::string &flags) {
    Nest nest = channelsLastNest("convfp16 -p 1 -q 1 -F 1 " + flags);
    return runWidth(nest, nest.inputs[0], reductionWalk(nest), 8);
  };
  EXPECT_EQ(widthOf("-c 64"), 8);
  EXPECT_EQ(widthOf("-c 12"), 4);
  EXPECT_EQ(widthOf("-c 33"), 1);
  EXPECT_EQ(widthOf("-c 64 --alignment 4"), 2);
}

TEST(Simt, OneWaveLastsAsLongAsItsLongestPhase) {
  auto clocksOf = [](const std::string &filter) {
    Nest nest = channelsLastNest("convfp16 -n 1 -c 64 -H 8 -W 8 -k 2048 -u 2 -v 2 -F 2 " + filter);
    return SimtSchedule(nest, {Engine::Mma, 64, 64, 32}, kHopper).clocks(nest, kHopper);
  };
  // One phase in four has a tap under the first filter, and every phase under the second.
  EXPECT_NEAR(clocksOf("-y 1 -x 1") / clocksOf("-y 2 -x 2"), 1, 0.1);
}

TEST(Hopper, ASlideSharesOneZeroBetweenRows) {
  Nest nest = channelsLastNest("convfp16 -c 64 -H 56 -W 56 -k 64 -p 1 -q 1 -F 1");
  HopperSchedule schedule = HopperSchedule::of(nest, {Engine::Wgmma, 128, 64, 64, true}, kHopper)
                                .value_or(HopperSchedule());
  ASSERT_EQ(schedule.taps(), 3);
  EXPECT_EQ(schedule.rows.counts.back(), 57);
  EXPECT_EQ(schedule.operands[0].load.map.box, (Extents{64, 130}));
}

TEST(Hopper, ShortRunsCostMoreOnlyInRowsThatStartInsideASector) {
  auto narrowOverWide = [](int64_t channels) {
    Nest nest = channelsLastNest("convfp16 -c 64 -y 1 -x 1 -F 1 -k " + std::to_string(channels));
    auto clocksOf = [&](int64_t columns) {
      return HopperSchedule::of(nest, {Engine::Wgmma, 128, columns, 64}, kHopper)
          .value_or(HopperSchedule())
          .clocks(nest, kHopper)
          .busy;
    };
    return clocksOf(48) / clocksOf(64);
  };
  EXPECT_GT(narrowOverWide(376), 1.15 * narrowOverWide(384));
}

TEST(Hopper, AStepMayNotReadTheNextGroupsChannels) {
  Nest nest = channelsLastNest("convfp16 -g 2 -c 48 -k 64 -F 1");
  EXPECT_FALSE(HopperSchedule::of(nest, {Engine::Wgmma, 128, 32, 32}, kHopper));
}

TEST(Hopper, OneWgmmaMustFitTheRegistersAtLaunch) {
  Nest nest = channelsLastNest("convfp16 -c 64 -k 256 -F 1");
  EXPECT_TRUE(HopperSchedule::of(nest, {Engine::Wgmma, 64, 192, 32, false, 2}, kHopper));
  EXPECT_FALSE(HopperSchedule::of(nest, {Engine::Wgmma, 64, 256, 32, false, 2}, kHopper));
}

} // namespace conv
