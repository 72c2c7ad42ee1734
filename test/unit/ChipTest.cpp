#include "Support.h"
#include "conv/Problem/Target.h"

#include <map>

namespace conv {

/// How often each place of the matrix is held. Fails unless each bit moves the place by its step.
static std::map<Cell, int> placesHeld(const Layout &layout, int64_t lanes) {
  std::map<Cell, int> held;
  for (int64_t number = 0; number < lanes * layout.elements; ++number) {
    auto placeOf = [&](int64_t it) { return layout.placeOf(it % lanes, it / lanes); };
    Cell summed{};
    for (int64_t bit = 1; bit <= number; bit *= 2)
      for (size_t axis : {0, 1})
        summed.at(axis) += placeOf(number & bit).at(axis);
    EXPECT_EQ(placeOf(number), summed);
    ++held[summed];
  }
  return held;
}

TEST(MatrixInstructions, EachLayoutCoversItsMatrixEvenly) {
  for (const MatrixInstruction &it : matrixInstructions()) {
    SCOPED_TRACE(it.name);
    auto expectCovers = [&](const Layout &layout, Cell extents, int64_t times) {
      std::map<Cell, int> wanted;
      for (int64_t number = 0; number < extents[0] * extents[1]; ++number)
        wanted[{number / extents[1], number % extents[1]}] = times;
      EXPECT_EQ(placesHeld(layout, it.lanes), wanted);
    };
    expectCovers(it.sums, it.sides, 1);
    for (size_t input : {0, 1})
      expectCovers(it.operands.at(input), {it.sides.at(input), it.depth},
                   it.lanes * it.operands.at(input).elements / it.sides.at(input) / it.depth);
  }
}

/// Where the PTX manual and AMD's calculator put the middle element of lane 22, in A, B and D.
TEST(MatrixInstructions, EachLayoutAgreesWithItsManual) {
  const std::map<std::string_view, std::array<Cell, 3>> manuals{
      {"fma.f32", {{{2, 0}, {6, 0}, {2, 6}}}},
      {"fma.i32", {{{2, 0}, {6, 0}, {2, 6}}}},
      {"dot2.f16", {{{2, 1}, {6, 1}, {2, 6}}}},
      {"dot4.i8", {{{2, 2}, {6, 2}, {2, 6}}}},
      {"mma.m8n8k4.f16", {{{14, 2}, {6, 2}, {12, 6}}}},
      {"mma.m16n8k8.f16", {{{13, 4}, {5, 5}, {13, 4}}}},
      {"mma.m8n8k16.i8", {{{5, 10}, {5, 10}, {5, 5}}}},
      {"mma.m16n8k8.tf32", {{{5, 6}, {5, 6}, {13, 4}}}},
      {"mma.m16n8k16.f16", {{{5, 12}, {5, 12}, {13, 4}}}},
      {"mma.m16n8k16.bf16", {{{5, 12}, {5, 12}, {13, 4}}}},
      {"mma.m16n8k32.i8", {{{5, 24}, {5, 24}, {13, 4}}}},
      {"mma.m16n8k32.e4m3", {{{5, 24}, {5, 24}, {13, 4}}}},
      {"mma.m16n8k32.e5m2", {{{5, 24}, {5, 24}, {13, 4}}}},
      // Rows 6 and 9 of RDNA 3 are the table's 3 and 12.
      {"wmma.rdna3.f16", {{{3, 8}, {6, 8}, {12, 6}}}},
      {"wmma.rdna3.bf16", {{{3, 8}, {6, 8}, {12, 6}}}},
      {"wmma.rdna3.i8", {{{3, 8}, {6, 8}, {12, 6}}}},
      {"wmma.rdna4.f16", {{{6, 12}, {6, 12}, {12, 6}}}},
      {"wmma.rdna4.bf16", {{{6, 12}, {6, 12}, {12, 6}}}},
      {"wmma.rdna4.i8", {{{6, 12}, {6, 12}, {12, 6}}}},
      {"wmma.rdna4.e4m3", {{{6, 12}, {6, 12}, {12, 6}}}},
      {"wmma.rdna4.e5m2", {{{6, 12}, {6, 12}, {12, 6}}}},
      {"mfma.16x16x4.f32", {{{6, 1}, {6, 1}, {6, 6}}}},
      {"mfma.16x16x8.bf16", {{{6, 3}, {6, 3}, {6, 6}}}},
      {"mfma.16x16x16.f16", {{{6, 6}, {6, 6}, {6, 6}}}},
      {"mfma.16x16x16.bf16", {{{6, 6}, {6, 6}, {6, 6}}}},
      {"mfma.16x16x16.i8", {{{6, 6}, {6, 6}, {6, 6}}}},
      {"mfma.16x16x32.i8", {{{6, 12}, {6, 12}, {6, 6}}}},
      {"mfma.16x16x32.f16", {{{6, 12}, {6, 12}, {6, 6}}}},
      {"mfma.16x16x32.bf16", {{{6, 12}, {6, 12}, {6, 6}}}},
      {"mfma.16x16x32.e4m3", {{{6, 12}, {6, 12}, {6, 6}}}},
      {"mfma.16x16x32.e5m2", {{{6, 12}, {6, 12}, {6, 6}}}},
      {"mfma.16x16x64.i8", {{{6, 24}, {6, 24}, {6, 6}}}}};
  auto probe = [](const Layout &layout) { return layout.placeOf(22, layout.elements / 2); };
  for (const MatrixInstruction &it : matrixInstructions()) {
    ASSERT_TRUE(manuals.contains(it.name)) << it.name;
    EXPECT_EQ((std::array{probe(it.operands[0]), probe(it.operands[1]), probe(it.sums)}),
              manuals.at(it.name))
        << it.name;
  }
}

TEST(Chips, ListOneInstructionForATypeAndItFillsTheirWave) {
  for (const Chip &chip : allChips())
    for (const RatedInstruction &rated : chip.family.instructions)
      if (!rated.name.empty() && matrixInstructionNamed(rated.name).engine != Engine::Dot) {
        const MatrixInstruction &instruction = matrixInstructionNamed(rated.name);
        EXPECT_EQ(Target::parse(chip.name).matrixInstructionFor(instruction.type), &rated);
        EXPECT_EQ(instruction.lanes, chip.family.waveSize) << chip.name;
      }
}

TEST(Chips, ComeNearThePeaksThatTheirMakersPublish) {
  /// In GB/s, and in dense tera-operations with 32-bit sums. A zero is not compared.
  struct Published {
    std::string_view chip;
    double bandwidth, fma, f32, f16, bf16, i8;
  };
  constexpr auto kCards = std::to_array<Published>({
      {"sm_60", 732, 10.6},
      {"sm_61", 484, 11.3},
      {"sm_70", 900, 15.7, 0, 125},
      {"sm_75", 320, 8.1, 0, 65, 0, 130},
      {"sm_80", 1555, 19.5, 156, 312, 312, 624},
      {"sm_86", 936, 35.6, 35.6, 71, 71, 284},
      {"sm_87", 205, 5.3, 0, 43, 0, 85},
      {"sm_89", 1008, 82.6, 82.6, 165.2, 165.2, 660.6},
      {"sm_90", 3350, 67},
      {"sm_100", 8000, 75},
      {"sm_120", 1792, 104.8, 104.8, 209.5, 209.5, 838},
      {"gfx900", 484, 12.3},
      {"gfx906", 1024, 13.3},
      {"gfx908", 1229, 23.1, 46.1, 184.6, 92.3, 184.6},
      {"gfx90a", 1638, 22.6, 45.3, 181, 181, 181},
      {"gfx942", 5300, 0, 163.4, 1307.4, 1307.4, 2614.9},
      {"gfx950", 8000, 0, 0, 2307, 2307, 4614},
      {"gfx1030", 512, 23},
      {"gfx1100", 960, 0, 0, 122.8, 122.8, 122.8},
      {"gfx1151", 256},
      {"gfx1201", 640},
  });
  for (const Published &card : kCards) {
    SCOPED_TRACE(card.chip);
    Target target = Target::parse(card.chip);
    EXPECT_NEAR(target.memoryBytesPerUs / 1e3 / card.bandwidth, 0.85, 0.08);
    auto expectRate = [&](double perClock, double published) {
      if (published > 0)
        EXPECT_NEAR(2e-6 * perClock * target.computeUnits * target.clocksPerUs / published, 0.94,
                    0.08);
    };
    expectRate(target.fmaPerClock, card.fma);
    using enum ElementType;
    for (auto [type, published] :
         {std::pair(F32, card.f32), {F16, card.f16}, {BF16, card.bf16}, {I8, card.i8}}) {
      const RatedInstruction *rated = target.matrixInstructionFor(type);
      expectRate(rated ? rated->perClock : 0, published);
    }
  }
}

TEST(Chips, ACardGetsTheNewestTargetThatItRuns) {
  EXPECT_EQ(Target::newestFor(87).name, "sm_87");
  EXPECT_EQ(Target::newestFor(90).name, "sm_90a");
  EXPECT_EQ(Target::newestFor(95).name, "sm_90");
  EXPECT_EQ(Target::newestFor(130).name, "sm_121");
}

TEST(Chips, ALetterNarrowsTheCardsThatRunATarget) {
  EXPECT_TRUE(Target::parse("sm_100").runsOn(120));
  EXPECT_TRUE(Target::parse("sm_100f").runsOn(103));
  EXPECT_FALSE(Target::parse("sm_100f").runsOn(120));
  EXPECT_FALSE(Target::parse("sm_100a").runsOn(103));
  EXPECT_FALSE(Target::parse("gfx906").runsOn(90));
  for (const char *name : {"sm_80a", "sm_90f", "sm_100af", "sm_10", "gfx906a"})
    EXPECT_TRUE(refuses([&] { Target::parse(name); }, "unknown target"));
}

} // namespace conv
