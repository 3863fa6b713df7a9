#pragma once

#include <filesystem>
#include <vector>

#include "ir/hir/graph.hpp"
#include "ir/image_options.hpp"
#include "ir/shape.hpp"

namespace itc::frontend {

/// Where input shapes come from. The first that applies wins: `input_shapes`, the model file, `samples`, a first layer.
struct ShapeHints {
  std::vector<Shape> input_shapes;  ///< One per input, or none.
  std::filesystem::path samples;    ///< May be empty.
  ImageOptions images;
};

/// Reads a model file of any supported kind, told by its content, as a tidy graph in eval mode that has been checked
/// against LibTorch's own result. Throws UserError for a file that it cannot use.
[[nodiscard]] hir::Graph import_model(const std::filesystem::path& file, const ShapeHints& hints = {});

}  // namespace itc::frontend
