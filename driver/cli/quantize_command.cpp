#include <fmt/format.h>

#include <memory>

#include "driver/cli/commands.hpp"
#include "driver/cli/values.hpp"
#include "driver/pipeline.hpp"
#include "ir/error.hpp"

namespace itc::cli {
namespace {

struct Arguments {
  Settings settings;
  int bits = 8;
  std::optional<int> weight_bits;
  std::optional<int> act_bits;
  bool list_rewrites = false;
};

template <class Value>
using Choices = std::vector<std::pair<std::string, Value>>;

/// An option that takes names from a list, and hands the value of each to `use`.
template <class Value, class Use>
CLI::Option* add_choice(CLI::App& app, const std::string& name, const Choices<Value>& choices, const Use& use,
                        const std::string& help) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) names.push_back(choice.first);
  return app.add_option(name, CLI::callback_t{}, help)
      ->check(CLI::IsMember(names).description(""))
      ->each([=](const std::string& text) {
        use(std::ranges::find(choices, text, &Choices<Value>::value_type::first)->second);
      })
      ->type_name(CLI::detail::join(names, "|"));
}

template <class Value>
CLI::Option* add_choice(CLI::App& app, const std::string& name, Value& target, const Choices<Value>& choices,
                        const std::string& help) {
  return add_choice(app, name, choices, [&target](Value value) { target = value; }, help);
}

CLI::Option* repeatable(CLI::Option* option) { return option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll); }

void declare_precision(CLI::App& app, Arguments& arguments) {
  quant::Options& options = arguments.settings.quantization;
  const CLI::Validator widths = CLI::Range(2, 16).description("");
  app.option_defaults()->group("Precision");
  app.add_option("--bits", arguments.bits, "Width of weights and activations, 2 to 16 (8)")
      ->check(widths)
      ->type_name("N");
  app.add_option("--weight-bits", arguments.weight_bits, "Width of weights alone")->check(widths)->type_name("N");
  app.add_option("--act-bits", arguments.act_bits, "Width of activations alone")->check(widths)->type_name("N");
  app.add_flag("--narrow", options.narrow_weights, "Narrow range for weights: -127..127");
  app.add_flag("--narrow-acts", options.narrow_acts, "Narrow range for activations");
  add_choice(app, "--scale", options.power_of_two, {{"float", false}, {"pot", true}},
             "Any scale, or powers of two (float)");
  add_choice(app, "--granularity", options.per_channel, {{"channel", true}, {"tensor", false}},
             "Of weight scales (channel)");
  app.add_flag("--symmetric", options.symmetric, "Signed activations with zero point 0");
  app.add_flag("--strict-bits", options.strict_bits, "Make no tensor wider than asked");
  app.add_option("--acc-bits", options.accumulator_bits, "Make every dot product fit N bits for any input")
      ->check(CLI::Range(8, 64).description(""))
      ->type_name("N");
}

void declare_data(CLI::App& app, Settings& settings) {
  app.option_defaults()->group("Data");
  app.add_option("--calib", settings.calibration_data, "Samples to calibrate on (else they are synthesized)")
      ->type_name("DATA");
  app.add_option("--eval", settings.evaluation_data, "Samples to report accuracy on")->type_name("DATA");
  add_input_shape_option(app, settings.input_shapes);
  repeatable(app.add_option("--input-range", CLI::callback_t{}, "For a run without samples; once per input"))
      ->each([&](const std::string& text) { settings.input_ranges.push_back(parse_range(text)); })
      ->type_name("LOW,HIGH");
}

