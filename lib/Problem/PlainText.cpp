#include "conv/Problem/PlainText.h"

#include <algorithm>
#include <array>

namespace conv {

/// The length of the escape sequence that `text` starts with: a colour, a movement of the cursor or
/// a choice of font.
static size_t lengthOfEscape(std::string_view text) {
  size_t end = text.starts_with("\x1b[") ? 2 : 1;
  char lastParameter = end == 2 ? '?' : '/';
  while (end < text.size() && text[end] > ' ' && text[end] <= lastParameter)
    ++end;
  return end < text.size() && text[end] > ' ' ? end + 1 : end;
}

std::string plainText(std::string_view text) {
  using Spelling = std::pair<std::string_view, std::string_view>;
  static constexpr auto kSpellings = std::to_array<Spelling>({
      {"\r\r\n", "\n"}, {"\r\n", "\n"},  {"\r", "\n"},    {"\u2028", "\n"}, {"&nbsp;", " "},
      {"\u00a0", " "},  {"\u2002", " "}, {"\u2003", " "}, {"\u2007", " "},  {"\u2009", " "},
      {"\u202f", " "},  {"\u3000", " "}, {"\u00ad", ""},  {"\u200b", ""},   {"\u2060", ""},
      {"\ufeff", ""},   {"\u2010", "-"}, {"\u2011", "-"}, {"\u2013", "-"},  {"\u2212", "-"},
      {"\u2014", "--"}, {"\u2018", "'"}, {"\u2019", "'"}, {"\u201c", "\""}, {"\u201d", "\""},
  });
  std::string plain;
  plain.reserve(text.size());
  while (!text.empty()) {
    bool isUsual = text.front() >= ' ' && text.front() != '&';
    const auto *found =
        isUsual ? kSpellings.end() : std::ranges::find_if(kSpellings, [&](const Spelling &it) {
          return text.starts_with(it.first);
        });
    if (text.front() == '\x1b') {
      text.remove_prefix(lengthOfEscape(text));
    } else if (found != kSpellings.end()) {
      plain += found->second;
      text.remove_prefix(found->first.size());
    } else {
      plain += text.front();
      text.remove_prefix(1);
    }
  }
  return plain;
}

std::vector<std::string_view> splitAt(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(text.substr(0, end));
  }
  return parts;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\n\v\f\r";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string lowerCase(std::string_view text) {
  std::string lower(text);
  for (char &letter : lower)
    if (letter >= 'A' && letter <= 'Z')
      letter = static_cast<char>(letter - 'A' + 'a');
  return lower;
}

} // namespace conv
