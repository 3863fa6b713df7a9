#pragma once

#include <filesystem>
#include <vector>

#include "ir/lir/interpreter.hpp"
#include "ir/lir/saved_model.hpp"

namespace itc {

/// An integer model that takes and gives real numbers. Threads may share it.
class Model {
 public:
  /// Opens an .itc file, or the one in a folder that the quantizer wrote.
  explicit Model(const std::filesystem::path& folder_or_file);

  /// Runs one sample, given the elements of each input in the model's axis order.
  [[nodiscard]] std::vector<std::vector<float>> run(const std::vector<std::vector<float>>& inputs) const;

  [[nodiscard]] const lir::SavedModel& saved() const { return saved_; }

  /// For the integers themselves.
  [[nodiscard]] const lir::Interpreter& interpreter() const { return interpreter_; }

 private:
  lir::SavedModel saved_;
  lir::Interpreter interpreter_;
};

}  // namespace itc
