#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "frontend/files/archive.hpp"
#include "frontend/files/pickle.hpp"
#include "frontend/trace/tracer.hpp"

namespace itc::frontend {

/// What a model file says about one input.
struct ModelInput {
  static constexpr int64_t kUnknownSize = -1;

  std::string name;
  std::optional<at::ScalarType> type;
  std::optional<Shape> shape;
  Shape free_axes;           ///< Where `shape` is only an example, or kUnknownSize.
  bool is_optional = false;  ///< The model runs with None for it, if it is taken off the list of inputs.
  bool operator==(const ModelInput&) const = default;
};

/// A model file that has been read and can be run.
class Model {
 public:
  virtual ~Model() = default;

  /// Runs the model in eval mode through ATen, and tells the tracer of its parameters and modules.
  [[nodiscard]] virtual Tensors run(Tracer& tracer, const Tensors& arguments) = 0;

  std::vector<ModelInput> inputs;
  std::string first_layer;  ///< The class of the first module with a weight, if the file shows modules.
  Shape first_weight;       ///< The shape of that weight.
};

/// Tells the kind of file by its content. Throws UserError, with the remedy, for one that holds no usable model.
[[nodiscard]] std::unique_ptr<Model> open_model(const std::filesystem::path& file);

[[nodiscard]] std::unique_ptr<Model> open_exported_program(const Archive& archive);
[[nodiscard]] std::unique_ptr<Model> open_torchscript(const std::filesystem::path& file, const Archive& archive);
[[nodiscard]] std::unique_ptr<Model> open_pickled_module(const std::filesystem::path& file);
[[nodiscard]] std::unique_ptr<Model> open_onnx(const std::filesystem::path& file);

/// Says what a file is, and how to make one that can be used.
[[nodiscard]] UserError unusable_file(std::string_view what_it_is);

}  // namespace itc::frontend
