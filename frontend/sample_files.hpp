#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "ir/hir/samples.hpp"
#include "ir/shape.hpp"

namespace itc::frontend {

/// What a model expects of one input.
struct InputSpec {
  std::string name;
  at::ScalarType type = at::kFloat;  ///< kFloat, kLong or kBool.
  Shape shape;                       ///< Of one sample, with its batch axis.
};

/// Opens samples for the given inputs. Throws UserError if they do not fit, now or when the faulty ones are read.
[[nodiscard]] hir::Samples open_samples(const std::filesystem::path& data, const std::vector<InputSpec>& inputs);

void write_npz(const std::filesystem::path& file, const std::vector<std::pair<std::string, at::Tensor>>& arrays);

}  // namespace itc::frontend
