#include <fmt/format.h>

#include <memory>

#include "driver/cli/commands.hpp"
#include "frontend/import.hpp"
#include "ir/hir/describe.hpp"

namespace itc::cli {

Action declare_inspect(CLI::App& app) {
  struct Arguments {
    std::filesystem::path model;
    frontend::ShapeHints hints;
    bool json = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  app.add_option("MODEL", arguments->model, "The model file")->required()->type_name("");
  app.add_flag("--json", arguments->json, "Write JSON");
  add_input_shape_option(app, arguments->hints.input_shapes);
  app.add_option("--calib", arguments->hints.samples, "Samples to take the input shapes from")->type_name("DATA");
  return [arguments] {
    const hir::Graph graph = frontend::import_model(arguments->model, arguments->hints);
    fmt::print("{}", arguments->json ? hir::describe_as_json(graph) : hir::describe_as_text(graph));
    return kDone;
  };
}

}  // namespace itc::cli
