// The words of an MIOpenDriver command line, before they are given a meaning.
#pragma once

#include "conv/Problem/Tensor.h"

#include <map>
#include <span>

namespace conv {

/// A flag and its one value.
struct DriverFlag {
  std::string_view name;
  /// Zero if the flag has only its long form.
  char letter;
  /// The value of a flag that is not given.
  std::string_view fallback;
  std::string_view help;
};

std::span<const DriverFlag> driverFlags();
/// The flag spelled `word`, as "-n" or "--batchsize", or null.
const DriverFlag *findDriverFlag(std::string_view word);
/// The operand type of an op such as "convfp16".
std::optional<ElementType> typeOfDriverOp(std::string_view word);

class DriverFlags {
public:
  /// Reads an optional op and then pairs of flag and value.
  static DriverFlags fromWords(std::span<const std::string> words);
  /// Reads a line as `findCommands` does. Gives nothing if it holds no command.
  static std::optional<DriverFlags> fromLine(std::string_view line);

  void set(std::string_view name, std::string value);
  void overrideWith(const DriverFlags &other);

  bool has(std::string_view name) const { return values.contains(name); }
  std::string_view text(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  /// A list with commas.
  Extents integers(std::string_view name) const;
  double real(std::string_view name) const;
  /// The place of the flag's value among `choices`.
  size_t choice(std::string_view name, std::initializer_list<std::string_view> choices) const;

  std::optional<ElementType> type;

private:
  std::map<std::string_view, std::string> values;
};

} // namespace conv
