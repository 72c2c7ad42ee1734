#include "Timings.h"

#include "conv/CodeGen/Refusals.h"
#include "conv/Problem/DriverCalls.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/LineIterator.h"

#include <iomanip>

namespace conv::fit {

namespace json = llvm::json;

Call Case::call() const {
  std::optional<DriverFlags> flags = DriverFlags::fromLine(line);
  if (!flags)
    refuse("'", line, "' is no driver line");
  return callsOf(*flags).front();
}

static bool fromJSON(const json::Value &value, Timings &timings, json::Path path) {
  json::ObjectMapper object(value, path);
  std::string name;
  std::vector<std::string> features;
  int64_t units = 0, memory = 0;
  std::optional<double> gigabytesPerSecond;
  if (!object || !object.map("device", timings.device) || !object.map("target", name) ||
      !object.map("features", features) || !object.map("units", units) ||
      !object.map("memory", memory) || !object.map("gb_per_s", gigabytesPerSecond))
    return false;
  timings.target = Target::parse(name);
  if (!timings.target.isGpu())
    timings.target = Target::ofProcessor(name, features, units);
  timings.target.features = features;
  timings.target.describeDevice(units, memory);
  // For a card whose memory is not that of its chip's typical one.
  if (gigabytesPerSecond && *gigabytesPerSecond <= 0)
    refuse("gb_per_s is ", *gigabytesPerSecond, ", but a bandwidth must be positive");
  if (gigabytesPerSecond)
    timings.target.memoryBytesPerUs = *gigabytesPerSecond * 1e3;
  return true;
}

static bool fromJSON(const json::Value &value, Failure &failure, json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("solver", failure.solver) && object.map("config", failure.config) &&
         object.map("fault", failure.fault);
}

static json::Value toJSON(const Failure &it) {
  return json::Object{{"solver", it.solver},
                      {"config", it.config},
                      {"fault", json::isUTF8(it.fault) ? it.fault : json::fixUTF8(it.fault)}};
}

static bool fromJSON(const json::Value &value, Case &timed, json::Path path) {
  json::ObjectMapper object(value, path);
  std::string math;
  std::map<std::string, std::map<std::string, double>> times;
  if (!object || !object.map("layer", timed.line) || !object.map("math", math) ||
      !object.map("held_out", timed.isHeldOut) || !object.map("us", times) ||
      !object.mapOptional("failures", timed.failures) || !object.map("miopen_us", timed.miopenUs))
    return false;
  timed.math = parseMath(math);
  for (const auto &[solver, configs] : times)
    for (const auto &[config, timeUs] : configs) {
      if (timeUs <= 0)
        refuse(solver, " ", config, " takes ", timeUs, " us, but a time must be positive");
      timed.timings.push_back({solver, config, timeUs});
    }
  return true;
}

/// Calls `read` on each line that is neither blank nor a comment, and adds its place to an error.
static void forEachLine(const std::string &path, llvm::function_ref<void(llvm::StringRef)> read) {
  std::string text = readText(path);
  for (llvm::line_iterator line(llvm::MemoryBufferRef(text, path), true, '#'); !line.is_at_end();
       ++line)
    try {
      read(*line);
    } catch (const Error &error) {
      refuse(path, ":", line.line_number(), ": ", error.what());
    }
}

Timings Timings::read(const std::string &path) {
  constexpr OrRefuse kOrRefuse{"not a line of timings"};
  std::optional<Timings> timings;
  forEachLine(path, [&](llvm::StringRef line) {
    if (timings)
      timings->cases.push_back(kOrRefuse(json::parse<Case>(line)));
    else
      timings = kOrRefuse(json::parse<Timings>(line));
  });
  if (!timings)
    refuse(path, " is empty");
  return *timings;
}

std::string Timings::header() const {
  json::Object object{{"device", device},
                      {"target", target.name},
                      {"features", target.features},
                      {"units", target.computeUnits},
                      {"memory", target.maxAllocation}};
  if (target.isGpu() && target.memoryBytesPerUs != Target::parse(target.name).memoryBytesPerUs)
    object["gb_per_s"] = target.memoryBytesPerUs / 1e3;
  return llvm::formatv("{0}", json::Value(std::move(object)));
}

static void printCase(llvm::raw_ostream &stream, const Case &timed) {
  std::map<std::string, std::map<std::string, double>> times;
  for (const Timing &timing : timed.timings)
    times[timing.solver][timing.config] = timing.timeUs;
  json::OStream out(stream);
  auto printTimes = [&](const std::map<std::string, double> &configs) {
    for (const auto &[config, timeUs] : configs) {
      out.attributeBegin(config);
      // Further digits would be noise.
      out.rawValue(concat(std::setprecision(timeUs < 1e4 ? 4 : 6), timeUs));
      out.attributeEnd();
    }
  };
  out.object([&] {
    out.attribute("layer", timed.line);
    out.attribute("math", std::string(nameOf(timed.math)));
    out.attribute("held_out", timed.isHeldOut);
    out.attributeObject("us", [&] {
      for (const auto &solver : times)
        out.attributeObject(solver.first, [&] { printTimes(solver.second); });
    });
    if (!timed.failures.empty())
      out.attribute("failures", timed.failures);
    if (timed.miopenUs)
      out.attribute("miopen_us", timed.miopenUs);
  });
}

std::string Timings::text() const {
  std::string text = header() + '\n';
  llvm::raw_string_ostream stream(text);
  for (const Case &timed : cases) {
    printCase(stream, timed);
    stream << '\n';
  }
  return text;
}

std::vector<Case> casesOf(std::string_view line) {
  std::vector<Case> cases;
  if (std::optional<DriverFlags> flags = DriverFlags::fromLine(line))
    for (const Call &call : callsOf(*flags))
      cases.push_back({driverLineOf(call)});
  return cases;
}

std::vector<Case> readLayers(const std::string &path) {
  std::vector<Case> cases;
  forEachLine(path, [&](llvm::StringRef line) { llvm::append_range(cases, casesOf(line)); });
  return cases;
}

} // namespace conv::fit
