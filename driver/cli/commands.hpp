#pragma once

#include <CLI/CLI.hpp>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "ir/shape.hpp"

namespace itc::cli {

/// The exit statuses.
enum Status : int { kDone = 0, kCheckFailed = 1, kBadInput = 2, kBug = 3 };

struct Failure {
  Status status = kBug;
  std::string message;
};

/// What the exception that is being handled means to the user.
[[nodiscard]] Failure current_failure();

/// What to do once the command line is parsed.
using Action = std::function<Status()>;

// Each declares one command's options on `app`.
[[nodiscard]] Action declare_quantize(CLI::App& app, std::vector<std::string> command);
[[nodiscard]] Action declare_fuzz(CLI::App& app);
[[nodiscard]] Action declare_inspect(CLI::App& app);
[[nodiscard]] Action declare_run(CLI::App& app);
[[nodiscard]] Action declare_tensors(CLI::App& app);
[[nodiscard]] Action declare_verify(CLI::App& app);
[[nodiscard]] Action declare_completion(CLI::App& app);
[[nodiscard]] Action declare_serve(CLI::App& app);

/// What `itc-quant verify FOLDER` does.
[[nodiscard]] Status verify_folder(const std::filesystem::path& folder);

CLI::Option* add_input_shape_option(CLI::App& app, std::vector<Shape>& shapes);

}  // namespace itc::cli
