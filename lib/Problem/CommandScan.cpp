#include "CommandScan.h"

#include "ShellWords.h"
#include "conv/Problem/Log.h"
#include "conv/Problem/PlainText.h"

namespace conv {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kLettersAndDigits = "abcdefghijklmnopqrstuvwxyz_0123456789";

static bool isMadeOf(std::string_view word, std::string_view letters) {
  return !word.empty() && word.find_first_not_of(letters) == std::string_view::npos;
}

/// A flag of ours or not, but no number and no rule of dashes.
static bool looksLikeFlag(std::string_view word) {
  return word.starts_with('-') && !isMadeOf(word, "-.,0123456789");
}

/// "#2" numbers a step.
static bool startsComment(std::string_view word) {
  return word.starts_with('#') && !isMadeOf(word.substr(1), "0123456789:");
}

static bool isOpOfAnotherLayer(std::string_view word) {
  constexpr std::array kStems{"norm", "pool", "activ",   "softmax", "lrn",     "gemm",
                              "rnn",  "ctc",  "dropout", "reduce",  "tensorop"};
  return std::ranges::any_of(kStems, [&](auto *it) { return word.find(it) != std::string::npos; });
}

namespace {

/// What one writer has put on a line. Processes that share a stream may run their lines together.
struct Utterance {
  std::string_view text;
  /// `List` unless it starts with the prefix of a log.
  Origin origin = Origin::List;
};

std::vector<Utterance> utterancesOf(std::string_view line) {
  constexpr auto kPrefixes = std::to_array<Utterance>({{"MIOpen(", Origin::MiopenLog},
                                                       {"MIOpen:", Origin::MiopenLog},
                                                       {"[LogCmd", Origin::MiopenLog},
                                                       {kLogPrefix, Origin::OwnLog}});
  std::vector<Utterance> utterances{{line}};
  for (size_t at = 0; at < line.size(); ++at)
    for (const Utterance &prefix : kPrefixes)
      if (line[at] == prefix.text.front() && line.substr(at).starts_with(prefix.text)) {
        utterances.back().text.remove_suffix(line.size() - at);
        utterances.push_back({line.substr(at), prefix.origin});
      }
  return utterances;
}

class Scan {
public:
  Scan(Utterance utterance, bool isInList)
      : words(wordsOf(utterance.text)), origin(utterance.origin), isInList(isInList) {}

  void appendTo(std::vector<Command> &commands) {
    size_t before = commands.size();
    while (at < words.size() && (isLogged() || !startsComment(words[at])))
      if (startsCommand(at))
        commands.push_back(takeCommand());
      else
        ++at;
    if (commands.size() > before)
      return;
    words.resize(at);
    if (wordAt(1).starts_with("LogCmd") && wordAt(1).ends_with("Convolution"))
      commands.push_back({.origin = origin});
    else if (isInList && !words.empty())
      commands.push_back(strayLine());
  }

private:
  bool isLogged() const { return origin != Origin::List; }
  std::string_view wordAt(size_t place) const {
    return place < words.size() ? std::string_view(words[place]) : "";
  }
  bool followsProgram(size_t place) const { return place > 0 && isDriverProgram(words[place - 1]); }

  /// No other layer's command has both of these.
  bool givesBothChannels(size_t place) const {
    constexpr size_t kLongestCommand = 200;
    auto flags = std::span(words).subspan(place, std::min(words.size() - place, kLongestCommand));
    auto gives = [&](std::string_view name) {
      return std::ranges::any_of(flags, [&](const std::string &word) {
        const DriverFlag *flag = findDriverFlag(word);
        return flag && flag->name == name;
      });
    };
    return gives("in_channels") && gives("out_channels");
  }

