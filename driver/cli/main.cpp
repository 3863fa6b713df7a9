#include <ATen/Parallel.h>
#include <c10/util/Exception.h>
#include <fmt/format.h>
#include <malloc.h>
#include <omp.h>

#include <cstring>
#include <filesystem>
#include <map>

#include "driver/cli/commands.hpp"
#include "driver/cli/progress_display.hpp"
#include "driver/cli/usage.hpp"
#include "driver/text.hpp"
#include "driver/version.hpp"
#include "ir/error.hpp"

namespace itc::cli {
namespace {

constexpr const char* kExamples = R"(  itc-quant --bits 8 --narrow model.pt
  itc-quant model.pt2 --calib calib.npz --eval test.npz --target cortex-m4 --ram 64k --verify
)";

void add_common_options(CLI::App& app, bool& quiet) {
  app.set_help_flag("-h,--help", "Show this help")->group("General");
  if (app.get_option_no_throw("--quiet") == nullptr)
    app.add_flag("-q,--quiet", quiet, "Show no progress")->group("General");
}

Status parse_and_run(int argc, char** argv) {
  CLI::App app("Turns a trained PyTorch model into integer-only ONNX and C.", "itc-quant");
  bool quiet = false;
  std::map<CLI::App*, Action> commands;
  const auto add_command = [&](const std::string& name, const std::string& help, const auto& declare) {
    CLI::App* command = app.add_subcommand(name, help);
    command->option_defaults()->group("Options");
    commands[command] = declare(*command);
    add_common_options(*command, quiet);
  };
  add_command("run", "Run the integer model on samples", declare_run);
  add_command("verify", "Compile and run the C, and compare it with the interpreter", declare_verify);
  add_command("inspect", "List a model's layers", declare_inspect);
  add_command("fuzz", "Test the whole pipeline on random graphs", declare_fuzz);
  add_command("tensors", "Extract the arrays of a C file to .dat and .csv", declare_tensors);
  add_command("completion", "Print the shell's script for completing options", declare_completion);
  add_command("serve", "Answer the Python package", declare_serve);
  app.require_subcommand(0, 1)->footer(kExamples);
  const Action quantize = declare_quantize(app, {argv, argv + argc});
  add_common_options(app, quiet);
  app.set_version_flag("--version", "itc-quant " ITC_VERSION, "Show the version")->group("General");
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", help_for(app.get_subcommands().empty() ? app : *app.get_subcommands()[0]));
    return kDone;
  } catch (const CLI::CallForVersion& version) {
    fmt::print("{}\n", version.what());
    return kDone;
  } catch (const CLI::ParseError& error) {
    throw UserError("{}", explain(app, error));
  }
  if (app.get_subcommands().empty()) return quantize();

  CLI::App* command = app.get_subcommands()[0];
  for (const CLI::Option* option : app.parse_order()) {
    if (option->get_name() != "--quiet") {
      throw UserError("{} stands before the command {}; put the command first", option->get_name(),
                      command->get_name());
    }
  }
  if (!quiet && app.count("--quiet") == 0) show_progress();
  return commands.at(command)();
}

}  // namespace

Failure current_failure() {
  try {
    throw;
  } catch (const UserError& error) {
    return {kBadInput, error.what()};
  } catch (const std::filesystem::filesystem_error& error) {
    return {kBadInput, fmt::format("{}: {}", error.path1().string(), error.code().message())};
  } catch (const std::bad_alloc&) {
    return {kBadInput, "the memory ran out; use smaller inputs, or a machine with more"};
  } catch (const c10::Error& error) {
    return {kBug, std::getenv("ITC_BACKTRACE") != nullptr ? error.what() : error.what_without_backtrace()};
  } catch (const std::exception& error) {
    return {std::ferror(stdout) != 0 ? kBadInput : kBug, error.what()};
  }
}

}  // namespace itc::cli

int main(int argc, char** argv) {
  using namespace itc::cli;
  // Tensors come and go by the thousand; handing each back to the system costs more than computing it.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  mallopt(M_TOP_PAD, 64 << 20);
  at::set_num_threads(1);
  Status status = kDone;
  try {
    status = parse_and_run(argc, argv);
    if (std::fflush(stdout) != 0) throw itc::UserError("cannot write to standard output: {}", std::strerror(errno));
  } catch (...) {
    const Failure failure = current_failure();
    status = failure.status;
    std::fflush(stdout);
    fmt::print(stderr, "itc-quant: {}", status == kBug ? "internal error, please report it: " : "");
    for (const std::string& line : CLI::detail::split(failure.message, '\n')) {
      fmt::print(stderr, "{}\n", itc::printable(line));
    }
  }
  // A full exit takes LibTorch a tenth of a second. Only OpenMP has to clean up: it keeps a file in /dev/shm.
  omp_pause_resource_all(omp_pause_hard);
  std::quick_exit(status);
}
