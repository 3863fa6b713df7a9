#include <ATen/Parallel.h>
#include <c10/util/Exception.h>
#include <fmt/format.h>
#include <malloc.h>

#include <filesystem>
#include <map>

#include "driver/cli/commands.hpp"
#include "driver/version.hpp"
#include "ir/error.hpp"

namespace itc::cli {
namespace {

Status parse_and_run(int argc, char** argv) {
  CLI::App app("Turns a trained PyTorch model into integer-only ONNX and C.", "itc-quant");
  app.set_version_flag("--version", "itc-quant " ITC_VERSION);
  std::map<CLI::App*, Action> commands;
  const auto add_command = [&](const std::string& name, const std::string& help, const auto& declare) {
    CLI::App* command = app.add_subcommand(name, help);
    commands[command] = declare(*command);
  };
  add_command("run", "Run the integer model on samples", declare_run);
  add_command("verify", "Compile and run the C, and compare it with the interpreter", declare_verify);
  add_command("inspect", "List a model's layers", declare_inspect);
  app.require_subcommand(0, 1);
  const Action quantize = declare_quantize(app, {argv, argv + argc});
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kDone : kBadInput;
  }
  return app.get_subcommands().empty() ? quantize() : commands.at(app.get_subcommands()[0])();
}

Status fail(Status status, std::string_view message) {
  fmt::print(stderr, "itc-quant: {}{}\n", status == kBug ? "internal error, please report it: " : "", message);
  return status;
}

}  // namespace
}  // namespace itc::cli

int main(int argc, char** argv) {
  using namespace itc::cli;
  // Tensors come and go by the thousand; handing each back to the system costs more than computing it.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  at::set_num_threads(1);
  try {
    return parse_and_run(argc, argv);
  } catch (const itc::UserError& error) {
    return fail(kBadInput, error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    return fail(kBadInput, fmt::format("{}: {}", error.path1().string(), error.code().message()));
  } catch (const c10::Error& error) {
    return fail(kBug, std::getenv("ITC_BACKTRACE") != nullptr ? error.what() : error.what_without_backtrace());
  } catch (const std::exception& error) {
    return fail(kBug, error.what());
  }
}
