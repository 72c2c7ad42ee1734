#include "conv/Database/Store.h"

#include "conv/Problem/Checksum.h"
#include "conv/Problem/HostLimits.h"
#include "conv/Problem/Log.h"

#include <atomic>
#include <cstring>
#include <fcntl.h>
#include <fstream>
#include <iomanip>
#include <random>
#include <unistd.h>

namespace conv {

namespace fs = std::filesystem;

constexpr std::string_view kDraftSuffix = ".part";

std::string fileNameOf(std::string_view key, std::string_view suffix) {
  return concat(std::hex, std::setfill('0'), std::setw(16), checksumOf(key), suffix);
}

static bool tryToWrite(const fs::path &path, std::string_view bytes) {
  WritesMayFail quietly;
  std::ofstream file(path, std::ios::binary);
  file << bytes;
  file.close();
  return file.good();
}

void writeInPlace(const fs::path &path, std::string_view bytes) {
  if (!tryToWrite(path, bytes))
    refuse("cannot write '", path.string(), "': ", std::strerror(errno));
}

void replaceFile(const fs::path &path, std::string_view bytes) {
  std::error_code ignored;
  std::random_device source;
  // Process ids repeat between the hosts of a shared folder.
  fs::path draft = concat(path.string(), '.', std::hex, source(), source(), kDraftSuffix);
  if (tryToWrite(draft, bytes)) {
    if (fs::file_status old = fs::symlink_status(path, ignored); fs::is_regular_file(old))
      fs::permissions(draft, old.permissions(), ignored);
    if (std::rename(draft.c_str(), path.c_str()) == 0)
      return;
  }
  std::string cause = std::strerror(errno);
  fs::remove(draft, ignored);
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

/// Whether a store wrote this file, as an entry or as the draft of one.
static bool isOurs(const fs::directory_entry &file) {
  constexpr std::string_view kMark = "conv-opt ";
  constexpr size_t kDigitsOfName = 16;
  std::error_code ignored;
  std::string name = file.path().filename(), start(kMark.size(), ' ');
  if (name.find_first_not_of("0123456789abcdef") != kDigitsOfName || file.is_symlink(ignored) ||
      !file.is_regular_file(ignored))
    return false;
  std::string_view suffix = std::string_view(name).substr(kDigitsOfName);
  bool isDraft = suffix.ends_with(kDraftSuffix);
  for (std::string_view known : {".bin", ".v1.txt"})
    if (isDraft ? suffix.starts_with(known) : suffix == known) {
      std::ifstream(file.path(), std::ios::binary).read(start.data(), std::ssize(start));
      return start == kMark || (isDraft && file.file_size(ignored) == 0);
    }
  return false;
}

/// Removes the drafts of writers that died, and the files longest unused. Others may do so at once.
static void prune(const fs::path &folder, int64_t room) {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> newestFirst;
  std::error_code failure, ignored;
  for (fs::directory_iterator it(folder, failure), end; !failure && it != end;
       it.increment(failure))
    if (isOurs(*it))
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

/// Lengthens the file by `marks` bytes, and returns its length. Appending needs no lock.
static int64_t addToTally(const fs::path &tally, int64_t marks) {
  WritesMayFail quietly;
  int file = open(tally.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666);
  if (file < 0)
    return 0;
  bool isAdded = ::write(file, std::string(marks, '.').data(), marks) == marks;
  int64_t length = isAdded ? lseek(file, 0, SEEK_CUR) : 0;
  close(file);
  return length;
}

// Reading a large folder takes long, so it is pruned only when it has grown by a sixteenth of its
// limit. All processes tally that growth in a file beside it.
void Store::noteGrowth(int64_t bytes) {
  constexpr int64_t kMarksBetweenPrunings = 1 << 16;
  int64_t limit = Environment::get().cacheBytes, slack = std::max<int64_t>(limit / 16, 1);
  int64_t marks = std::min(ceilDiv(bytes * kMarksBetweenPrunings, slack), kMarksBetweenPrunings);
  fs::path tally = folder.parent_path() / concat(".conv-opt-growth-", folder.filename().string());
  std::scoped_lock lock(guard);
  ownMarks += marks;
  if (std::max(ownMarks, addToTally(tally, marks)) < kMarksBetweenPrunings)
    return;
  ownMarks = 0;
  unlink(tally.c_str());
  prune(folder, limit - slack);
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
