#include "conv/Problem/Commands.h"

#include "CommandScan.h"
#include "ShellWords.h"
#include "conv/Problem/Error.h"
#include "conv/Problem/PlainText.h"

#include <unordered_map>

namespace conv {

DriverFlags Command::flags() const {
  DriverFlags flags = DriverFlags::fromWords(words);
  if (isLogged() && !flags.has("forw") && !flags.has("time"))
    refuse("the logged command is cut short: it has neither -F nor -t");
  // MIOpen's logger gives the output channels of one group, though its driver reads their total.
  if (origin == Origin::MiopenLog && flags.text("mode") == "trans")
    flags.set("out_channels",
              concat(saturatingMultiply(flags.integer("out_channels"),
                                        std::max<int64_t>(flags.integer("group_count"), 1))));
  return flags;
}

/// The same for two commands of one layer, however their flags are spelled.
static std::string identityOf(const Command &command) {
  std::string identity;
  try {
    DriverFlags flags = command.flags();
    identity = flags.type ? nameOf(*flags.type) : "";
    // A log has a layer's Find and its calls, of which only the calls name a solver.
    for (const DriverFlag &flag : driverFlags())
      if (flag.name != "time" && !(flag.name == "solution" && command.isLogged()) &&
          flags.text(flag.name) != flag.fallback)
        identity += concat(" ", flag.name, " ", flags.text(flag.name));
  } catch (const Error &) {
    identity = "unreadable " + join(command.words, " ");
  }
  return identity;
}

std::vector<Command> findCommands(std::string_view text) {
  std::string plain = plainText(text);
  std::vector<std::string_view> lines = splitAt(plain, '\n');
  bool isList = std::ranges::none_of(lines, isOfScriptOrLog);

  std::vector<Command> commands;
  // Most of a long log is repeats to the letter, which need not be parsed.
  std::unordered_map<std::string, size_t> placeOfWords, placeOfIdentity;
  auto placeOf = [&](const Command &command) {
    if (command.origin == Origin::List)
      return commands.size();
    auto [known, isNew] = placeOfWords.try_emplace(
        concat(static_cast<int>(command.origin), join(command.words, " ")));
    if (isNew)
      known->second =
          placeOfIdentity.try_emplace(identityOf(command), commands.size()).first->second;
    return known->second;
  };
  for (std::span<const std::string_view> rest = lines; !rest.empty();) {
    size_t number = lines.size() - rest.size() + 1;
    for (Command &command : commandsIn(takeWholeLine(rest), isList)) {
      command.line = number;
      if (size_t place = placeOf(command); place < commands.size())
        commands[place].count += command.count;
      else
        commands.push_back(std::move(command));
    }
  }
  // A Find is no call, but a layer that was only searched for still runs.
  for (Command &command : commands)
    command.count = std::max<int64_t>(command.count, 1);
  return commands;
}

std::optional<DriverFlags> DriverFlags::fromLine(std::string_view line) {
  // One command may be spread over several lines.
  std::string joined(line);
  std::ranges::replace(joined, '\n', ' ');
  std::vector<Command> commands = findCommands(joined);
  if (commands.size() > 1)
    refuse("the line holds ", commands.size(), " commands");
  return commands.empty() ? std::nullopt : std::optional(commands.front().flags());
}

} // namespace conv
