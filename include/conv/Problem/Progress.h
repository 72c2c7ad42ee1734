// A count of work done, on the last line of a terminal.
#pragma once

#include <string>

namespace conv {

/// Shows nothing unless standard error is a terminal. A count that is made while another lives is
/// shown beside it.
class Progress {
public:
  /// `what` follows the numbers: "3 of 8 configs timed".
  Progress(size_t total, std::string_view what);
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;
  ~Progress();

  void show(size_t done);

  /// Takes the count off the terminal while it lives, to make way for other output.
  struct Aside {
    Aside();
    ~Aside();
  };

private:
  static void draw(const Progress *progress);

  size_t total;
  std::string_view what;
  Progress *outer;
  std::string shown;
};

} // namespace conv
