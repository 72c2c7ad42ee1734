// Reading MIOpen's find-db text: "key=entry;entry", a record a line.
#include "conv/Database/FindDb.h"

#include "conv/Problem/PlainText.h"

#include <charconv>

namespace conv {

template <class Number> static Number amountOf(std::string_view text, std::string_view what) {
  Number number{};
  text = trimmed(text);
  const char *end = std::to_address(text.end());
  auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, number);
  if (error != std::errc{} || stop != end || !(number >= 0 && number < 1e18))
    refuse("'", text, "' is not a ", what);
  return number;
}

/// The old form is "algorithm:solver,time,workspace,cache,cache", and the new one
/// "solver:time,workspace,algorithm".
static void addHints(Record &hints, std::string_view entry) {
  size_t colon = entry.find(':');
  std::vector<std::string_view> values = splitAt(entry.substr(colon + 1), ',');
  if (colon == std::string_view::npos || (values.size() != 3 && values.size() != 5))
    refuse("the entry '", entry, "' is not a name, a colon and 3 or 5 values");
  bool isOld = values.size() == 5;
  std::string_view name = trimmed(isOld ? values[0] : entry.substr(0, colon));
  auto milliseconds = amountOf<double>(values[isOld ? 1 : 0], "time");
  auto workspace = amountOf<int64_t>(values[isOld ? 2 : 1], "workspace size");
  // The retired `gemm` stands for whichever variant applies.
  for (const Solver *solver : allSolvers())
    if (solver->isMiopens() &&
        (solver->name == name || (name == "gemm" && solver->algorithm == Algorithm::GEMM)))
      hints.push_back(
          {std::string(solver->name), "*", Outcome::Hint, 1e3 * milliseconds, workspace});
}

/// Some 3-D keys were written with two pads, or with the layout of 2-D.
static bool isStale(std::string_view key) {
  constexpr size_t kFilter = 4, kPads = 10, kLayout = 14;
  std::vector<std::string_view> fields = splitAt(key, '-');
  if (fields.size() <= kLayout)
    refuse("the key '", key, "' has only ", fields.size(), " fields");
  auto hasThreeAxes = [&](size_t field) { return std::ranges::count(fields[field], 'x') == 2; };
  // A torn line's end may stand before a whole key.
  auto sizes = std::span(fields).first(hasThreeAxes(kFilter) ? kLayout : kLayout - 2);
  for (std::string_view field : sizes)
    if (field.empty() || field.find_first_not_of("0123456789x") != std::string_view::npos)
      refuse("the key '", key, "' has '", field, "' in the place of a size");
  return hasThreeAxes(kFilter) && (!hasThreeAxes(kPads) || fields[kLayout] == "NCHW");
}

static void addLine(MiopenFindDb &database, std::string_view line) {
  if (line.empty() || line.starts_with('#'))
    return;
  std::vector<std::string_view> sides = splitAt(line, '=');
  if (sides.size() != 2 || sides[1].empty())
    refuse("expected key=entry;entry");
  Record hints;
  for (std::string_view entry : splitAt(sides[1], ';'))
    if (!trimmed(entry).empty())
      addHints(hints, entry);
  if (std::string_view key = trimmed(sides[0]); isStale(key) || hints.empty())
    ++database.uselessLines;
  else
    database.hintsByKey[std::string(key)] = hints;
}

MiopenFindDb parseMiopenFindDb(std::string_view text) {
  MiopenFindDb database;
  std::string plain = plainText(text);
  size_t number = 0;
  for (std::string_view line : splitAt(plain, '\n')) {
    ++number;
    try {
      addLine(database, trimmed(line));
    } catch (const Error &error) {
      database.damage[number] = error.what();
    }
  }
  return database;
}

} // namespace conv
