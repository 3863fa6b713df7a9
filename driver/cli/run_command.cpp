#include <fmt/format.h>
#include <fmt/ranges.h>

#include <memory>

#include "driver/cli/commands.hpp"
#include "driver/integer_model.hpp"

namespace itc::cli {

Action declare_run(CLI::App& app) {
  struct Arguments {
    std::filesystem::path folder;
    std::filesystem::path data;
    std::filesystem::path output;
    bool raw = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  app.add_option("DIR", arguments->folder, "The folder that the quantizer wrote, or its .itc file")
      ->required()
      ->type_name("");
  app.add_option("--input", arguments->data, "Samples to run")->required()->type_name("DATA");
  app.add_option("-o,--output", arguments->output, "Where to write output0, output1...")
      ->required()
      ->type_name("OUT.npz");
  app.add_flag("--raw", arguments->raw, "Write the integers, and the quantized inputs too");
  return [arguments] {
    const lir::SavedModel model = open_saved_model(arguments->folder);
    const hir::Samples samples = frontend::open_samples(arguments->data, input_specs(model.program));
    const NamedTensors arrays = run_samples(model.program, samples, arguments->raw);
    frontend::write_npz(arguments->output, arrays);
    for (const auto& [name, array] : arrays) fmt::print("{} {}\n", name, array.sizes().vec());
    return kDone;
  };
}

}  // namespace itc::cli
