#include <fmt/format.h>
#include <fmt/ranges.h>

#include <memory>

#include "driver/cli/commands.hpp"
#include "driver/cli/image_options.hpp"
#include "driver/run_files.hpp"
#include "ir/error.hpp"

namespace itc::cli {
namespace {

struct Arguments {
  std::filesystem::path folder;
  std::filesystem::path data;
  ImageOptions images;
  std::filesystem::path output;
  std::filesystem::path dump;
  bool raw = false;
};

Status run(const Arguments& arguments) {
  if (arguments.output.empty() && arguments.dump.empty()) throw UserError("run needs -o OUT.npz, or --dump FOLDER");
  const lir::SavedModel model = open_saved_model(arguments.folder);
  const frontend::OpenedSamples samples = open_samples_for(model, arguments.data, arguments.images);
  for (const std::string& note : samples.notes) fmt::print(stderr, "{}\n", note);
  if (!arguments.output.empty()) {
    for (const auto& [name, shape] : run_to_npz(model.program, samples, arguments.raw, arguments.output)) {
      fmt::print("{} {}\n", name, shape);
    }
  }
  if (!arguments.dump.empty()) {
    fmt::print("{} tensors in {}\n", dump_tensors(model.program, samples, arguments.dump), arguments.dump.string());
  }
  return kDone;
}

}  // namespace

Action declare_run(CLI::App& app) {
  const auto arguments = std::make_shared<Arguments>();
  app.add_option("DIR", arguments->folder, "The folder that the quantizer wrote, or its .itc file")
      ->required()
      ->type_name("");
  app.add_option("--input", arguments->data, "Samples to run")->required()->type_name("DATA");
  app.add_option("-o,--output", arguments->output, "Where to write output0, output1...")->type_name("OUT.npz");
  app.add_flag("--raw", arguments->raw, "Write the integers, and the quantized inputs too");
  app.add_option("--dump", arguments->dump, "Write every tensor of the first sample as .dat and .csv")
      ->type_name("FOLDER");
  add_image_options(app, arguments->images, kImagesAsQuantized);
  return [arguments] { return run(*arguments); };
}

}  // namespace itc::cli
