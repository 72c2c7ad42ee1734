// A folder of small files that many processes share without locks, and that is kept to a size.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>

namespace conv {

/// Throws if it fails, and may then have written a part.
void writeInPlace(const std::filesystem::path &path, std::string_view bytes);
/// Replaces the file whole, with its permissions, or leaves it as it was and throws.
void replaceFile(const std::filesystem::path &path, std::string_view bytes);

/// A file that is read may be damaged or out of date, so each must carry its own proof. It has a
/// name from `fileNameOf` and starts with "conv-opt ", and the folder's other files are left alone.
class Store {
public:
  /// The process's one store for this folder. With an empty name, it lives in memory.
  static Store &at(const std::string &folder);

  std::optional<std::string> read(const std::string &name);
  /// Never fails: what the folder does not take is kept in memory, after one warning.
  void write(const std::string &name, const std::string &bytes);

private:
  void keepInMemory(const std::string &name, const std::string &bytes);
  void noteGrowth(int64_t bytes);

  std::filesystem::path folder;
  std::mutex guard;
  std::map<std::string, std::string> memory;
  int64_t memoryBytes = 0;
  /// This process's part of the growth since the folder was last pruned.
  int64_t ownMarks = 0;
};

/// A file name for `key`: "89ab01cd23ef4567" and the suffix.
std::string fileNameOf(std::string_view key, std::string_view suffix);

} // namespace conv
