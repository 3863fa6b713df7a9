#pragma once

// The files that go to the program of harness/, and the one that comes back.

#include <filesystem>
#include <vector>

#include "driver/device/harness/platform.h"
#include "ir/lir/interpreter.hpp"
#include "ir/lir/saved_model.hpp"
#include "ir/write_file.hpp"

namespace itc::device {

struct Run {
  run_record record{};
  std::vector<lir::Result> outputs;
};

void write_harness(const std::filesystem::path& folder, const lir::SavedModel& model,
                   const std::vector<std::vector<lir::Bytes>>& samples);

/// The runs that were written whole.
[[nodiscard]] std::vector<Run> read_runs(const std::filesystem::path& folder, const lir::Program& program);

}  // namespace itc::device
