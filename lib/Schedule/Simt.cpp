#include "conv/Schedule/Simt.h"

#include "conv/Problem/Error.h"

#include <numeric>

namespace conv {

/// No GPU lets a thread name more.
constexpr int64_t kMostThreadRegisters = 256;
/// What the nearest cache fetches in one go.
constexpr int64_t kGpuLineBytes = 128;

/// The chip's best for `type`, or null. f16 holds every value of fp8, and stands in for it.
static const RatedInstruction *fastInstructionFor(ElementType type, const ChipFamily &family) {
  for (const RatedInstruction &rated : family.instructions)
    if (!rated.name.empty() && matrixInstructionNamed(rated.name).type == type)
      return &rated;
  return isFloat8(type) ? fastInstructionFor(ElementType::F16, family) : nullptr;
}

static RatedInstruction instructionOf(Engine engine, ElementType type, const Target &target) {
  if (engine == Engine::Fma)
    return {isInteger(type) ? "fma.i32" : "fma.f32", target.fmaPerClock};
  const RatedInstruction *rated = fastInstructionFor(type, *target.family);
  if (!rated)
    refuse(target.name, " has no matrix instruction for ", nameOf(type));
  return *rated;
}

/// Those of one level of fragments.
static int64_t fragmentRegisters(const SimtSchedule &schedule) {
  const Fragment &fragment = schedule.fragment;
  int64_t bytes = 0;
  for (size_t input : {0, 1})
    bytes += schedule.warpSide(input) / fragment.sides.at(input) * fragment.laneBytes(input);
  return bytes / 4;
}

static int64_t registersOf(const SimtSchedule &schedule) {
  constexpr int64_t kForLoopAndAddresses = 24;
  int64_t count = schedule.rows.size * schedule.columns.size / schedule.threads() +
                  fragmentRegisters(schedule) * (schedule.looksAhead ? 2 : 1) +
                  kForLoopAndAddresses;
  int64_t beingTransposed = 0;
  // In halves of a register. A dot product's narrow runs are also packed into words.
  int64_t perNarrowRun = schedule.fragment.instruction->engine == Engine::Dot ? 6 : 5;
  for (size_t input : {0, 1}) {
    const SimtOperand &operand = schedule.operands.at(input);
    int64_t held =
        operand.isCopied ? 0 : ceilDiv(operand.width * bytesOf(schedule.sharedType()), 4);
    // Each run has an offset, and those of the images a mask too. Narrow ones take more care.
    count += schedule.runsOf(input) * (2 * held + (held == 1 ? perNarrowRun : 3)) / 2;
    if (operand.stack > 1)
      beingTransposed = std::max(beingTransposed, operand.stack * held);
  }
  return roundUp(count + beingTransposed, 8);
}

SimtSchedule::SimtSchedule(const Nest &nest, const Tile &tile, const Target &target)
    : SimtSchedule(nest, tile, target, instructionOf(tile.engine, nest.inputs[0].type, target)) {}

SimtSchedule::SimtSchedule(const Nest &nest, const Tile &tile, const Target &target,
                           RatedInstruction rated)
    : fragment(matrixInstructionNamed(rated.name)), productsPerClock(rated.perClock) {
  const ChipFamily &family = *target.family;
  rows = {Walk::through(nest, nest.axesOf(Role::Row), nest.inputs[0]), tile.rows};
  columns = {Walk::through(nest, nest.axesOf(Role::Column), nest.output), tile.columns};
  reduction = {reductionWalk(nest), tile.depth};

  // A larger tile for each warp reads less shared memory, which matrix instructions are short of.
  int64_t mostSums = fragment.instruction->sums.elements > 1 ? 128 : 64;
  while ((warps() < 4 || tile.rows * tile.columns > mostSums * threads()) && halveWarpTile()) {
  }
  planOperands(nest, family);
  while (registers > kMostThreadRegisters && threads() * registers < family.registers &&
         halveWarpTile())
    planOperands(nest, family);
  spills = registers > std::min(kMostThreadRegisters, family.registers / threads());
  planSlabs(nest, family);
  planOutput(nest, family);
  planStages(family);
}

/// Along its longer side, if it can be.
bool SimtSchedule::halveWarpTile() {
  auto canHalve = [&](size_t input) {
    return warpSide(input) > std::max(fragment.sides.at(input), SimtOutput::kRows);
  };
  if (canHalve(0) && (warpSide(0) >= warpSide(1) || !canHalve(1)))
    warpRows *= 2;
  else if (canHalve(1))
    warpColumns *= 2;
  else
    return false;
  return true;
}

void SimtSchedule::planOperands(const Nest &nest, const ChipFamily &family) {
  int64_t bytes = bytesOf(sharedType()), perWord = 4 / bytes;
  Feed feed = fragment.instruction->feed;
  stageBytes = 0;
  for (size_t input : {0, 1}) {
    const TiledWalk &side = sideOf(input);
    SimtOperand &operand = operands.at(input);
    operand.readsAlongSide = isContiguousAlongSide(nest, input);
    bool readTransposes = bytes == 2 && (feed == Feed::Matrices || family.transposesOnReading);
    operand.liesAlongSide = feed == Feed::SideVectors || (operand.readsAlongSide && readTransposes);
    // A thread that transposes needs enough runs to write whole words.
    int64_t perThread = side.size * reduction.size / threads();
    int64_t widest = std::max<int64_t>(perThread / (operand.isTransposed() ? perWord : 1), 1);
    operand.width = runWidth(nest, nest.inputs[input], operand.readsAlongSide ? side : reduction,
                             std::min(kFullAlignment / bytes, widest));
    operand.stack =
        operand.isTransposed() && perWord > 1 ? std::min(runsOf(input), kFullAlignment / bytes) : 1;
    // A copy moves 4, 8 or 16 bytes as they are.
    operand.isCopied = family.copiesAsynchronously && feed == Feed::Matrices &&
                       nest.inputs[input].type == sharedType() && !fragment.instruction->rounds &&
                       !operand.isTransposed() && operand.width >= perWord &&
                       !(nest.prologue && nest.prologue->input == input);
    operand.offset = stageBytes;
    stageBytes += side.size * reduction.size * bytes;
  }
  looksAhead = copies();
  registers = registersOf(*this);
}

void SimtSchedule::planSlabs(const Nest &nest, const ChipFamily &family) {
  auto isLimited = [&](AxisId axis) { return nest[axis].limit.has_value(); };
  hasWholeSteps = reduction.counts.back() % reduction.size == 0 && !isLimited(reduction.inner());
  if (hasWholeSteps || reduction.axes.size() == 1 || !operands[0].readsAlongSide ||
      !operands[1].readsAlongSide || std::ranges::any_of(reduction.axes, isLimited))
    return;
  // More slabs would scatter a step's loads. Where a scalar unit does the divisions, twice as many
  // leave a whole wave one place to work out.
  constexpr int64_t kManySlabs = 16;
  bool hasScalarUnit = family.bufferFormat != 0;
  int64_t most =
      std::gcd(kManySlabs * (hasScalarUnit ? 2 : 1), reduction.counts.front().knownDivisor());
  auto spreadOverSlabs = [&](Cell spot) {
    if (slabs < most && (spot[1] & ~slabBits) != 0) {
      slabBits |= spot[1];
      slabs *= 2;
    }
  };
  // What a wave's lanes share is the scalar unit's work.
  if (hasScalarUnit && most >= kManySlabs)
    for (size_t input : {1, 0})
      for (int64_t lane = 1; lane < family.waveSize; lane *= 2)
        spreadOverSlabs(spotOf(input, lane, 0));
  for (size_t input : {1, 0})
    for (int64_t run = runsOf(input) / 2; run > 0; run /= 2)
      spreadOverSlabs(spotOf(input, 0, run));
}

void SimtSchedule::planOutput(const Nest &nest, const ChipFamily &family) {
  constexpr int64_t kWidest = 8;
  int64_t perLane = SimtOutput::kRows * warpSide(1) / fragment.instruction->lanes;
  int64_t width =
      runWidth(nest, nest.output, columns,
               std::min({kFullAlignment / bytesOf(nest.output.type), kWidest, perLane}));
  output = {std::min(width, fragment.run)};
  if (width <= fragment.run || fragment.instruction->feed == Feed::SideVectors)
    return;
  bool isFinishedFirst = nest.epilogueOperands.empty();
  int64_t bytes = bytesOf(isFinishedFirst ? nest.output.type : nest.sumType());
  // The padding spreads the rows that one write touches over the banks.
  int64_t pitch = warpSide(1) * bytes + (bytes < 4 ? 16 : 32);
  if (warps() * SimtOutput::kRows * pitch <= family.sharedBytes)
    output = {width, isFinishedFirst, pitch};
}

void SimtSchedule::planStages(const ChipFamily &family) {
  constexpr int64_t kMostResident = 6, kMostStages = 4;
  // NVIDIA keeps this much for each block, and a multiprocessor has it once beyond a block's most.
  int64_t reserved = family.copiesAsynchronously ? 1024 : 0;
  auto roomFor = [&](int64_t blocks) {
    return (family.sharedBytes + reserved) / blocks - reserved;
  };
  resident = std::clamp<int64_t>(family.registers / (registers * threads()), 1, kMostResident);
  int64_t steps = std::max<int64_t>(reduction.tiles().typical(), 2);
  hasOneStep = reduction.tiles() == 1;
  // A second block hides more than a second stage does. And AMD's accesses have no scalar offset,
  // so each of their addresses would take an addition for the stage.
  int64_t paired = std::min<int64_t>(resident, 2);
  bool prefersOne =
      2 * stageBytes > roomFor(paired) || (family.vendor == Vendor::Amd && paired > 1);
  if (hasOneStep || (!copies() && prefersOne))
    stages = 1;
  else if (operands[0].isCopied && operands[1].isCopied)
    stages = std::clamp<int64_t>(roomFor(resident) / stageBytes, 2, std::min(kMostStages, steps));
  while (resident > 1 && sharedBytes() > roomFor(resident))
    --resident;

  int64_t spare =
      std::min(kMostThreadRegisters, family.registers / resident / threads()) - registers;
  if (!looksAhead && stages > 1 && levels() > 1 && fragment.instruction->sums.elements > 1 &&
      fragmentRegisters(*this) <= spare) {
    looksAhead = true;
    registers = registersOf(*this);
  }
}

int64_t SimtSchedule::sharedBytes() const {
  return std::max(stages * stageBytes, warps() * SimtOutput::kRows * output.pitch);
}

int64_t SimtSchedule::warpSide(size_t input) const {
  return sideOf(input).size / (input == 0 ? warpRows : warpColumns);
}

int64_t SimtSchedule::warpStart(size_t input, int64_t thread) const {
  int64_t warp = thread / fragment.instruction->lanes;
  return (input == 0 ? warp / warpColumns : warp % warpColumns) * warpSide(input);
}

int64_t SimtSchedule::runsOf(size_t input) const {
  return sideOf(input).size * reduction.size / (operands.at(input).width * threads());
}

/// Neighbouring threads take neighbouring runs of the direction that the input is read in.
Cell SimtSchedule::spotOf(size_t input, int64_t thread, int64_t run) const {
  const SimtOperand &operand = operands.at(input);
  int64_t length = operand.readsAlongSide ? sideOf(input).size : reduction.size;
  int64_t stacks = sideOf(input).size * reduction.size / length / operand.stack;
  // Transposed runs land in different lines, and only the next stack's reach the other banks.
  int64_t together =
      operand.isTransposed() ? std::min(length, kGpuLineBytes / bytesOf(sharedType())) : length;
  int64_t abreast = together / operand.width, number = thread + run / operand.stack * threads();
  int64_t along = number % abreast * operand.width + number / abreast / stacks * together;
  int64_t across = number / abreast % stacks * operand.stack + run % operand.stack;
  return operand.readsAlongSide ? Cell{along, across} : Cell{across, along};
}

Cell SimtSchedule::slabOf(int64_t depth) const {
  Cell cell{};
  for (int64_t bit = reduction.size / 2; bit > 0; bit /= 2) {
    int64_t &part = cell.at((bit & slabBits) != 0 ? 0 : 1);
    part = 2 * part + depth / bit % 2;
  }
  return cell;
}

bool SimtSchedule::sharesPlace(size_t input, int64_t lanes) const {
  return slabOf(spotOf(input, lanes - 1, 0)[1])[1] == 0;
}

static std::vector<Tile> tilesOf(const MatrixInstruction &instruction, const Target &target) {
  const ChipFamily &family = *target.family;
  int64_t narrowest = Fragment(instruction).sides[1],
          fewestStages = 1 + family.copiesAsynchronously;
  bool isMatrix = instruction.sums.elements > 1;
  std::vector<Tile> tiles;
  for (int64_t lineBytes : {kGpuLineBytes / 2, kGpuLineBytes})
    for (int64_t rows : {16, 32, 64, 128, 256})
      for (int64_t columns : {16, 32, 64, 128, 256}) {
        auto [shorter, longer] = std::minmax(rows, columns);
        // Only matrix instructions outrun the loads of a smaller tile.
        bool isLarge = longer > 128 || lineBytes == kGpuLineBytes;
        if (columns >= narrowest && rows * columns >= 1024 &&
            (!isLarge || (isMatrix && shorter >= (longer > 128 ? 64 : 32))) &&
            2 * rows * columns <= family.registers &&
            (rows + columns) * lineBytes * fewestStages <= family.sharedBytes)
          tiles.push_back(
              {instruction.engine, rows, columns, lineBytes / bytesOf(instruction.type)});
      }
  return tiles;
}

std::vector<Tile> fmaTiles(ElementType type, const Target &target) {
  return tilesOf(matrixInstructionNamed(instructionOf(Engine::Fma, type, target).name), target);
}

std::vector<Tile> simtTiles(ElementType type, const Target &target, Math math) {
  if (const RatedInstruction *rated = fastInstructionFor(type, *target.family))
    if (const MatrixInstruction &instruction = matrixInstructionNamed(rated->name);
        !instruction.rounds || math.isRelaxed)
      return tilesOf(instruction, target);
  return fmaTiles(type, target);
}

} // namespace conv
