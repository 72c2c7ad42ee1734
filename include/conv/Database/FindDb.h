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

private:
  Record load(const std::string &key) const;
  void save(const std::string &key, const Record &record) const;

  Store &store;
};

/// The format of docs/formats.md.
std::string formatRecord(std::string_view key, const Record &record);
/// Empty if the text is damaged, or is the record of another key.
Record parseRecord(std::string_view key, const std::string &text);

/// The hints of one of MIOpen's find-db files, in either format, by key. Leaves out stale keys and
/// solvers that we lack. Refuses a malformed line, with its number.
std::map<std::string, Record> parseMiopenFindDb(const std::string &text);

} // namespace conv
