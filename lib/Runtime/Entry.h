#pragma once

namespace conv {

/// An entry point of a GPU's library, which throws if it fails.
template <class Library, class... Arguments> struct Entry {
  const char *symbol;
  int (*unchecked)(Arguments...) = reinterpret_cast<int (*)(Arguments...)>(Library::find(symbol));

  void operator()(Arguments... arguments) const { Library::check(unchecked(arguments...), symbol); }
};

} // namespace conv
