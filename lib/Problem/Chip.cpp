#include "conv/Problem/Chip.h"

namespace conv {
namespace {

constexpr Vendor kNvidia = Vendor::Nvidia, kAmd = Vendor::Amd;

constexpr ChipFamily with(ChipFamily family, std::initializer_list<RatedInstruction> instructions) {
  std::ranges::copy(instructions, family.instructions.begin());
  return family;
}

constexpr ChipFamily with(ChipFamily family, bool ChipFamily::*ability) {
  family.*ability = true;
  return family;
}

constexpr ChipFamily kFermi{kNvidia, 32, 48 << 10, 32, {}, 32 << 10};
constexpr ChipFamily kKepler{kNvidia, 32, 48 << 10, 192};
/// Pascal's small chips too.
constexpr ChipFamily kMaxwell{kNvidia, 32, 48 << 10, 128};
constexpr ChipFamily kPascal{kNvidia, 32, 48 << 10, 64};
constexpr ChipFamily kVolta = with({kNvidia, 32, 96 << 10, 64}, {{"mma.m8n8k4.f16", 512}});
constexpr ChipFamily kTuring =
    with({kNvidia, 32, 64 << 10, 64}, {{"mma.m16n8k8.f16", 512}, {"mma.m8n8k16.i8", 1024}});

/// From Ampere on, the instructions stay the same, and TF32 takes twice the time of 16 bits.
constexpr ChipFamily sinceAmpere(int64_t sharedKiB, double fma, double half, double int8) {
  return {.vendor = kNvidia,
          .waveSize = 32,
          .sharedBytes = sharedKiB << 10,
          .fmaPerClock = fma,
          .instructions = {{{"mma.m16n8k8.tf32", half / 2},
                            {"mma.m16n8k16.f16", half},
                            {"mma.m16n8k16.bf16", half},
                            {"mma.m16n8k32.i8", int8}}},
          .copiesAsynchronously = true};
}

constexpr ChipFamily withFloat8(ChipFamily family, double rate) {
  family.instructions[4] = {"mma.m16n8k32.e4m3", rate};
  family.instructions[5] = {"mma.m16n8k32.e5m2", rate};
  return family;
}

constexpr ChipFamily kAmpere = sinceAmpere(163, 64, 1024, 2048);
constexpr ChipFamily kOrin = sinceAmpere(163, 128, 1024, 2048);
/// These are GeForce's rates; professional cards double those of floats.
constexpr ChipFamily kSmallAmpere = sinceAmpere(99, 128, 256, 1024);
constexpr ChipFamily kAda = withFloat8(kSmallAmpere, 512);
/// The published peaks, which only wgmma comes near. Blackwell's large chips are the same to us.
constexpr ChipFamily kHopper =
    with(sinceAmpere(227, 128, 2048, 4096), &ChipFamily::overlapsLaunches);
constexpr ChipFamily kHopperWithWgmma = with(kHopper, &ChipFamily::hasWgmma);
constexpr ChipFamily kSmallBlackwell = with(kAda, &ChipFamily::overlapsLaunches);

constexpr ChipFamily amdFamily(int64_t waveSize, int64_t sharedKiB, uint32_t bufferFormat) {
  return {.vendor = kAmd,
          .waveSize = waveSize,
          .sharedBytes = sharedKiB << 10,
          .fmaPerClock = 64,
          .fetchBytes = 128,
          .bufferFormat = bufferFormat};
}

constexpr ChipFamily kGcn1 = amdFamily(64, 32, 0x00020000);
constexpr ChipFamily kGcn = amdFamily(64, 64, 0x00020000);
constexpr ChipFamily kGcnWithDots = with(kGcn, {{"dot2.f16", 128}, {"dot4.i8", 256}});
/// As many registers again hold sums, and from CDNA 2 on anything.
constexpr ChipFamily kCdna = [](ChipFamily family) {
  family.registers *= 2;
  family.wideReadLanes = 0x00f0000f;
  return family;
}(kGcn);
constexpr ChipFamily kCdna1 = with(kCdna, {{"mfma.16x16x4.f32", 128},
                                           {"mfma.16x16x16.f16", 512},
                                           {"mfma.16x16x8.bf16", 256},
                                           {"mfma.16x16x16.i8", 512}});
constexpr ChipFamily kCdna2 = with(kCdna, {{"mfma.16x16x4.f32", 128},
                                           {"mfma.16x16x16.f16", 512},
                                           {"mfma.16x16x16.bf16", 512},
                                           {"mfma.16x16x16.i8", 512}});
/// Its fp8 has another encoding than ours.
constexpr ChipFamily kCdna3 = with(kCdna, {{"mfma.16x16x4.f32", 128},
                                           {"mfma.16x16x16.f16", 1024},
                                           {"mfma.16x16x16.bf16", 1024},
                                           {"mfma.16x16x32.i8", 2048}});
constexpr ChipFamily kCdna4 = [](ChipFamily family) {
  family.sharedBytes = 160 << 10;
  family.transposesOnReading = true;
  family.banks = 64;
  family.wideReadLanes = 0x0ff0f00f;
  return with(family, {{"mfma.16x16x32.f16", 2048},
                       {"mfma.16x16x32.bf16", 2048},
                       {"mfma.16x16x64.i8", 4096},
                       {"mfma.16x16x32.e4m3", 2048},
                       {"mfma.16x16x32.e5m2", 2048}});
}(kCdna);
constexpr ChipFamily kRdna = amdFamily(32, 64, 0x31014000);
/// And two chips of the first generation.
constexpr ChipFamily kRdna2 = with(kRdna, {{"dot2.f16", 128}, {"dot4.i8", 256}});
constexpr ChipFamily kRdna3 =
    with(amdFamily(32, 64, 0x31004000),
         {{"wmma.rdna3.f16", 256}, {"wmma.rdna3.bf16", 256}, {"wmma.rdna3.i8", 256}});
constexpr ChipFamily kLargeRdna3 = [](ChipFamily family) {
  family.registers = 96 << 10;
  return family;
}(kRdna3);
constexpr ChipFamily kRdna4 = with(kLargeRdna3, {{"wmma.rdna4.f16", 512},
                                                 {"wmma.rdna4.bf16", 512},
                                                 {"wmma.rdna4.i8", 1024},
                                                 {"wmma.rdna4.e4m3", 1024},
                                                 {"wmma.rdna4.e5m2", 1024}});
/// Its buffers have another descriptor, and its WMMA other shapes.
constexpr ChipFamily kGfx125 = amdFamily(32, 64, 0);

// A chip with no card beside it has the figures of a near relative.
constexpr auto kChips = std::to_array<Chip>({
    {"sm_20", kFermi, 16, 6, 1300, 155, 80},        // Tesla M2090
    {"sm_21", kFermi, 8, 1, 1600, 110, 80},         // GTX 560 Ti
    {"sm_30", kKepler, 8, 2, 1050, 170, 80},        // GTX 680
    {"sm_32", kKepler, 1, 2, 850, 13, 80},          // Jetson TK1
    {"sm_35", kKepler, 15, 12, 850, 250, 80},       // Tesla K40
    {"sm_37", kKepler, 13, 12, 850, 210, 80},       // Half a Tesla K80
    {"sm_50", kMaxwell, 5, 2, 1050, 75, 80},        // GTX 750 Ti
    {"sm_52", kMaxwell, 22, 6, 1050, 300, 80},      // GTX 980 Ti
    {"sm_53", kMaxwell, 2, 4, 1000, 22, 80},        // Jetson TX1
    {"sm_60", kPascal, 56, 16, 1400, 640, 80},      // P100
    {"sm_61", kMaxwell, 28, 11, 1550, 420, 80},     // GTX 1080 Ti
    {"sm_62", kMaxwell, 2, 8, 1300, 52, 80},        // Jetson TX2
    {"sm_70", kVolta, 80, 16, 1400, 800, 80},       // V100
    {"sm_72", kVolta, 8, 32, 1350, 120, 80},        // Jetson AGX Xavier
    {"sm_75", kTuring, 40, 16, 1500, 280, 80},      // T4
    {"sm_80", kAmpere, 108, 40, 1400, 1400, 80},    // A100
    {"sm_86", kSmallAmpere, 82, 24, 1700, 850, 80}, // RTX 3090
    {"sm_87", kOrin, 16, 64, 1300, 180, 80},        // Jetson AGX Orin
    {"sm_88", kSmallAmpere, 16, 64, 1300, 180, 90},
    {"sm_89", kAda, 128, 24, 2500, 920, 80},                    // RTX 4090
    {"sm_90", kHopper, 132, 80, 1750, 2900, 80},                // H100 SXM
    {"sm_90a", kHopperWithWgmma, 132, 80, 1750, 2900, 80},      // H100 SXM
    {"sm_100", kHopper, 148, 180, 1900, 7000, 87, "af"},        // B200
    {"sm_101", kHopper, 20, 128, 1550, 240, 87, "af"},          // Jetson Thor, before CUDA 13
    {"sm_103", kHopper, 148, 288, 1900, 7000, 88, "af"},        // B300
    {"sm_110", kHopper, 20, 128, 1550, 240, 90, "af"},          // Jetson Thor
    {"sm_120", kSmallBlackwell, 170, 32, 2400, 1600, 87, "af"}, // RTX 5090
    {"sm_121", kSmallBlackwell, 48, 128, 2400, 240, 88, "af"},  // DGX Spark

    {"gfx600", kGcn1, 32, 3, 900, 220},  // HD 7970
    {"gfx601", kGcn1, 20, 2, 1000, 130}, // HD 7870
    {"gfx602", kGcn1, 6, 2, 1000, 60},   // R7 250
    {"gfx700", kGcn, 8, 4, 700, 28},     // A10-7850K
    {"gfx701", kGcn, 44, 16, 900, 260},  // FirePro W9100
    {"gfx702", kGcn, 40, 8, 1000, 310},  // R9 390
    {"gfx703", kGcn, 2, 2, 600, 10},     // Athlon 5350
    {"gfx704", kGcn, 14, 2, 1000, 80},   // HD 7790
    {"gfx705", kGcn, 2, 2, 600, 10},
    {"gfx800", kGcn, 8, 4, 800, 30},
    {"gfx801", kGcn, 8, 4, 800, 30},              // FX-8800P
    {"gfx802", kGcn, 32, 4, 950, 160},            // R9 380X
    {"gfx803", kGcn, 64, 4, 1050, 400},           // R9 Fury X
    {"gfx804", kGcn, 8, 4, 1100, 90},             // RX 550
    {"gfx805", kGcn, 32, 8, 900, 130},            // FirePro S7150
    {"gfx810", kGcn, 3, 4, 800, 14},              // A9-9410
    {"gfx900", kGcn, 64, 16, 1300, 400},          // MI25
    {"gfx902", kGcn, 11, 8, 1200, 40},            // Ryzen 5 2400G
    {"gfx904", kGcn, 20, 4, 1200, 160},           // Pro Vega 20
    {"gfx906", kGcnWithDots, 60, 16, 1750, 800},  // MI50
    {"gfx908", kCdna1, 120, 32, 1500, 1000},      // MI100
    {"gfx909", kGcn, 3, 8, 1000, 30},             // Athlon 3000G
    {"gfx90a", kCdna2, 104, 64, 1700, 1300},      // MI210
    {"gfx90c", kGcn, 8, 16, 2000, 42},            // Ryzen 7 5700G
    {"gfx942", kCdna3, 304, 192, 2100, 4200},     // MI300X
    {"gfx950", kCdna4, 256, 288, 2200, 6400},     // MI350X
    {"gfx1010", kRdna, 40, 8, 1800, 390},         // RX 5700 XT
    {"gfx1011", kRdna2, 36, 8, 1600, 440},        // Pro V520
    {"gfx1012", kRdna2, 22, 8, 1750, 195},        // RX 5500 XT
    {"gfx1013", kRdna, 24, 16, 1800, 390},        // BC-250
    {"gfx1030", kRdna2, 80, 16, 2000, 450},       // RX 6900 XT
    {"gfx1031", kRdna2, 40, 12, 2400, 340},       // RX 6700 XT
    {"gfx1032", kRdna2, 32, 8, 2350, 225},        // RX 6600 XT
    {"gfx1033", kRdna2, 8, 16, 1600, 75},         // Steam Deck
    {"gfx1034", kRdna2, 16, 4, 2600, 125},        // RX 6500 XT
    {"gfx1035", kRdna2, 12, 16, 2200, 85},        // 680M
    {"gfx1036", kRdna2, 2, 16, 2200, 70},         // Ryzen 7000
    {"gfx1100", kLargeRdna3, 96, 24, 2300, 850},  // RX 7900 XTX
    {"gfx1101", kLargeRdna3, 60, 16, 2200, 550},  // RX 7800 XT
    {"gfx1102", kRdna3, 32, 8, 2400, 255},        // RX 7600
    {"gfx1103", kRdna3, 12, 16, 2600, 100},       // 780M
    {"gfx1150", kRdna3, 16, 32, 2700, 100},       // 890M
    {"gfx1151", kLargeRdna3, 40, 128, 2700, 215}, // 8060S
    {"gfx1152", kRdna3, 8, 16, 2800, 100},        // 860M
    {"gfx1153", kRdna3, 2, 16, 2800, 100},        // 820M
    {"gfx1200", kRdna4, 32, 16, 2600, 285},       // RX 9060 XT
    {"gfx1201", kRdna4, 64, 16, 2400, 570},       // RX 9070 XT
    {"gfx1250", kGfx125, 256, 288, 2200, 6400},
    {"gfx1251", kGfx125, 256, 288, 2200, 6400},
});

} // namespace

std::span<const Chip> allChips() { return kChips; }

} // namespace conv