  /// Whatever is meant as a convolution starts one, so that a mistake in it is reported.
  bool startsCommand(size_t place) const {
    std::string_view word = words[place], next = wordAt(place + 1);
    std::string lower = lowerCase(word);
    if (followsProgram(place))
      return lower.starts_with("conv") || findDriverFlag(word) ||
             (findDriverFlag(next) && (word.starts_with('$') || givesBothChannels(place)));
    if (isLogged() || wordAt(place - 1) == "-m" || wordAt(place - 1) == "--mode")
      return false;
    bool isName = isMadeOf(lower, kLettersAndDigits), isOp = typeOfDriverOp(lower).has_value();
    if (isOp && (looksLikeFlag(next) || next.starts_with('$')))
      return true;
    if (isName && lower.starts_with("conv") && lower.find_first_of(kDigits) != std::string::npos &&
        findDriverFlag(next))
      return true;
    if (place > 0)
      return false;
    if (isInList && (isOp || looksLikeFlag(word)))
      return true;
    return (isOp || findDriverFlag(word) || (isName && findDriverFlag(next))) &&
           givesBothChannels(place);
  }

  /// Whether the command so far ends where its next flag would be.
  bool ends(const Words &taken) const {
    std::string_view word = words[at];
    if (word.starts_with('#') || word == "//" || isDriverProgram(word) ||
        (typeOfDriverOp(word) && startsCommand(at)))
      return true;
    if (isShellOperator(word))
      return !findDriverFlag(wordAt(at + 1));
    // A logger gives each flag once, and "-t" near the end. What follows is another's output.
    return isLogged() && (looksLikeFlag(word) ? std::ranges::count(taken, word) > 0
                                              : std::ranges::count(taken, "-t") > 0);
  }

  Command takeCommand() {
    Command command{.origin = !isLogged() && followsProgram(at) ? Origin::Script : origin};
    Words &taken = command.words;
    if (!looksLikeFlag(words[at]))
      taken.push_back(words[at++]);
    size_t start = at;
    while (at < words.size()) {
      if (size_t length = lengthOfRedirection(std::span(words).subspan(at))) {
        at += length;
        continue;
      }
      if ((at > start || !taken.empty()) && ends(taken))
        break;
      bool isKnown = findDriverFlag(words[at]) != nullptr;
      taken.push_back(words[at++]);
      if (at < words.size() && !words[at].starts_with('#'))
        taken.push_back(words[at++]);
      // The command is refused for that flag, and the rest of it is no command.
      if (!isKnown)
        while (at < words.size() && !isShellOperator(words[at]) && !isDriverProgram(words[at]))
          ++at;
    }
    if (origin == Origin::MiopenLog && std::ranges::count(taken, "-t") > 0)
      dropTextAfterNumber(taken.back());
    if (taken.front().starts_with("CBAInfer"))
      command.whySkipped = concat("the fused convolution ", taken.front(), " is not run");
    return command;
  }

  static void dropTextAfterNumber(std::string &word) {
    if (size_t end = word.find_first_not_of("-0123456789"); end > 0 && !looksLikeFlag(word))
      word.resize(std::min(end, word.size()));
  }

  Command strayLine() const {
    bool hasFlag = std::ranges::any_of(words, findDriverFlag);
    return {.words = words,
            .whySkipped =
                hasFlag && !isOpOfAnotherLayer(words.front()) ? "" : "this is not a convolution"};
  }

  Words words;
  Origin origin;
  bool isInList;
  size_t at = 0;
};

} // namespace

bool isOfScriptOrLog(std::string_view line) {
  line = trimmed(line);
  std::string_view uncommented = line.substr(0, line.find("# "));
  return line.starts_with("#!") || uncommented.find("MIOpenDriver") != std::string_view::npos ||
         uncommented.find("conv-driver") != std::string_view::npos || utterancesOf(line).size() > 1;
}

std::vector<Command> commandsIn(std::string_view line, bool isInList) {
  std::vector<Utterance> utterances = utterancesOf(line);
  std::vector<Command> commands;
  // A program may print a '#' before a log's prefix. Only one that stands alone there is a comment.
  if (trimmed(utterances.front().text) == "#")
    return commands;
  for (const Utterance &utterance : utterances) {
    size_t before = commands.size();
    Scan(utterance, isInList).appendTo(commands);
    for (Command &command : std::span(commands).subspan(before))
      command.count = utterance.text.starts_with("[LogCmdFind") ? 0 : 1;
  }
  for (Command &command : commands)
    command.text = commands.size() == 1 ? std::string(line) : join(command.words, " ");
  return commands;
}

} // namespace conv
