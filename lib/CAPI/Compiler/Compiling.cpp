// Explaining a problem, and compiling executables that the caller keeps.
#include "Handles.h"
#include "conv/JIT/AnySizes.h"
#include "conv/Runtime/HostCall.h"

#include <numeric>

using namespace conv;

ConvStatus convExplain(const ConvDevice *device, const ConvProblem *problem,
                       const ConvOptions *options, ConvWriter write, void *user) {
  return guarded([&] {
    CompileOptions with = optionsFor(device, options);
    for (const Verdict &verdict : verdictsOn(problemOf(callOf(problem)), with)) {
      std::string line = verdict.describe() + "\n";
      nonNull(write, "write")(line.data(), line.size(), user);
    }
  });
}

ConvStatus convGetWorkspaceBound(const ConvDevice *device, const ConvProblem *problem,
                                 const ConvOptions *options, int64_t *bytes) {
  return guarded([&] {
    CompileOptions with = optionsFor(device, options);
    std::vector<Verdict> verdicts = verdictsOn(problemOf(callOf(problem)), with);
    int64_t most = combinedWorkspace(verdicts);
    for (const Choice &choice : contenders(verdicts, with.preferences, SIZE_MAX))
      most = std::max(most, choice.candidate.workspaceBytes);
    *nonNull(bytes, "bytes") = most;
  });
}

static void compileLater(const ConvDevice *device, GeneralSource source,
                         ConvExecutable **executable) {
  nonNull(executable, "executable");
  Extents sample = source.sample;
  *executable = new ConvExecutable{device->device, nullptr,
                                   compileOnDemand(std::move(source), *device->device), sample};
}

ConvStatus convCompile(const ConvDevice *device, const ConvProblem *problem,
                       const ConvOptions *options, ConvExecutable **executable) {
  return guarded([&] {
    CompileOptions with = optionsFor(device, options);
    const Call &call = callOf(problem);
    if (auto general = with.shapes == Shapes::Any ? GeneralSource::of(call, with) : std::nullopt)
      return compileLater(device, std::move(*general), executable);
    load(device, build(call, solutionsOf(call, with).front(), with, *device->device), executable);
  });
}

ConvStatus convCompileModule(const ConvDevice *device, const char *text, size_t count,
                             const char *entry, const ConvOptions *options,
                             ConvExecutable **executable) {
  return guarded([&] {
    CompileOptions with = optionsFor(device, options);
    Source source{std::string(nonNull(text, "text"), count), "module"};
    std::string_view name = entry ? entry : "";
    if (auto general = GeneralSource::of(source, name, with))
      return compileLater(device, std::move(*general), executable);
    load(device, build(source, name, with, *device->device), executable);
  });
}

ConvStatus convCallSource(const char *text, size_t size, uint64_t checksum, void *const *buffers,
                          size_t count, const int64_t *shapes, size_t shapeCount) {
  return logged(guarded([&] {
    std::span addresses(nonNull(buffers, "buffers"), count);
    std::span words(nonNull(shapes, "shapes"), shapeCount);
    Extents key{static_cast<int64_t>(checksum)};
    key.insert(key.end(), words.begin(), words.end());
    for (void *address : addresses)
      key.push_back(std::gcd(reinterpret_cast<intptr_t>(address), kFullAlignment));
    auto specialize = [&] {
      return buildSpecialized({nonNull(text, "text"), size}, addresses, words);
    };
    callForHost(*sharedCode(key, specialize), addresses);
  }));
}
