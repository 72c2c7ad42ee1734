#include "conv/JIT/Dispatcher.h"

#include "conv/JIT/AnySizes.h"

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

std::shared_ptr<KeptCode> Dispatcher::lookUp(const Call &call, const Settings &settings,
                                             const Pick &pick) const {
  for (auto [it, end] = entries.equal_range(hashOf(call.problem)); it != end; ++it)
    if (const Entry &entry = it->second;
        entry.pick == pick && entry.call == call && entry.settings == settings)
      return entry.code.lock();
  return nullptr;
}

std::shared_ptr<KeptCode> Dispatcher::codeFor(const Call &call, const Settings &settings,
                                              const Pick &pick) {
  if (std::shared_lock lock(guard); auto code = lookUp(call, settings, pick))
    return code;

  CompileOptions options = CompileOptions::of(settings, device.target());
  pick.narrow(options.preferences);
  Executable executable = build(call, solutionsOf(call, options).front(), options, device);
  if (pick.solver)
    executable.command += concat(" -S ", idOf(*pick.solver));

  std::scoped_lock lock(guard);
  if (auto code = lookUp(call, settings, pick))
    return code;
  std::string bytes = executable.serialize();
  if (!loaded.contains(bytes))
    loaded.emplace(bytes, std::make_shared<KeptCode>(device.load(std::move(executable))));
  // Settings that differ from call to call may all lead to the same code.
  if (constexpr size_t kEntriesPerCode = 64; entries.size() > kEntriesPerCode * loaded.size())
    entries.clear();
  entries.emplace(hashOf(call.problem), Entry{call, settings, pick, loaded.at(bytes)});
  isOverLimit = loaded.size() > Environment::get().loadedLimit;
  return loaded.at(bytes);
}

const Variants *Dispatcher::variantsFor(const Call &call, const Settings &settings) {
  call.check();
  std::optional<Call> layer = withoutUnitSizes(call);
  if (!layer)
    return nullptr;
  layer->alpha = factorsOf(call).empty() ? 1 : 2;
  layer->beta = call.beta == 0 ? 0 : 2;
  auto find = [&]() -> const Layer * {
    for (auto [it, end] = layers.equal_range(hashOf(layer->problem)); it != end; ++it)
      if (it->second.call == *layer && it->second.settings == settings)
        return &it->second;
    return nullptr;
  };
  if (std::shared_lock lock(guard); const Layer *known = find())
    return known->variants.get();

  auto source = GeneralSource::of(*layer, CompileOptions::of(settings, device.target()));
  Layer made{*layer, settings, source ? compileOnDemand(std::move(*source), device) : nullptr};
  std::scoped_lock lock(guard);
  const Layer *known = find();
  return (known ? *known : layers.emplace(hashOf(layer->problem), std::move(made))->second)
      .variants.get();
}

void Dispatcher::noteRun(KeptCode &code, void *stream) {
  code.noteUse();
  if (device.isCapturing(stream)) {
    code.isInGraph = true;
  } else if (isOverLimit && isOverLimit.exchange(false)) {
    std::scoped_lock lock(guard);
    dropSurplusCode(loaded);
    std::erase_if(entries, [](const auto &it) { return it.second.code.expired(); });
  }
}

void Dispatcher::forget(const Call &call) {
  std::scoped_lock lock(guard);
  entries.erase(hashOf(call.problem));
}

} // namespace conv
