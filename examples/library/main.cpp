// Quantizes a model with the library, and runs the result on one grey image.

#include <iostream>
#include <itc/itc.hpp>

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: quantize_and_run MODEL SAMPLES FOLDER\n";
    return 2;
  }
  try {
    itc::Settings settings;
    settings.model = argv[1];
    settings.calibration_data = argv[2];
    settings.folder = argv[3];
    settings.quantization.narrow_weights = true;
    const itc::Report report = itc::quantize_model(settings);
    std::cout << itc::verdict_of(report) << '\n';

    const itc::Model model(settings.folder);
    const std::vector<float> image(itc::element_count(model.saved().program.inputs[0].shape), 128);
    const std::vector<std::vector<float>> outputs = model.run({image});
    for (const float score : outputs[0]) std::cout << score << ' ';
    std::cout << '\n';
    return report.failures.empty() ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
