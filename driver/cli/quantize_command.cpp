#include <fmt/format.h>
#include <fmt/ranges.h>

#include <memory>

#include "driver/cli/commands.hpp"
#include "driver/cli/config_file.hpp"
#include "driver/cli/image_options.hpp"
#include "driver/cli/options.hpp"
#include "driver/cli/progress_display.hpp"
#include "driver/cli/values.hpp"
#include "driver/pipeline.hpp"
#include "ir/error.hpp"
#include "lowering/rewrites.hpp"

namespace itc::cli {
namespace {

struct Arguments {
  Settings settings;
  int bits = 8;
  std::optional<int> weight_bits;
  std::optional<int> act_bits;
  std::optional<double> percentile;
  std::filesystem::path config;
  bool list_rewrites = false;
  bool verifies = false;
  bool quiet = false;
};

template <class Variable>
auto sets(Variable& variable) {
  return [&variable](const auto& value) { variable = value; };
}

/// An empty path is what an unset shell variable leaves, and must not pass for an option that was not given.
CLI::Option* add_path(CLI::App& app, const std::string& name, std::filesystem::path& path, const std::string& help) {
  const auto use = [&path, name](const std::string& text) {
    if (text.empty()) throw UserError("{} is given an empty path", name);
    path = text;
  };
  return add_text(app, name, use, help);
}

void declare_data(CLI::App& app, Settings& settings) {
  app.option_defaults()->group("Model and samples");
  add_path(app, "MODEL", settings.model, "TorchScript, torch.export, pickled torch.nn or ONNX")
      ->type_name("FILE")
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  add_path(app, "--calib", settings.calibration_data, "Samples to calibrate on (else they are synthesized)")
      ->type_name("DATA");
  add_path(app, "--eval", settings.evaluation_data, "Samples to report accuracy on")->type_name("DATA");
  add_image_options(app, settings.images, "Model and samples");
  add_input_shape_option(app, settings.input_shapes);
  add_text(
      app, "--input-range", [&](const std::string& text) { settings.input_ranges.push_back(parse_range(text)); },
      "For a run without samples; once per input")
      ->type_name("LOW,HIGH");
}

void declare_precision(CLI::App& app, Arguments& arguments) {
  quant::Options& options = arguments.settings.quantization;
  app.option_defaults()->group("Precision");
  add_whole_number(app, "--bits", 2, 16, sets(arguments.bits), "Width of weights and activations, 2 to 16 (8)");
  add_whole_number(app, "--weight-bits", 2, 16, sets(arguments.weight_bits), "Width of weights alone");
  add_whole_number(app, "--act-bits", 2, 16, sets(arguments.act_bits), "Width of activations alone");
  for (const auto& [name, part] : kLayerOptions) {
    const auto add_rule = [&rules = arguments.settings.layer_rules, part](const std::string& text) {
      rules.push_back(parse_layer_rule(text));
      rules.back().part = part;
    };
    constexpr std::array kHelps{"Width of the layers that match a pattern, as in 'fc*=16'",
                                "Width of their weights alone", "Width of their outputs alone"};
    add_text(app, fmt::format("--{}", name), add_rule, kHelps[static_cast<size_t>(part)])
        ->type_name("NAME=N")
        ->trigger_on_parse();
  }
  app.add_flag("--narrow", options.narrow_weights, "Narrow range for weights: -127..127");
  app.add_flag("--narrow-acts", options.narrow_acts, "Narrow range for activations");
  add_choice(app, "--scale", kScales, options.power_of_two, "Any scale, or powers of two (float)");
  add_choice(app, "--granularity", kGranularities, options.per_channel,
             "Weight scales by channel or by tensor (channel)")
      ->option_text("G");
  app.add_flag("--symmetric", options.symmetric, "Signed activations with zero point 0");
  app.add_flag("--strict-bits", options.strict_bits, "Make no tensor wider than asked");
  add_whole_number(app, "--acc-bits", 8, 64, sets(options.accumulator_bits),
                   "Make every dot product fit N bits for any input");
}

void declare_accuracy(CLI::App& app, Arguments& arguments) {
  Settings& settings = arguments.settings;
  quant::Options& options = settings.quantization;
  app.option_defaults()->group("Accuracy");
  add_choice(app, "--effort", kEfforts, options.effort, "Time spent on accuracy (normal)");
  add_number(app, "--max-drop", 0, 100, sets(settings.max_drop), "Find the smallest model within this loss of top-1")
      ->type_name("POINTS");
  add_number(app, "--min-sqnr", -1000, 1000, sets(settings.min_sqnr),
             "Fail below this output SQNR (10; 3 below 8 bits)")
      ->type_name("DB");
  add_choice(app, "--calibrator", kCalibrators, options.calibrator,
             "How ranges are found: auto, minmax, percentile or mse (auto)")
      ->option_text("NAME");
  add_number(app, "--percentile", 50, 100, sets(arguments.percentile), "For --calibrator percentile (99.999)");
  add_choice(app, "--no-method", quant::kMethodNames, options.left_out, "Leave out one method of the higher efforts")
      ->option_text("NAME");
  std::vector<std::string> rewrites;
  for (const lowering::RewriteInfo& rewrite : lowering::list_rewrites()) rewrites.emplace_back(rewrite.name);
  add_name(
      app, "--no-rewrite", rewrites, [&](const std::string& name) { settings.rewrites_off.insert(name); },
      "Switch off one graph rewrite")
      ->delimiter(',')
      ->option_text("NAME");
  app.add_flag("--list-rewrites", arguments.list_rewrites, "List the graph rewrites");
}

void declare_output(CLI::App& app, Settings& settings) {
  app.option_defaults()->group("Output");
  add_choice(app, "--format", kFormats, settings.formats, "Of onnx, onnx-int, qonnx, c, arrays (onnx,c)")
      ->option_text("LIST");
  std::vector<std::string> targets;
  for (const std::string_view target : c::target_names()) targets.emplace_back(target);
  targets.emplace_back("host");
  add_name(app, "--target", targets, sets(settings.target),
           fmt::format("For the C: {} (generic)", fmt::join(targets, ", ")))
      ->option_text("T");
  add_choice(app, "--input-layout", kInputLayouts, settings.channels_last_inputs,
             "Of 4-D inputs in the C and the integer ONNX (model)");
  const auto add_budget = [&](const std::string& name, std::optional<int64_t>& budget, const std::string& help) {
    add_text(
        app, name, [&budget, name](const std::string& text) { budget = parse_size(name, text); }, help)
        ->type_name("SIZE");
  };
  add_budget("--ram", settings.ram_budget, "RAM to fit, such as 64k");
  add_budget("--flash", settings.flash_budget, "Flash to fit");
  add_text(app, "--name", sets(settings.name), "Prefix of files and C symbols (the model's stem)")->type_name("NAME");
  add_path(app, "-o,--output", settings.folder, "Output folder (NAME.quant)")->type_name("DIR");
}

Settings settings_from(CLI::App& app, Arguments& arguments) {
  Settings& settings = arguments.settings;
  if (!arguments.config.empty()) {
    // The last rule wins, so the file's go first.
    const std::vector<LayerRule> typed = std::exchange(settings.layer_rules, {});
    apply_config_file(arguments.config, app);
    settings.layer_rules.insert(settings.layer_rules.end(), typed.begin(), typed.end());
  }
  quant::Options& options = settings.quantization;
  options.weight_bits = arguments.weight_bits.value_or(arguments.bits);
  options.act_bits = arguments.act_bits.value_or(arguments.bits);
  options.percentile = arguments.percentile.value_or(options.percentile);
  if (arguments.percentile && options.calibrator != quant::Calibrator::Percentile) {
    throw UserError("--percentile has no effect without --calibrator percentile");
  }
  return settings;
}

Status quantize(CLI::App& app, Arguments& arguments) {
  Settings settings = settings_from(app, arguments);
  if (arguments.list_rewrites) {
    for (const lowering::RewriteInfo& rewrite : lowering::list_rewrites())
      fmt::print("{:<22} {}\n", rewrite.name, rewrite.summary);
    return kDone;
  }
  if (settings.model.empty()) throw UserError("no model file is given; try itc-quant model.pt, or itc-quant --help");
  if (arguments.verifies && settings.formats.empty()) settings.formats = {Format::Onnx, Format::C};
  if (arguments.verifies && !settings.formats.contains(Format::C)) throw UserError("--verify needs c in --format");
  if (!arguments.quiet) show_progress();
  const Report report = quantize_model(std::move(settings));
  if (!arguments.quiet) {
    fmt::print("{}", summary_of(report));
    std::fflush(stdout);
  } else {
    if (!report.accuracy) fmt::print(stderr, "itc-quant: {}\n", verdict_of(report));
    for (const std::string& warning : report.warnings) fmt::print(stderr, "itc-quant: {}\n", printable(warning));
  }
  for (const std::string& failure : report.failures) fmt::print(stderr, "itc-quant: {}\n", printable(failure));
  const Status verified = arguments.verifies ? verify_folder(report.settings.folder) : kDone;
  return report.failures.empty() ? verified : kCheckFailed;
}

}  // namespace

CLI::Option* add_input_shape_option(CLI::App& app, std::vector<Shape>& shapes) {
  return add_text(
             app, "--input-shape", [&](const std::string& text) { shapes.push_back(parse_shape(text)); },
             "For a file that holds none; once per input")
      ->type_name("1,3,32,32");
}

Action declare_quantize(CLI::App& app, std::vector<std::string> command) {
  const auto arguments = std::make_shared<Arguments>();
  arguments->settings.command = std::move(command);
  declare_data(app, arguments->settings);
  declare_precision(app, *arguments);
  declare_accuracy(app, *arguments);
  declare_output(app, arguments->settings);
  app.add_flag("--verify", arguments->verifies, "Then check the C, as the command verify does");
  app.option_defaults()->group("General");
  add_path(app, "--config", arguments->config, "Read options from a TOML file; the command line wins")
      ->type_name("FILE");
  app.add_flag("-q,--quiet", arguments->quiet, "Show no progress and no summary");
  return [&app, arguments] { return quantize(app, *arguments); };
}

}  // namespace itc::cli
