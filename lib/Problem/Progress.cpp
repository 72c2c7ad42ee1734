#include "conv/Problem/Progress.h"

#include "conv/Problem/Log.h"

#include <unistd.h>
#include <utility>

namespace conv {

static thread_local Progress *innermostProgress = nullptr;
static thread_local bool isProgressOnScreen = false;

Progress::Progress(size_t total, std::string_view what)
    : total(total), what(what), outer(std::exchange(innermostProgress, this)) {}

Progress::~Progress() { draw(innermostProgress = outer); }

void Progress::show(size_t done) {
  if (total < 2 || isatty(STDERR_FILENO) == 0 || Environment::get().logLevel < LogLevel::Warning)
    return;
  bool isNested = outer && !outer->shown.empty();
  shown = concat(isNested ? outer->shown : kLogPrefix, isNested ? ", " : "", done, " of ", total,
                 " ", what);
  draw(this);
}

void Progress::draw(const Progress *progress) {
  std::string_view text = progress ? progress->shown : std::string_view();
  if (std::exchange(isProgressOnScreen, !text.empty()) || !text.empty())
    std::fputs(concat("\r\033[K", text).c_str(), stderr);
}

Progress::Aside::Aside() { draw(nullptr); }
Progress::Aside::~Aside() { draw(innermostProgress); }

} // namespace conv
