// The find-db: a text file for each problem and device that Find has measured.
#pragma once

#include "conv/Database/Store.h"
#include "conv/Solvers/Solver.h"

namespace conv {

class FindDb {
public:
  explicit FindDb(const std::string &folder) : store(Store::at(folder)) {}

  /// Our measurements or, if there are none, MIOpen's.
  Record load(const Context &context) const;
  void save(const Context &context, const Record &record) const;
  void saveHints(std::string_view chip, std::string_view miopenKey, const Record &hints) const;
  /// The files that `load` tries, in its order.
  static std::vector<std::string> fileNamesOf(const Context &context);

private:
  Record load(const std::string &key) const;
  void save(const std::string &key, const Record &record) const;

  Store &store;
};

/// The format of docs/formats.md.
std::string formatRecord(std::string_view key, const Record &record);
/// Empty if the text is damaged, or is the record of another key.
Record parseRecord(std::string_view key, const std::string &text);

struct MiopenFindDb {
  std::map<std::string, Record> hintsByKey;
  /// What is wrong with each line that is left out as damaged, by its number.
  std::map<size_t, std::string> damage;
  /// The lines that are left out since their key is stale or we have none of their solvers.
  size_t uselessLines = 0;
};

/// Reads one of MIOpen's find-db files, in either format.
MiopenFindDb parseMiopenFindDb(std::string_view text);

} // namespace conv
