#include "conv/Database/Store.h"

#include "conv/Problem/Checksum.h"
#include "conv/Problem/Log.h"

#include <atomic>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <random>

namespace conv {

namespace fs = std::filesystem;

constexpr std::string_view kDraftSuffix = ".part";

std::string fileNameOf(std::string_view key, std::string_view suffix) {
  return concat(std::hex, std::setfill('0'), std::setw(16), checksumOf(key), suffix);
}

void replaceFile(const fs::path &path, std::string_view bytes) {
  std::error_code failure;
  std::random_device source;
  // A device or a pipe is written in place. Process ids repeat between the hosts of a shared
  // folder.
  fs::path draft = fs::is_other(path, failure)
                       ? path.string()
                       : concat(path.string(), '.', std::hex, source(), source(), kDraftSuffix);
  std::ofstream file(draft, std::ios::binary);
  file << bytes;
  file.close();
  if (file && (draft == path || std::rename(draft.c_str(), path.c_str()) == 0))
    return;
  std::string cause = std::strerror(errno);
  if (draft != path)
    fs::remove(draft, failure);
  refuse("cannot write '", path.string(), "': ", cause);
}

Store &Store::at(const std::string &folder) {
  static std::mutex guard;
  static std::map<std::string, Store> stores;
  std::scoped_lock lock(guard);
  auto [entry, isNew] = stores.try_emplace(folder);
  if (isNew)
    entry->second.folder = folder;
  return entry->second;
}

std::optional<std::string> Store::read(const std::string &name) {
  if (std::scoped_lock lock(guard); memory.contains(name))
    return memory.at(name);
  std::ostringstream bytes;
  if (folder.empty() || !(bytes << std::ifstream(folder / name, std::ios::binary).rdbuf()))
    return std::nullopt;
  // Pruning goes by this time. A folder that is read-only is never pruned.
  std::error_code ignored;
  fs::last_write_time(folder / name, fs::file_time_type::clock::now(), ignored);
  return bytes.str();
}

void Store::keepInMemory(const std::string &name, const std::string &bytes) {
  std::scoped_lock lock(guard);
  if (memoryBytes += std::ssize(bytes); memoryBytes > Environment::get().cacheBytes) {
    memory.clear();
    memoryBytes = std::ssize(bytes);
  }
  memory[name] = bytes;
}

/// Removes the drafts of writers that died, and the files longest unused. Others may do so at once.
static void prune(const fs::path &folder, int64_t room) {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> newestFirst;
  std::error_code failure, ignored;
  for (fs::directory_iterator it(folder, failure), end; !failure && it != end;
       it.increment(failure))
    newestFirst.emplace(it->last_write_time(ignored), it->path());
  auto longAgo = fs::file_time_type::clock::now() - std::chrono::hours(1);
  for (const auto &[time, path] : newestFirst) {
    auto bytes = static_cast<int64_t>(fs::file_size(path, failure));
    bool isDraft = path.extension() == kDraftSuffix;
    room -= failure || isDraft ? 0 : bytes;
    if (isDraft ? time < longAgo : room < 0)
      fs::remove(path, ignored);
  }
}

void Store::noteGrowth(int64_t bytes) {
  std::scoped_lock lock(guard);
  if (bytesUntilPruning -= bytes; bytesUntilPruning >= 0)
    return;
  int64_t limit = Environment::get().cacheBytes;
  bytesUntilPruning = limit / 16;
  prune(folder, limit - bytesUntilPruning);
}

void Store::write(const std::string &name, const std::string &bytes) {
  if (folder.empty())
    return keepInMemory(name, bytes);
  try {
    fs::create_directories(folder);
    replaceFile(folder / name, bytes);
  } catch (const std::runtime_error &error) {
    if (static std::atomic_flag hasWarned; !hasWarned.test_and_set())
      logAt(LogLevel::Warning, "the cache is kept in memory: ", error.what());
    return keepInMemory(name, bytes);
  }
  noteGrowth(std::ssize(bytes));
  std::scoped_lock lock(guard);
  memory.erase(name);
}

} // namespace conv
