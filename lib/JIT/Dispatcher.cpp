#include "conv/JIT/Dispatcher.h"

#include <mutex>

namespace conv {

void Pick::narrow(Preferences &preferences) const {
  if (solver)
    preferences.solver = solver->name;
  if (algorithm)
    preferences.algorithm = nameOf(*algorithm);
}

static size_t hashOf(const Problem &problem) {
  auto hash = static_cast<size_t>(problem.direction);
  for (const Tensor *tensor : {&problem.x, &problem.w, &problem.y})
    for (int64_t extent : tensor->extents)
      hash = hash * 1000003 + extent;
  return hash;
}

const LoadedExecutable *Dispatcher::lookUp(const Call &call, const Settings &settings,
                                           const Pick &pick) const {
  for (auto [it, end] = entries.equal_range(hashOf(call.problem)); it != end; ++it)
    if (const Entry &entry = it->second;
        entry.pick == pick && entry.call == call && entry.settings == settings)
      return entry.code;
  return nullptr;
}

const LoadedExecutable &Dispatcher::codeFor(const Call &call, const Settings &settings,
                                            const Pick &pick) {
  if (std::shared_lock lock(guard); const LoadedExecutable *code = lookUp(call, settings, pick))
    return *code;

  CompileOptions options = CompileOptions::of(settings, device.target());
  pick.narrow(options.preferences);
  Executable executable = build(call, solutionsOf(call, options).front(), options, device);
  if (pick.solver)
    executable.command += concat(" -S ", idOf(*pick.solver));

  std::scoped_lock lock(guard);
  if (const LoadedExecutable *code = lookUp(call, settings, pick))
    return *code;
  std::unique_ptr<LoadedExecutable> &code = loaded[executable.serialize()];
  if (!code)
    code = device.load(std::move(executable));
  entries.emplace(hashOf(call.problem), Entry{call, settings, pick, code.get()});
  return *code;
}

void Dispatcher::forget(const Call &call) {
  std::scoped_lock lock(guard);
  entries.erase(hashOf(call.problem));
}

} // namespace conv
