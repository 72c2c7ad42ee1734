#include "DriverLayout.h"

#include "conv/Problem/Error.h"
#include "conv/Problem/PlainText.h"

namespace conv {

/// In the letters of `dimensionLetters`, and 'g'.
static std::string respelled(std::string_view layout, std::string_view letters, size_t grouped) {
  std::string plain = lowerCase(layout);
  for (char &letter : plain) {
    if (size_t axis = std::string_view("012").substr(0, letters.size() - 2).find(letter);
        axis != std::string_view::npos)
      letter = letters[2 + axis];
    else if (size_t tap = std::string_view("zyx").find(letter); tap != std::string_view::npos)
      letter = "dhw"[tap];
    else if (letter == 'k')
      letter = letters[grouped];
  }
  return plain;
}

Order readLayout(std::string_view flag, std::string_view layout, const Extents &extents,
                 size_t grouped, int64_t groups) {
  std::string letters = dimensionLetters(extents.size(), /*isFilter=*/false);
  std::string plain = layout.empty() ? letters : respelled(layout, letters, grouped);
  size_t groupsAt = plain.find('g');
  if (groupsAt != std::string::npos)
    plain.erase(groupsAt, 1);
  std::optional<Order> order = parseOrder(plain, letters);
  if (!order)
    refuse("--", flag, " is '", layout, "', but must be an order of the letters ", letters);
  if (groupsAt == std::string::npos || groups == 1)
    return *order;

  // The groups and their channels must lie in memory as one dimension.
  auto outer = order->begin() + groupsAt, inner = std::ranges::find(*order, grouped);
  bool isOneEach = extents[grouped] == groups;
  auto isUnit = [&](size_t dim) { return extents[dim] == 1; };
  if (!isOneEach && (inner < outer || !std::all_of(outer, inner, isUnit)))
    refuse("--", flag, " is '", layout, "', but with ", groups,
           " groups G must come just before the channels of a group");
  if (inner < outer)
    std::rotate(inner, inner + 1, outer);
  else
    std::rotate(outer, inner, inner + 1);
  return *order;
}

} // namespace conv
