#include "conv/Problem/Environment.h"

#include "conv/Problem/Log.h"
#include "conv/Problem/PlainText.h"
#include "conv/Problem/Switches.h"

#include <cstdlib>

namespace conv {

static std::string textOf(const char *variable) {
  const char *value = std::getenv(variable);
  return value ? value : "";
}

static uint64_t numberOf(const char *variable) {
  return std::strtoul(textOf(variable).c_str(), nullptr, 0);
}

static LogLevel readLogLevel() {
  auto level = static_cast<LogLevel>(
      std::min(numberOf("MIOPEN_LOG_LEVEL"), static_cast<uint64_t>(LogLevel::Trace)));
  return level < LogLevel::Quiet ? LogLevel::Warning : level;
}

/// Not through `logAt`, which needs the environment that is being read.
static void warnOfIgnored(const char *variable, std::string_view choices) {
  if (!textOf(variable).empty() && readLogLevel() >= LogLevel::Warning)
    writeLog("warning", variable, " is ignored: '", textOf(variable), "' is not ", choices);
}

std::optional<bool> truthOfVariable(const char *variable) {
  std::optional<bool> truth = parseTruth(textOf(variable));
  if (!truth)
    warnOfIgnored(variable, "a word for on or off");
  return truth;
}

/// The place among `names`, from 1, that the variable gives by name or by number.
static size_t choiceOf(const char *variable, std::initializer_list<const char *> names,
                       size_t usual = 1) {
  size_t place = 0;
  for (const char *name : names)
    if (++place == numberOf(variable) || lowerCase(name) == lowerCase(textOf(variable)))
      return place;
  warnOfIgnored(variable, "one of " + join(names, ", "));
  return usual;
}

/// The later modes differ in which kernels and which of its databases MIOpen trusts.
static FindMode readFindMode() {
  size_t mode = choiceOf("MIOPEN_FIND_MODE",
                         {"NORMAL", "FAST", "HYBRID", "FAST_HYBRID", "DYNAMIC_HYBRID",
                          "TRUST_VERIFY", "TRUST_VERIFY_FULL"},
                         3);
  return mode == 1 ? FindMode::Normal : mode == 2 ? FindMode::Fast : FindMode::Hybrid;
}

static std::string findCacheDirectory() {
  if (const char *given = std::getenv("CONV_CACHE_DIR"))
    return given;
  if (std::string caches = textOf("XDG_CACHE_HOME"); caches.starts_with('/'))
    return caches + "/conv-opt";
  std::string home = textOf("HOME");
  return home.empty() ? "" : home + "/.cache/conv-opt";
}

static std::array<Enforce, 4> readEnforce() {
  auto action =
      static_cast<Enforce>(choiceOf("MIOPEN_FIND_ENFORCE", {"NONE", "DB_UPDATE", "SEARCH",
                                                            "SEARCH_DB_UPDATE", "DB_CLEAN"}) -
                           1);
  size_t scope = choiceOf("MIOPEN_FIND_ENFORCE_SCOPE", {"ALL", "CONV_FWD", "CONV_BWD", "CONV_WRW"});
  std::array<Enforce, 4> actions{};
  for (size_t direction = 0; direction < actions.size(); ++direction)
    actions.at(direction) = scope == 1 || scope == direction + 2 ? action : Enforce::None;
  return actions;
}

static Environment readEnvironment() {
  constexpr int64_t kUsualCacheBytes = int64_t{1} << 30;
  constexpr size_t kUsualLoadedLimit = 1024;
  auto truth = [](const char *variable, bool usual) {
    return truthOfVariable(variable).value_or(usual);
  };
  auto bytes = static_cast<int64_t>(std::min<uint64_t>(numberOf("CONV_CACHE_BYTES"), kSaturated));
  uint64_t loaded = numberOf("CONV_LOADED_LIMIT");
  return {.cacheDirectory = findCacheDirectory(),
          .cacheBytes = bytes > 0 ? bytes : kUsualCacheBytes,
          .loadedLimit = loaded > 0 ? loaded : kUsualLoadedLimit,
          .usesFindDb = !truth("MIOPEN_DEBUG_DISABLE_FIND_DB", false),
          .findMode = readFindMode(),
          .enforce = readEnforce(),
          .warmsUpGemm = truth("MIOPEN_CONV_PRECISE_ROCBLAS_TIMING", true),
          .numericsMask = numberOf("MIOPEN_CHECK_NUMERICS"),
          .logsCommands = truth("MIOPEN_ENABLE_LOGGING_CMD", false),
          .logsCalls = truth("MIOPEN_ENABLE_LOGGING", false),
          .logLevel = readLogLevel()};
}

const Environment &Environment::get() {
  static const Environment environment = readEnvironment();
  return environment;
}

} // namespace conv
