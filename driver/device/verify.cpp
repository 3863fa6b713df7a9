#include "driver/device/verify.hpp"

#include <fmt/ranges.h>

#include "driver/device/harness.hpp"
#include "driver/device/machine.hpp"
#include "driver/device/work.hpp"
#include "ir/error.hpp"
#include "ir/lir/elements.hpp"
#include "ir/parallel.hpp"

namespace itc::device {
namespace {

using Fault = std::optional<std::string>;
using Samples = std::vector<std::vector<lir::Bytes>>;

constexpr std::chrono::seconds kBuildLimit = std::chrono::minutes(30);

/// Far above what unoptimized code takes under an emulator on a busy machine.
std::chrono::seconds run_limit(double work) {
  return std::chrono::seconds(60 + static_cast<int64_t>(std::min(work / 1e6, 1e6)));
}

Fault compile_model(const Machine& machine, const Toolchain& toolchain, const std::filesystem::path& source,
                    const std::filesystem::path& build) {
  Command flags{"-std=c99", toolchain.optimization, "-ffunction-sections", "-fdata-sections"};
  if (toolchain.strict) flags = flags + Command{"-Wall", "-Wextra", "-Werror"};
  return run_program(machine.compile + flags + toolchain.flags + Command{"-c", source, "-o", "model.o"}, build,
                     kBuildLimit);
}

Fault compile_harness(const Machine& machine, const Toolchain& toolchain, const std::filesystem::path& header,
                      const std::filesystem::path& build) {
  // Freestanding, so that the harness's loops do not become library calls, which would count as the model's flash.
  Command compile = machine.link + Command{"-std=c99", "-O1", "-ffreestanding", "-c"};
  if (toolchain.sanitize) compile.emplace_back("-DHARNESS_SANITIZE");
  const char* platform = machine.boards.empty() ? "hosted.c" : "bare_metal.c";
  if (const Fault fault = run_program(compile + Command{platform, "-o", "platform.o"}, build, kBuildLimit)) {
    throw UserError("cannot build for the target; on Debian or Ubuntu: sudo apt-get install {}\n{}", machine.packages,
                    *fault);
  }
  // A copy under a fixed name, since `-include` cannot take every path.
  std::filesystem::copy_file(header, build / "model.h");
  return run_program(compile + Command{"-include", "model.h", "harness.c"}, build, kBuildLimit);
}

/// Sets the command that starts the program.
Fault link(const Machine& machine, const std::filesystem::path& build, Command& start) {
  const Command command =
      machine.link + Command{"harness.o", "platform.o", "model.o", "-o", "program"} + machine.libraries;
  if (machine.boards.empty()) {
    start = machine.emulator + Command{"./program"};
    return run_program(command, build, kBuildLimit);
  }
  Fault fault;
  for (const Board& board : machine.boards) {
    write_file(build / "board.ld", board.memory_map);
    start = machine.emulator + Command{"-kernel", "program", "-M", board.name};
    fault = run_program(command, build, kBuildLimit);
    if (!fault) break;
  }
  return fault;
}

Fault compare_output(const lir::Program& program, size_t index, const lir::Result& expected, const lir::Result& found) {
  const lir::Port& port = program.outputs[index];
  if (found.rows != expected.rows) {
    return fmt::format("output {} has {} rows in the C and {} in the interpreter", index, found.rows, expected.rows);
  }
  const int size = lir::element_size(program.tensors[port.tensor]);
  const int64_t bytes =
      port.length ? std::ssize(expected.data) / port.shape[0] * expected.rows : std::ssize(expected.data);
  const int64_t at = std::ranges::mismatch(expected.data, found.data).in1 - expected.data.begin();
  if (at >= bytes) return std::nullopt;
  const auto value = [&](const lir::Result& result) { return lir::decode(result.data, size)[at / size]; };
  const auto writer = std::ranges::find_if(
      program.nodes, [&](const lir::Node& node) { return std::ranges::count(node.outputs, port.tensor) != 0; });
  return fmt::format("element {} of output {}{} is {} in the C and {} in the interpreter", at / size, index,
                     writer == program.nodes.end() ? "" : " (layer " + writer->layer + ")", value(found),
                     value(expected));
}

Fault compare(const lir::Program& program, const lir::Interpreter& interpreter, const std::vector<lir::Bytes>& sample,
              const Run& run) {
  if (run.record.guards_broken != 0) return "the C wrote outside its arena";
  std::vector<lir::Result> expected;
  try {
    expected = interpreter.run(sample);
  } catch (const UserError& error) {
    if (run.record.status != 0) return std::nullopt;
    return fmt::format("the C returned 0, but the interpreter stopped ({})", error.what());
  }
  if (run.record.status != 0)
    return fmt::format("the C returned {}, but the interpreter found no error", run.record.status);
  for (size_t i = 0; i < expected.size(); ++i) {
    if (Fault fault = compare_output(program, i, expected[i], run.outputs[i])) return fault;
  }
  return std::nullopt;
}

Fault compare_all(const lir::Program& program, const Samples& samples, const std::vector<Run>& runs) {
  if (runs.size() != samples.size()) return fmt::format("the C stopped after {} samples", runs.size());
  const lir::Interpreter interpreter(program);
  std::vector<Fault> faults(samples.size());
  parallel_for(std::ssize(samples), [&](int64_t i) { faults[i] = compare(program, interpreter, samples[i], runs[i]); });
  for (size_t i = 0; i < faults.size(); ++i) {
    if (faults[i]) return fmt::format("sample {}: {}", i, *faults[i]);
  }
  return std::nullopt;
}

void add_costs(Verdict& verdict, const Machine& machine, const std::vector<Run>& runs) {
  for (const Run& run : runs) {
    verdict.arena_bytes = run.record.arena_bytes;
    if (!machine.boards.empty()) {
      verdict.stack_bytes = std::max(verdict.stack_bytes.value_or(0), run.record.stack_bytes);
      verdict.flash_bytes = run.record.flash_bytes;
    } else if (machine.emulator.empty() && !machine.uses_simde && run.record.status == 0) {
      const double microseconds = static_cast<double>(run.record.nanoseconds) / 1000;
      verdict.microseconds = std::min(verdict.microseconds.value_or(microseconds), microseconds);
    }
  }
}

std::string describe(const Machine& machine, const Toolchain& toolchain, const Command& start) {
  const std::string compiler = machine.compile[0] + " " + toolchain.optimization;
  if (machine.uses_simde) return compiler + ", with SIMDe in place of AVX-512";
  if (machine.emulator.empty()) return compiler + ", on this machine";
  const std::string& model = machine.boards.empty() || start.empty() ? machine.emulator.back() : start.back();
  return fmt::format("{}, under {} ({})", compiler, machine.emulator[0], model);
}

}  // namespace

std::optional<std::string> obstacle(const std::string& target) { return machine_for(target, {}).obstacle; }

Verdict verify(const lir::SavedModel& model, const std::filesystem::path& folder, const Samples& samples,
               const Toolchain& toolchain) {
  const Machine machine = machine_for(model.target, toolchain);
  if (machine.obstacle) throw UserError("cannot run {} here: {}", model.target, *machine.obstacle);
  if (model.name.find('/') != std::string::npos) throw UserError("the model's name holds a slash; quantize it again");
  const std::filesystem::path source = std::filesystem::absolute(folder / (model.name + ".c"));
  const std::filesystem::path header = std::filesystem::absolute(folder / (model.name + ".h"));
  for (const std::filesystem::path& file : {source, header}) {
    if (!is_regular_file(file)) throw UserError("{} is missing; quantize again with c in --format", file.string());
  }

  const TemporaryFolder build;
  write_harness(build.path(), model, samples);
  Command start;
  Fault fault = compile_harness(machine, toolchain, header, build.path());
  if (!fault) fault = compile_model(machine, toolchain, source, build.path());
  if (!fault) fault = link(machine, build.path(), start);
  Verdict verdict{.samples = std::ssize(samples), .ran_on = describe(machine, toolchain, start)};
  if (fault) {
    verdict.mismatch = "the C does not build: " + *fault;
  } else if (const Fault end = run_program(start, build.path(), run_limit(work_of(model.program) * verdict.samples))) {
    verdict.mismatch = "the C did not run to its end: " + *end;
  } else {
    const std::vector<Run> runs = read_runs(build.path(), model.program);
    verdict.mismatch = compare_all(model.program, samples, runs);
    add_costs(verdict, machine, runs);
  }
  return verdict;
}

}  // namespace itc::device
