#include "conv/Runtime/BoundCalls.h"

#include "conv/Problem/Error.h"

namespace conv {

const LoadedExecutable &BoundCode::find(const Extents &key,
                                        const std::function<Executable()> &make) {
  if (std::scoped_lock lock(guard); loaded.contains(key))
    return *loaded.at(key);
  std::unique_ptr<LoadedExecutable> made = device->load(make());
  std::scoped_lock lock(guard);
  return *loaded.try_emplace(key, std::move(made)).first->second;
}

std::shared_ptr<BoundCode> Binding::lock() const {
  std::shared_ptr<BoundCode> held = code.lock();
  if (!held)
    refuse("the device that this thread's calls are bound to has been closed");
  return held;
}

void Binding::run(const LoadedExecutable &loaded, std::span<void *const> buffers) const {
  if (int64_t needed = loaded.executable.workspaceBytes; workspaceBytes < needed)
    refuse("the bound workspace has ", workspaceBytes, " bytes, but a convolution needs ", needed,
           "; bind more, or compile with a workspace-limit");
  loaded.run(buffers, workspace, stream);
}

std::optional<Binding> &currentBinding() {
  thread_local std::optional<Binding> binding;
  return binding;
}

} // namespace conv
