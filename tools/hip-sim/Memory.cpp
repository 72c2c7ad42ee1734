// Loads and stores. Their data moves at once, and their registers count as in flight until a wait.
#include "Operands.h"
#include "conv/Problem/Error.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Endian.h"

#include <cstring>

using llvm::StringRef;
using namespace llvm::support::endian;

namespace conv::sim {
namespace {

/// What an access moves for each lane, as the end of its name says.
struct Datum {
  int bytes = 0;
  bool isSigned = false, isHalf = false, isHighHalf = false;

  static Datum of(StringRef suffix) {
    bool isHighHalf = suffix.consume_back("_d16_hi");
    bool isHalf = isHighHalf || suffix.consume_back("_d16");
    int bytes = llvm::StringSwitch<int>(suffix)
                    .Cases({"byte", "ubyte", "sbyte", "b8", "u8", "i8"}, 1)
                    .Cases({"short", "ushort", "sshort", "b16", "u16", "i16"}, 2)
                    .Cases({"dword", "b32"}, 4)
                    .Cases({"dwordx2", "b64"}, 8)
                    .Cases({"dwordx3", "b96"}, 12)
                    .Cases({"dwordx4", "b128"}, 16)
                    .Default(0);
    return {bytes, suffix == "sbyte" || suffix == "sshort" || suffix.starts_with("i"), isHalf,
            isHighHalf};
  }

  int words() const { return (bytes + 3) / 4; }
};

/// Null where a load gives zeros and a store is dropped.
using Places = Lanes<std::byte *>;

void load(Wave &wave, int firstRegister, const Places &places, Datum datum) {
  static constexpr std::array<std::byte, 16> kZeros{};
  auto sourceOf = [&](int lane) { return places[lane] ? places[lane] : kZeros.data(); };
  if (datum.bytes >= 4) {
    for (int part = 0; part < datum.words(); ++part) {
      Lanes<uint32_t> &target = wave.vgpr(firstRegister + part);
      forEachLane(wave.exec(),
                  [&](int lane) { target[lane] = read32le(sourceOf(lane) + 4 * part); });
    }
    return;
  }
  Lanes<uint32_t> &target = wave.vgpr(firstRegister);
  uint32_t shift = datum.isHighHalf ? 16 : 0,
           sign = datum.isSigned ? 1U << (8 * datum.bytes - 1) : 0;
  uint32_t kept = datum.isHalf ? 0xffff0000 >> shift : 0;
  forEachLane(wave.exec(), [&](int lane) {
    uint32_t word =
        datum.bytes == 2 ? read16le(sourceOf(lane)) : std::to_integer<uint32_t>(*sourceOf(lane));
    target[lane] = (target[lane] & kept) | (((word ^ sign) - sign) << shift & ~kept);
  });
}

void store(Wave &wave, const Operand &source, const Places &places, Datum datum) {
  for (int part = 0; part < datum.words(); ++part) {
    Lanes<uint32_t> words = wave.words(source, part);
    forEachLane(wave.exec(), [&](int lane) {
      uint32_t word = words[lane] >> (datum.isHighHalf ? 16 : 0);
      if (places[lane] && datum.bytes >= 4)
        std::memcpy(places[lane] + 4 * part, &word, 4);
      else if (places[lane] && datum.bytes == 2)
        write16le(places[lane], word);
      else if (places[lane])
        *places[lane] = static_cast<std::byte>(word);
    });
  }
}

template <class Locate> Places placesOf(Wave &wave, const Locate &locate) {
  Places places{};
  forEachLane(wave.exec(), [&](int lane) { places[lane] = locate(lane); });
  return places;
}

Places ldsPlaces(Wave &wave, const Operand &address, int64_t offset, int bytes, bool isStore) {
  Workgroup &group = wave.group;
  Lanes<uint32_t> addresses = wave.words(address);
  for (uint32_t &at : addresses)
    at += offset;
  // GFX8 ends the LDS at M0.
  uint32_t limit = group.isa == Isa::Gfx8 && group.isStrict ? wave.sgprs[Wave::kM0] : UINT32_MAX;
  Places places = placesOf(wave, [&](int lane) {
    return group.ldsAt(addresses[lane] < limit ? addresses[lane] : UINT32_MAX, bytes);
  });
  if (group.isStrict)
    group.races.access(wave.number, addresses, wave.exec(), bytes, isStore);
  group.counts->addLdsAccess(addresses, wave.exec(), bytes, isStore, group.isa);
  return places;
}

/// `pairStep` scales the two offsets of ds_read2 and ds_write2, and is zero for the others.
Semantics ldsAccess(bool isStore, Datum datum, int pairStep) {
  return [=](Wave &wave, const Instruction &it) {
    const Operand &address = it.operands[isStore ? 0 : 1];
    std::array<Places, 2> places;
    int count = pairStep > 0 ? 2 : 1;
    for (int i = 0; i < count; ++i)
      places.at(i) =
          ldsPlaces(wave, address, (i == 0 ? it.offset : it.secondOffset) * std::max(pairStep, 1),
                    datum.bytes, isStore);
    for (int i = 0; i < count; ++i)
      if (isStore)
        store(wave, it.operands.at(1 + i), places.at(i), datum);
      else
        load(wave, it.operands[0].first + i * datum.words(), places.at(i), datum);
    if (isStore)
      wave.issueLdsStore();
    else
      wave.issue(Queue::Lds, it.operands[0]);
  };
}

/// After a plain `access`, each `lanes` neighbours hold a matrix of `lanes` columns, row after row.
/// Each of them then takes a column.
Semantics transposing(Semantics access, int lanes, int elementBytes) {
  return [=](Wave &wave, const Instruction &it) {
    int width = isRdna(wave.group.isa) ? 32 : kLanes;
    if (std::popcount(wave.exec()) != width)
      refuse("a transposing load needs every lane");
    access(wave, it);
    const Operand &target = it.operands[0];
    std::array<uint32_t, 4 * kLanes> loaded;
    for (int part = 0; part < target.count; ++part)
      for (int lane = 0; lane < width; ++lane)
        loaded[lane * target.count + part] = wave.vgpr(target.first + part)[lane];
    for (int lane = 0; lane < width; ++lane) {
      const auto *column =
          reinterpret_cast<std::byte *>(&loaded[lane / lanes * lanes * target.count]) +
          lane % lanes * elementBytes;
      for (int at = 0; at < 4 * target.count; at += elementBytes)
        std::memcpy(reinterpret_cast<std::byte *>(&wave.vgpr(target.first + at / 4)[lane]) + at % 4,
                    column + at * lanes, elementBytes);
    }
  };
}

/// Adds the number of active lanes to a counter, and gives them all its old value.
void append(Wave &wave, const Instruction &it) {
  std::byte *counter = wave.group.ldsAt(it.offset, sizeof(uint32_t));
  Places places;
  places.fill(counter);
  load(wave, it.operands[0].first, places, {sizeof(uint32_t)});
  if (counter)
    *reinterpret_cast<uint32_t *>(counter) += std::popcount(wave.exec());
  wave.issue(Queue::Lds, it.operands[0]);
}

std::byte *privateAt(Wave &wave, int lane, uint32_t offset, int bytes) {
  size_t size = wave.scratch.size() / kLanes;
  if (size_t{offset} + bytes > size)
    refuse("it accesses byte ", offset, " of a private segment of ", size, " bytes");
  return &wave.scratch[lane * size + offset];
}

/// The four scalar registers that describe a buffer.
struct Buffer {
  uint64_t base;
  uint32_t bytes;
  bool isPrivate, isOff;

