// The Python package's way in: it starts this once for a model, and so pays for starting LibTorch once. Each line of
// standard input is a request in JSON, and gets one line back; an empty line is the last.

#include <fmt/format.h>

#include <fstream>
#include <iostream>
#include <memory>

#include "driver/accuracy.hpp"
#include "driver/cli/commands.hpp"
#include "driver/integer_model.hpp"
#include "driver/output_folder.hpp"
#include "driver/report_json.hpp"
#include "frontend/import.hpp"
#include "ir/error.hpp"

namespace itc::cli {
namespace {

namespace fs = std::filesystem;

class Server {
 public:
  explicit Server(fs::path folder) : folder_(std::move(folder)) {}

  Json answer(const Json& request) {
    const auto path = [&](const char* key) { return fs::path(request.at(key).get<std::string>()); };
    const std::string task = request.at("task");
    if (task == "copy") return copy(path("to"), request.at("files"));
    if (!model_) model_ = open_saved_model(folder_);
    const lir::Program& program = model_->program;
    const std::vector<frontend::InputSpec> inputs = input_specs(program);
    const hir::Samples samples = open_samples_for(*model_, path("input"), {});
    if (task == "evaluate") {
      frontend::ShapeHints hints;
      for (const frontend::InputSpec& input : inputs) hints.input_shapes.push_back(input.shape);
      return json_of(measure_accuracy(frontend::import_model(path("model"), hints), program, samples));
    }
    frontend::write_npz(path("output"), run_samples(program, samples, request.at("raw")));
    return Json::object();
  }

 private:
  [[nodiscard]] Json copy(const fs::path& to, const std::vector<std::string>& files) const {
    OutputFolder::check(to, files);
    OutputFolder folder(to);
    for (const std::string& file : files) copy_file(folder_ / file, folder.staged(file));
    folder.commit();
    return Json::object();
  }

  fs::path folder_;
  std::optional<lir::SavedModel> model_;
};

}  // namespace

Action declare_serve(CLI::App& app) {
  const auto folder = std::make_shared<fs::path>();
  app.group("");
  app.add_option("DIR", *folder, "The folder that the quantizer wrote")->required();
  return [folder] {
    Server server(*folder);
    for (std::string line; std::getline(std::cin, line) && !line.empty();) {
      Json reply;
      try {
        reply = server.answer(Json::parse(line));
      } catch (...) {
        const Failure failure = current_failure();
        reply = {{"status", failure.status}, {"error", failure.message}};
      }
      fmt::print("{}\n", text_of(reply));
      std::fflush(stdout);
    }
    return kDone;
  };
}

}  // namespace itc::cli
