// Reading MIOpen's find-db text: "key=entry;entry", a record a line.
#include "conv/Database/FindDb.h"

#include <charconv>

namespace conv {

static std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(text.substr(0, end));
  }
  return parts;
}

template <class Number> static Number amountOf(std::string_view text, std::string_view what) {
  Number number{};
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
  std::vector<std::string_view> values = split(entry.substr(colon + 1), ',');
  if (colon == std::string_view::npos || (values.size() != 3 && values.size() != 5))
    refuse("the entry '", entry, "' is not a name, a colon and 3 or 5 values");
  bool isOld = values.size() == 5;
  std::string_view name = isOld ? values[0] : entry.substr(0, colon);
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
  std::vector<std::string_view> fields = split(key, '-');
  if (fields.size() <= kLayout)
    refuse("the key '", key, "' has only ", fields.size(), " fields");
  auto hasThreeAxes = [&](size_t field) { return std::ranges::count(fields[field], 'x') == 2; };
  return hasThreeAxes(kFilter) && (!hasThreeAxes(kPads) || fields[kLayout] == "NCHW");
}

static void addLine(std::map<std::string, Record> &records, const std::string &line) {
  std::string record, rest;
  std::istringstream(line) >> record >> rest;
  if (record.empty() || record.starts_with('#'))
    return;
  size_t equals = record.find('=');
  if (equals == std::string::npos || !rest.empty())
    refuse("expected key=entry;entry, with no spaces");
  Record hints;
  for (std::string_view entry : split(std::string_view(record).substr(equals + 1), ';'))
    if (!entry.empty())
      addHints(hints, entry);
  if (std::string key = record.substr(0, equals); !isStale(key) && !hints.empty())
    records[key] = hints;
}

std::map<std::string, Record> parseMiopenFindDb(const std::string &text) {
  std::map<std::string, Record> records;
  size_t number = 0;
  try {
    for (std::string_view line : split(text, '\n')) {
      ++number;
      addLine(records, std::string(line));
    }
  } catch (const Error &error) {
    refuse("line ", number, ": ", error.what());
  }
  return records;
}

} // namespace conv
