#include "driver/device/harness.hpp"

#include <fstream>

#include "export/c/emit.hpp"
#include "ir/error.hpp"

namespace itc::device {
namespace {

constexpr std::pair<std::string_view, std::string_view> kFiles[] = {
#include "harness_files.inc"
};

std::string ports_header(const lir::SavedModel& model) {
  const lir::Program& program = model.program;
  const std::string prefix = c::symbol_prefix(model.name);
  std::string macros = prefix;
  for (char& letter : macros) letter = static_cast<char>(std::toupper(letter));
  // These names end in a way that those of no model do.
  std::string text = fmt::format("#define RUN_OF_MODEL {}_run\n", prefix);
  text += fmt::format("#define ARENA_BYTES_OF_MODEL {0}_ARENA_BYTES\n#define ALIGNMENT_OF_MODEL {0}_ARENA_ALIGNMENT\n",
                      macros);
  text += "static void read_inputs(void* arena) {\n";
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    text += fmt::format("  platform_read({}_input{}(arena), {});\n", prefix, i,
                        program.tensors[program.inputs[i].tensor].bytes());
  }
  text += "}\nstatic void write_outputs(const void* arena) {\n  int32_t rows;\n";
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    const lir::Port& port = program.outputs[i];
    if (port.length)
      text += fmt::format("  rows = {}_output{}_length(arena);\n  platform_write(&rows, 4);\n", prefix, i);
    text += fmt::format("  platform_write({}_output{}(arena), {});\n", prefix, i, program.tensors[port.tensor].bytes());
  }
  return text + "}\n";
}

}  // namespace

void write_harness(const std::filesystem::path& folder, const lir::SavedModel& model,
                   const std::vector<std::vector<lir::Bytes>>& samples) {
  for (const auto& [name, content] : kFiles) write_file(folder / name, content);
  write_file(folder / "ports.h", ports_header(model));
  const std::filesystem::path file = folder / "samples.bin";
  std::ofstream stream(file, std::ios::binary);
  for (const std::vector<lir::Bytes>& sample : samples) {
    stream.put(1);
    for (const lir::Bytes& input : sample) stream.write(reinterpret_cast<const char*>(input.data()), std::ssize(input));
  }
  close_checked(stream, file);
}

std::vector<Run> read_runs(const std::filesystem::path& folder, const lir::Program& program) {
  std::ifstream stream(folder / "results.bin", std::ios::binary);
  const auto read = [&](void* data, int64_t size) { stream.read(static_cast<char*>(data), size); };
  std::vector<Run> runs;
  while (true) {
    Run run;
    read(&run.record, sizeof run.record);
    for (const lir::Port& port : program.outputs) {
      auto rows = static_cast<int32_t>(port.shape.empty() ? 1 : port.shape[0]);
      if (port.length) read(&rows, sizeof rows);
      lir::Bytes data(program.tensors[port.tensor].bytes());
      read(data.data(), std::ssize(data));
      run.outputs.push_back({std::move(data), rows});
    }
    if (!stream) return runs;
    runs.push_back(std::move(run));
  }
}

}  // namespace itc::device