  static Buffer of(const Wave &wave, const Operand &descriptor) {
    constexpr uint32_t kAddsThreadId = 1 << 23, kChecksBytes = 3 << 28;
    uint64_t first = wave.scalar(descriptor);
    uint32_t last = wave.sgprs.at(descriptor.first + 3);
    bool onRdna = isRdna(wave.group.isa);
    Buffer buffer{first & ((uint64_t{1} << 48) - 1), wave.sgprs.at(descriptor.first + 2),
                  (last & kAddsThreadId) != 0, (last & (onRdna ? 0x3f000 : 0x78000)) == 0};
    bool isRaw = first == buffer.base && (!onRdna || (last & kChecksBytes) == kChecksBytes);
    if (!isRaw && !buffer.isPrivate && !buffer.isOff && wave.group.isStrict)
      refuse("the simulator knows only buffers without a stride, whose range is in bytes");
    return buffer;
  }
};

[[noreturn]] void refuseOverhang(uint64_t range) {
  refuse("only its scalar offset or its width takes it past the buffer's ", range,
         " bytes, and chips differ on whether those count");
}

Places bufferPlaces(Wave &wave, const Instruction &it, int part, int bytes) {
  Buffer buffer = Buffer::of(wave, it.operands[2]);
  uint32_t shared = wave.scalar(it.operands[3]);
  Lanes<uint32_t> offsets = wave.words(it.operands[1]);
  auto offsetOf = [&, added = it.offset](int lane) {
    return uint64_t{static_cast<uint32_t>(offsets[lane] + added)} + 4 * part;
  };
  if (buffer.isPrivate)
    return placesOf(wave, [&](int lane) {
      return privateAt(wave, lane, offsetOf(lane) + shared / (isRdna(wave.group.isa) ? 32 : kLanes),
                       bytes);
    });
  uint64_t range = buffer.isOff ? 0 : buffer.bytes;
  // Mostly all lanes that are in range lie within one allocation, which one check shows.
  Places places;
  uint32_t lowest = UINT32_MAX, highest = 0;
  uint64_t lanes = wave.exec();
  for (int lane = 0; lane < kLanes; ++lane) {
    uint64_t offset = offsetOf(lane);
    bool isInside = (lanes >> lane & 1) != 0 && offset < range;
    places[lane] = std::bit_cast<std::byte *>(isInside ? buffer.base + shared + offset : 0);
    lowest = std::min<uint32_t>(lowest, isInside ? offset : UINT32_MAX);
    highest = std::max<uint32_t>(highest, isInside ? offset : 0);
  }
  if (lowest > highest ||
      (uint64_t{highest} + shared + bytes <= range &&
       wave.group.memory.holds(std::bit_cast<void *>(buffer.base + shared + lowest),
                               size_t{highest} - lowest + bytes)))
    return places;
  return placesOf(wave, [&, start = buffer.base + shared](int lane) -> std::byte * {
    uint64_t offset = offsetOf(lane);
    if (offset >= range)
      return nullptr;
    if (offset + shared + bytes > range && wave.group.isStrict)
      refuseOverhang(range);
    return wave.group.memory.at(start + offset, bytes);
  });
}

Places globalPlaces(Wave &wave, const Instruction &it, bool isStore, int bytes) {
  const Operand &address = it.operands[isStore ? 0 : 1];
  uint64_t base = it.offset + (it.operands.size() > 2 ? wave.scalar(it.operands[2]) : 0);
  Lanes<uint32_t> low = wave.words(address),
                  high = address.count > 1 ? wave.words(address, 1) : Lanes<uint32_t>{};
  bool isPrivate = it.name.starts_with("scratch");
  return placesOf(wave, [&](int lane) {
    uint64_t at = base + (low[lane] | uint64_t{high[lane]} << 32);
    return isPrivate ? privateAt(wave, lane, at, bytes) : wave.group.memory.at(at, bytes);
  });
}

Semantics vectorAccess(bool isBuffer, bool isStore, Datum datum) {
  // A buffer's range is checked for each word.
  int pieces = isBuffer ? datum.words() : 1;
  datum.bytes /= pieces;
  return [=](Wave &wave, const Instruction &it) {
    std::array<Places, 4> places;
    for (int part = 0; part < pieces; ++part)
      places.at(part) = isBuffer ? bufferPlaces(wave, it, part, datum.bytes)
                                 : globalPlaces(wave, it, isStore, datum.bytes);
    wave.group.counts->addGlobalAccess(places[0], datum.bytes * pieces);
    Operand data = it.operands[isStore && !isBuffer ? 1 : 0];
    for (int part = 0; part < pieces; ++part, ++data.first)
      if (isStore)
        store(wave, data, places.at(part), datum);
      else
        load(wave, data.first, places.at(part), datum);
    // RDNA counts stores apart, and no register waits for those.
    if (!isStore || !isRdna(wave.group.isa))
      wave.issue(Queue::VectorMemory, isStore ? Operand() : it.operands[0]);
    ++wave.group.globalAccesses;
  };
}

void loadScalars(Wave &wave, const Instruction &it) {
  const Operand &target = it.operands[0];
  uint64_t address = wave.scalar(it.operands[1]) + wave.scalar(it.operands[2]) + it.offset;
  size_t bytes = target.count * sizeof(uint32_t);
  std::memcpy(&wave.sgprs.at(target.first), wave.group.memory.at(address & ~uint64_t{3}, bytes),
              bytes);
  wave.issue(Queue::ScalarMemory, target);
}

} // namespace

Semantics findMemory(const Instruction &it) {
  if (it.name == "ds_append")
    return append;
  if (it.name == "ds_read_b64_tr_b16" || it.name == "ds_read_b64_tr_b8")
    return transposing(ldsAccess(false, {8}, 0), 16, it.name.ends_with("b16") ? 2 : 1);
  if (it.name.starts_with("s_load_dword"))
    return loadScalars;
  // There are no caches to invalidate.
  if (it.name.starts_with("buffer_wbinvl1") || it.name == "buffer_inv")
    return [](Wave &, const Instruction &) {};
  auto [space, rest] = StringRef(it.name).split('_');
  auto [verb, suffix] = rest.split('_');
  Datum datum = Datum::of(suffix);
  bool isStore = verb.consume_front("write") || verb.consume_front("store");
  if (datum.bytes == 0 || (!isStore && !verb.consume_front("read") && !verb.consume_front("load")))
    return nullptr;
  if (space == "ds" && (verb.empty() || verb == "2" || verb == "2st64"))
    return ldsAccess(isStore, datum, verb.empty() ? 0 : datum.bytes * (verb == "2" ? 1 : kLanes));
  if (space == "buffer" || space == "flat" || space == "global" || space == "scratch")
    return vectorAccess(space == "buffer", isStore, datum);
  return nullptr;
}

} // namespace conv::sim
