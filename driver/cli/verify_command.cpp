#include <fmt/format.h>

#include <memory>

#include "driver/cli/commands.hpp"
#include "driver/device/verify.hpp"
#include "driver/integer_model.hpp"
#include "driver/report.hpp"

namespace itc::cli {
namespace {

Status verify(const std::filesystem::path& folder_or_file, const std::filesystem::path& data) {
  const lir::SavedModel model = open_saved_model(folder_or_file);
  const std::filesystem::path folder =
      is_directory(folder_or_file) ? folder_or_file : absolute(folder_or_file).parent_path();
  std::vector<std::vector<lir::Bytes>> inputs;
  if (data.empty()) {
    inputs = device::default_inputs(model);
  } else {
    const hir::Samples samples = frontend::open_samples(data, input_specs(model.program));
    for (int64_t i = 0; i < samples.count; ++i)
      inputs.push_back(quantize_inputs(model.program, samples.read(i, i + 1))[0]);
  }
  const device::Verdict verdict = device::verify(model, folder, inputs);
  if (verdict.mismatch) {
    fmt::print(stderr, "itc-quant: the C differs from the interpreter: {}\n", printable(*verdict.mismatch));
    return kCheckFailed;
  }
  fmt::print("The C for {} equals the interpreter bit for bit on {} samples.\n", model.target, verdict.samples);
  fmt::print("Ran with  {}\nArena     {} bytes\n", verdict.ran_on, verdict.arena_bytes);
  if (verdict.stack_bytes) fmt::print("Stack     {} bytes\n", *verdict.stack_bytes);
  if (verdict.flash_bytes) fmt::print("Flash     {} bytes\n", *verdict.flash_bytes);
  if (verdict.microseconds) fmt::print("Time      {:.1f} us per sample\n", *verdict.microseconds);
  return kDone;
}

}  // namespace

Action declare_verify(CLI::App& app) {
  struct Arguments {
    std::filesystem::path folder;
    std::filesystem::path data;
  };
  const auto arguments = std::make_shared<Arguments>();
  app.add_option("DIR", arguments->folder, "The folder that the quantizer wrote")->required()->type_name("");
  app.add_option("--input", arguments->data, "Samples (a few stored, random and extreme ones)")->type_name("DATA");
  return [arguments] { return verify(arguments->folder, arguments->data); };
}

}  // namespace itc::cli
