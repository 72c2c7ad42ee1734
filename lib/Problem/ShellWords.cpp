#include "ShellWords.h"

#include "conv/Problem/DriverFlags.h"
#include "conv/Problem/PlainText.h"

namespace conv {

constexpr std::string_view kShellOperators = ";|&()[]<>", kQuotes = "\"'`", kSpaces = " \t\v\f";

static bool isAmong(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

static bool partsWords(std::string_view line, size_t at) {
  auto isDigitAt = [&](size_t place) {
    return place < line.size() && isAmong(line[place], "0123456789");
  };
  if (line[at] != ',')
    return isAmong(line[at], kSpaces) || isAmong(line[at], kQuotes);
  // The commas of "99,-33,1" belong to a value.
  bool precedesNumber = isDigitAt(line.substr(at).starts_with(",-") ? at + 2 : at + 1);
  return !(at > 0 && isDigitAt(at - 1) && precedesNumber);
}

static size_t endOfWord(std::string_view line, size_t start) {
  for (std::string_view flag : {"-&", "-\\&"})
    if (line.substr(start).starts_with(flag))
      return start + flag.size();
  size_t end = start + 1;
  while (!isAmong(line[start], kShellOperators) && end < line.size() && !partsWords(line, end) &&
         !isAmong(line[end], kShellOperators))
    ++end;
  return end;
}

static bool takesPath(std::string_view word) {
  const DriverFlag *flag = findDriverFlag(word);
  return flag && isAmong(flag->letter, "deaDC");
}

Words wordsOf(std::string_view line) {
  Words words;
  for (size_t at = 0; at < line.size();) {
    if (partsWords(line, at)) {
      ++at;
      continue;
    }
    // A path holds anything but the blank or the quote that ends it.
    bool isPath = !words.empty() && takesPath(words.back());
    size_t end = !isPath                          ? endOfWord(line, at)
                 : isAmong(line[at - 1], kQuotes) ? line.find(line[at - 1], at)
                                                  : line.find_first_of(kSpaces, at);
    std::string &word = words.emplace_back(line.substr(at, end - at));
    if (word.size() == 3 && word.starts_with("-\\"))
      word.erase(1, 1);
    at = end;
  }
  return words;
}

bool isShellOperator(std::string_view word) {
  return word.size() == 1 && isAmong(word.front(), kShellOperators);
}

size_t lengthOfRedirection(std::span<const std::string> words) {
  auto isAt = [&](size_t place, std::string_view letters) {
    return place < words.size() && words[place].size() == 1 && isAmong(words[place][0], letters);
  };
  size_t length = isAt(0, "12&*") ? 1 : 0;
  if (!isAt(length, "<>"))
    return 0;
  while (isAt(length, "<>&"))
    ++length;
  return std::min(length + 1, words.size());
}

bool isDriverProgram(std::string_view word) {
  if (word.ends_with(".exe"))
    word.remove_suffix(4);
  return word.ends_with("MIOpenDriver") || word.ends_with("conv-driver");
}

/// By the mark of sh, PowerShell or cmd. A comment is not continued.
static bool isContinued(std::string_view line) {
  return (line.ends_with('\\') || line.ends_with(" `") || line.ends_with(" ^")) &&
         !line.starts_with('#') && line.find(" # ") == std::string_view::npos;
}

static bool isWrapped(std::string_view line, std::string_view next) {
  constexpr size_t kLongestWrapped = 2048;
  if (line.size() > kLongestWrapped || line.starts_with('#') ||
      line.find("MIOpenDriver") == std::string_view::npos ||
      next.find("MIOpen") != std::string_view::npos)
    return false;
  Words before = wordsOf(line), after = wordsOf(next);
  if (after.empty() || std::ranges::none_of(before, isDriverProgram))
    return false;
  if (isDriverProgram(before.back()))
    return after.front().starts_with("conv");
  return findDriverFlag(after.front()) ? std::ranges::count(before, after.front()) == 0
                                       : findDriverFlag(before.back()) != nullptr;
}

std::string takeWholeLine(std::span<const std::string_view> &lines) {
  std::string whole;
  for (bool more = true; more;) {
    std::string_view line = trimmed(lines.front());
    lines = lines.subspan(1);
    whole += line;
    more = isContinued(line);
    if (more)
      whole.pop_back();
    more = !lines.empty() && (more || isWrapped(whole, lines.front()));
    if (more && !whole.ends_with(' '))
      whole += ' ';
  }
  return whole;
}

} // namespace conv
