// The lines and words of a script or a log. Nothing is expanded, and nothing is run.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace conv {

using Words = std::vector<std::string>;

/// Quotes and commas part words as blanks do, and each of a shell's operators is a word.
Words wordsOf(std::string_view line);

bool isShellOperator(std::string_view word);
/// The number of words in the redirection that `words` start with, as in "2>&1", or zero.
size_t lengthOfRedirection(std::span<const std::string> words);
/// MIOpenDriver or conv-driver, by any path.
bool isDriverProgram(std::string_view word);

/// Takes the first of `lines`, joined with those that a shell would join to it, and with the rest
/// of a command that a terminal has wrapped.
std::string takeWholeLine(std::span<const std::string_view> &lines);

} // namespace conv
