#include "driver/cli/image_options.hpp"

#include "driver/cli/options.hpp"

namespace itc::cli {

void add_image_options(CLI::App& app, ImageOptions& options, const std::string& group) {
  // Lists are 1,2,3 or 1 2 3. They end at the first word that is no number, so that a file's name may follow.
  app.validate_optional_arguments();
  const auto add_list = [&](const std::string& name, auto& values, const std::string& type, const std::string& help) {
    app.add_option(name, values, help)
        ->delimiter(',')
        ->check(CLI::Validator(CLI::Number).description(""))
        ->type_name(type)
        ->group(group);
  };
  add_list("--resize", options.resize, "N[,W]", "Scale the shorter side, or both");
  add_list("--crop", options.crop, "N[,W]", "Keep the centre (the model's size)");
  add_choice(app, "--interpolation", kInterpolations, options.interpolation, "For --resize (bilinear)")->group(group);
  add_number(
      app, "--white", 1e-6, 1e6, [&options](double white) { options.white = white; },
      "255 for a model that takes pixels of 0..255 (1)")
      ->group(group);
  add_list("--mean", options.mean, "R,G,B", "Subtract this from each pixel");
  add_list("--std", options.deviation, "R,G,B", "Then divide it by this");
}

}  // namespace itc::cli
