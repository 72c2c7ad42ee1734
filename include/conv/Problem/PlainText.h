// Text as it comes from terminals, web pages and editors.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace conv {

/// Without a terminal's escape sequences, with lines that end in '\n', and with ASCII's spaces,
/// hyphens and quotes for those of typography.
std::string plainText(std::string_view text);

/// Empty parts are kept.
std::vector<std::string_view> splitAt(std::string_view text, char separator);
std::string_view trimmed(std::string_view text);
/// Of ASCII's letters, whatever the locale is.
std::string lowerCase(std::string_view text);

} // namespace conv
