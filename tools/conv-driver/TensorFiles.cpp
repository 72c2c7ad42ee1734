#include "TensorFiles.h"

#include "common/Tool.h"

namespace conv {
namespace {

struct InputFile {
  std::string_view flag, dump;
};

std::vector<InputFile> inputFilesOf(const Call &call) {
  constexpr std::array<InputFile, 3> kByOperand{
      {{"in_data", "dump_in.bin"}, {"weights", "dump_wei.bin"}, {"dout_data", "dump_dout.bin"}}};
  std::vector<InputFile> files;
  for (Operand input : inputsOf(call.problem.direction))
    files.push_back(kByOperand.at(static_cast<size_t>(input)));
  if (call.bias)
    files.push_back({"in_bias", "dump_bias.bin"});
  if (call.scale)
    files.push_back({"in_scale", "dump_scale.bin"});
  return files;
}

} // namespace

void readTensorFiles(Trial &trial, const Call &call, const DriverFlags &flags) {
  std::vector<InputFile> files = inputFilesOf(call);
  for (size_t place = 0; place < files.size(); ++place) {
    std::string path(flags.text(files[place].flag));
    if (path.empty())
      continue;
    std::string bytes = readFile(path);
    try {
      trial.setContent(place, bytes);
    } catch (const Error &error) {
      refuse("cannot use ", path, ": ", error.what());
    }
  }
}

void dumpTensorFiles(Trial &trial, const Call &call) {
  constexpr std::array kResults{"dump_fwd_out_gpu.bin", "dump_bwd_din_gpu.bin",
                                "dump_bwd_dwei_gpu.bin", "dump_bwd_dbias_gpu.bin"};
  size_t place = 0;
  for (const InputFile &file : inputFilesOf(call))
    writeFile(std::string(file.dump), trial.content(place++));
  writeFile(kResults.at(static_cast<size_t>(call.problem.direction)), trial.content(place));
}

} // namespace conv
