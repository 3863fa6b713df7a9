#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <string>
#include <vector>

#include "ir/hir/samples.hpp"
#include "ir/image_options.hpp"
#include "ir/shape.hpp"

namespace itc::frontend {

/// What a model expects of one input.
struct InputSpec {
  std::string name;
  at::ScalarType type = at::kFloat;  ///< kFloat, kLong or kBool.
  Shape shape;                       ///< Of one sample, with its batch axis.
};

struct OpenedSamples : hir::Samples {
  std::vector<std::string> notes;         ///< For the user: what was passed over or assumed.
  std::vector<std::string> column_names;  ///< Those of a table's header that feed the inputs.
  bool are_images = false;
};

/// Opens a file or folder of samples, as docs/samples.md describes them, for the given inputs. Throws UserError if they
/// do not fit, now or when the faulty ones are read. A table that has all `column_names` gives those, in that order.
[[nodiscard]] OpenedSamples open_samples(const std::filesystem::path& data, const std::vector<InputSpec>& inputs,
                                         const ImageOptions& images = {},
                                         const std::vector<std::string>& column_names = {});

/// For a user who gave options for images along with other samples.
[[nodiscard]] std::string note_on_no_images(const std::filesystem::path& data);

struct ArrayHeader {
  at::ScalarType type = at::kFloat;
  Shape shape;
};

/// The arrays that would feed the inputs with those names, for a model that does not tell its shapes.
[[nodiscard]] std::vector<ArrayHeader> peek_samples(const std::filesystem::path& data,
                                                    const std::vector<std::string>& names, const ImageOptions& images);

void write_npz(const std::filesystem::path& file, const std::vector<std::pair<std::string, at::Tensor>>& arrays);

}  // namespace itc::frontend
