#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "export/c/storage.hpp"
#include "export/c/target.hpp"

namespace itc::c {

/// How the calls of a kernel read one input.
struct Feed {
  std::optional<lir::Window> rows;  ///< The rows that each output row reads; otherwise any part may be read.
  int64_t advance = 0;              ///< Without `rows`: bytes from one call's pointer to the next.
};

/// One way to run a node: a kernel, and how it is called.
struct Way {
  enum class Form : uint8_t { View, Whole, Rows, Cut };

  Form form = Form::Whole;
  const lir::Node* node = nullptr;
  Kernel kernel;
  std::vector<Feed> feeds;  ///< One per input.
  int64_t images = 1;
  int64_t output_rows = 1;  ///< Per image.
  int64_t rows_per_call = 1;
  /// These include the code around the kernel.
  int64_t cycles = 0;
  int64_t flash_bytes = 0;
  int64_t stack_bytes = 0;
  std::shared_ptr<const void> cut;  ///< Keeps the site of a node that was cut alive.

  [[nodiscard]] int64_t calls_per_image() const { return (output_rows + rows_per_call - 1) / rows_per_call; }
  [[nodiscard]] bool can_chain() const { return output_rows > 1 && images == 1; }
};

/// The ways to run each node, by time. There is always one that needs no chain.
[[nodiscard]] std::vector<std::vector<Way>> list_ways(const lir::Program& program, const Storage& storage,
                                                      const Target& target);

/// Bounds the Thumb-2 code that calls a kernel.
[[nodiscard]] int64_t step_code_bytes(const Way& way);

}  // namespace itc::c