void declare_accuracy(CLI::App& app, Arguments& arguments) {
  using quant::Calibrator;
  using quant::Effort;
  Settings& settings = arguments.settings;
  quant::Options& options = settings.quantization;
  app.option_defaults()->group("Accuracy");
  add_choice(app, "--effort", options.effort,
             {{"fast", Effort::Fast}, {"normal", Effort::Normal}, {"best", Effort::Best}},
             "Time spent on accuracy (normal)");
  app.add_option("--max-drop", settings.max_drop, "Find the smallest model within this loss of top-1")
      ->check(CLI::Range(0.0, 100.0).description(""))
      ->type_name("POINTS");
  app.add_option("--min-sqnr", settings.min_sqnr, "Fail below this output SQNR (10; 3 below 8 bits)")->type_name("DB");
  add_choice(app, "--calibrator", options.calibrator,
             {{"auto", Calibrator::Automatic},
              {"minmax", Calibrator::MinMax},
              {"percentile", Calibrator::Percentile},
              {"mse", Calibrator::LeastSquares}},
             "How ranges are found (auto)");
  app.add_option("--percentile", options.percentile, "For --calibrator percentile (99.999)")
      ->check(CLI::Range(50.0, 100.0).description(""))
      ->type_name("P");
  repeatable(add_choice(
                 app, "--no-method", Choices<quant::Method>(quant::kMethodNames.begin(), quant::kMethodNames.end()),
                 [&](quant::Method method) { options.left_out.insert(method); },
                 "Leave out one method of the higher efforts"))
      ->delimiter(',')
      ->type_name("NAME");
  repeatable(app.add_option("--no-rewrite", CLI::callback_t{}, "Switch off one graph rewrite"))
      ->delimiter(',')
      ->each([&](const std::string& name) { settings.rewrites_off.insert(name); })
      ->type_name("NAME");
  app.add_flag("--list-rewrites", arguments.list_rewrites, "List the graph rewrites");
}

void declare_output(CLI::App& app, Settings& settings) {
  app.option_defaults()->group("Output");
  const Choices<Format> formats{{"onnx", Format::Onnx},
                                {"onnx-int", Format::IntegerOnnx},
                                {"qonnx", Format::Qonnx},
                                {"c", Format::C},
                                {"arrays", Format::Arrays}};
  repeatable(add_choice(
                 app, "--format", formats, [&](Format format) { settings.formats.insert(format); },
                 "Of onnx, onnx-int, qonnx, c, arrays (onnx,c)"))
      ->delimiter(',')
      ->type_name("LIST");
  app.add_option("--target", settings.target,
                 fmt::format("For the C: {} or host (generic)", CLI::detail::join(c::target_names(), ", ")))
      ->type_name("T");
  add_choice(app, "--input-layout", settings.channels_last_inputs, {{"model", false}, {"nhwc", true}},
             "Of 4-D inputs in the C and the integer ONNX (model)");
  const auto add_budget = [&](const std::string& name, std::optional<int64_t>& budget, const std::string& help) {
    app.add_option_function<std::string>(
           name, [&budget](const std::string& text) { budget = parse_size(text); }, help)
        ->type_name("SIZE");
  };
  add_budget("--ram", settings.ram_budget, "RAM to fit, such as 64k");
  add_budget("--flash", settings.flash_budget, "Flash to fit");
  app.add_option("--name", settings.name, "Prefix of files and C symbols (the model's stem)")->type_name("NAME");
  app.add_option("-o,--output", settings.folder, "Output folder (NAME.quant)")->type_name("DIR");
}

Status quantize(const Arguments& arguments) {
  if (arguments.list_rewrites) {
    for (const lowering::RewriteInfo& rewrite : lowering::list_rewrites())
      fmt::print("{:<22} {}\n", rewrite.name, rewrite.summary);
    return kDone;
  }
  Settings settings = arguments.settings;
  if (settings.model.empty()) throw UserError("no model file is given; try itc-quant model.pt, or itc-quant --help");
  settings.quantization.weight_bits = arguments.weight_bits.value_or(arguments.bits);
  settings.quantization.act_bits = arguments.act_bits.value_or(arguments.bits);
  const Report report = quantize_model(std::move(settings));
  fmt::print("{}", summary_of(report));
  std::fflush(stdout);
  for (const std::string& failure : report.failures) fmt::print(stderr, "itc-quant: {}\n", printable(failure));
  return report.failures.empty() ? kDone : kCheckFailed;
}

}  // namespace

CLI::Option* add_input_shape_option(CLI::App& app, std::vector<Shape>& shapes) {
  return repeatable(app.add_option("--input-shape", CLI::callback_t{}, "For a file that holds none; once per input"))
      ->each([&](const std::string& text) { shapes.push_back(parse_shape(text)); })
      ->type_name("1,3,32,32");
}

Action declare_quantize(CLI::App& app, std::vector<std::string> command) {
  const auto arguments = std::make_shared<Arguments>();
  arguments->settings.command = std::move(command);
  app.add_option("MODEL", arguments->settings.model, "TorchScript, torch.export, pickled torch.nn or ONNX")
      ->type_name("");
  declare_precision(app, *arguments);
  declare_data(app, arguments->settings);
  declare_accuracy(app, *arguments);
  declare_output(app, arguments->settings);
  return [arguments] { return quantize(*arguments); };
}

}  // namespace itc::cli
