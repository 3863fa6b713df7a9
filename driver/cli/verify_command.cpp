#include <fmt/format.h>

#include <fstream>
#include <memory>
#include <nlohmann/json.hpp>

#include "driver/cli/commands.hpp"
#include "driver/cli/image_options.hpp"
#include "driver/device/verify.hpp"
#include "driver/integer_model.hpp"
#include "driver/report.hpp"

namespace itc::cli {
namespace {

using Compiler = device::Toolchain::Compiler;

struct Arguments {
  std::filesystem::path folder_or_file;
  std::filesystem::path data;
  ImageOptions images;
  std::string compiler;
  std::string level = "2";
};

/// The layers that take time by the quantizer's report. Without a readable report there are none.
std::vector<std::pair<std::string, int64_t>> estimated_cycles(const std::filesystem::path& report) {
  std::vector<std::pair<std::string, int64_t>> layers;
  try {
    const nlohmann::json json = nlohmann::json::parse(std::ifstream(report));
    for (const nlohmann::json& layer : json.at("layers")) {
      if (const int64_t cycles = layer.at("estimated_cycles"); cycles > 0) layers.emplace_back(layer.at("id"), cycles);
    }
  } catch (const std::exception&) {
    fmt::print(stderr, "itc-quant: no cycles per layer, since {} is missing or damaged\n", printable(report.string()));
    layers.clear();
  }
  return layers;
}

void print_cycles(const std::vector<std::pair<std::string, int64_t>>& layers) {
  if (layers.empty()) return;
  size_t width = 5;
  double total = 0;
  for (const auto& [id, cycles] : layers) {
    width = std::clamp<size_t>(id.size(), width, 48);
    total += static_cast<double>(cycles);
  }
  fmt::print("Cycles    about {:.0f} (estimates for GCC at -O2 and memory without wait states)\n\n", total);
  fmt::print("{:<{}}  {:>12}  {:>7}\n", "Layer", width, "Est. cycles", "Share");
  for (const auto& [id, cycles] : layers) {
    fmt::print("{:<{}}  {:>12}  {:>5.1f} %\n", printable(id), width, cycles, 100 * static_cast<double>(cycles) / total);
  }
}

Status verify(const Arguments& arguments) {
  const std::filesystem::path& given = arguments.folder_or_file;
  const lir::SavedModel model = open_saved_model(given);
  const std::filesystem::path folder = is_directory(given) ? given : absolute(given).parent_path();
  std::vector<std::vector<lir::Bytes>> inputs;
  if (arguments.data.empty()) {
    inputs = device::default_inputs(model);
  } else {
    const frontend::OpenedSamples samples = open_samples_for(model, arguments.data, arguments.images);
    for (const std::string& note : samples.notes) fmt::print(stderr, "{}\n", note);
    for (int64_t i = 0; i < samples.count; ++i)
      inputs.push_back(quantize_inputs(model.program, samples.read(i, i + 1))[0]);
  }
  device::Toolchain toolchain{.optimization = "-O" + arguments.level};
  if (!arguments.compiler.empty()) toolchain.compiler = arguments.compiler == "gcc" ? Compiler::Gcc : Compiler::Clang;
  const device::Verdict verdict = device::verify(model, folder, inputs, toolchain);
  if (verdict.mismatch) {
    fmt::print(stderr, "itc-quant: the C differs from the interpreter: {}\n", printable(*verdict.mismatch));
    return kCheckFailed;
  }
  fmt::print("The C for {} equals the interpreter bit for bit on {} samples.\n", model.target, verdict.samples);
  fmt::print("Ran with  {}\nArena     {} bytes\n", verdict.ran_on, verdict.arena_bytes);
  if (verdict.stack_bytes) fmt::print("Stack     {} bytes\n", *verdict.stack_bytes);
  if (verdict.flash_bytes) fmt::print("Flash     {} bytes\n", *verdict.flash_bytes);
  if (verdict.microseconds) fmt::print("Time      {:.1f} us per sample\n", *verdict.microseconds);
  print_cycles(estimated_cycles(folder / "report.json"));
  return kDone;
}

}  // namespace

Status verify_folder(const std::filesystem::path& folder) { return verify({.folder_or_file = folder}); }

Action declare_verify(CLI::App& app) {
  const auto arguments = std::make_shared<Arguments>();
  app.add_option("DIR", arguments->folder_or_file, "The folder that the quantizer wrote")->required()->type_name("");
  app.add_option("--input", arguments->data, "Samples (a few stored, random and extreme ones)")->type_name("DATA");
  app.add_option("--compiler", arguments->compiler, "What compiles the C (cc, or GCC for another processor)")
      ->check(CLI::IsMember({"gcc", "clang"}))
      ->type_name("");
  app.add_option("-O,--optimize", arguments->level, "The compiler's level of optimization (2)")
      ->check(CLI::IsMember({"0", "1", "2", "3", "s"}))
      ->type_name("");
  add_image_options(app, arguments->images, kImagesAsQuantized);
  return [arguments] { return verify(*arguments); };
}

}  // namespace itc::cli
