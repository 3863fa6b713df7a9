#pragma once

// What a target supplies: kernels for the nodes that it accelerates. Choosing among them, scheduling and planning
// memory are shared, and every node that a target passes over runs on its portable kernel.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "export/c/unit.hpp"
#include "ir/lir/program.hpp"

namespace itc::c {

/// A node that needs a kernel. In a chain of layers that run line by line, a node without a sliding window is cut down
/// to one row, and then comes with a small program of its own.
struct Site {
  const lir::Program& program;
  const lir::Node& node;

  [[nodiscard]] const lir::Tensor& input(size_t index = 0) const { return program.tensors[node.inputs[index]]; }
  [[nodiscard]] const lir::Tensor& output(size_t index = 0) const { return program.tensors[node.outputs[index]]; }
};

/// The C expressions that a kernel's call works on. Pointers are to void. One to a tensor or a row is aligned
/// to gcd(4, its size in bytes); the scratch has the target's alignment. Nothing past an operand may be touched.
struct Operands {
  /// Asking for a constant input puts it into the file, so a kernel that packs its weights must not ask for them.
  /// For a row kernel, input 0 is a `const void *const *`: for each output row, its `rows.kernel` input rows.
  std::function<std::string(size_t)> input;
  std::vector<std::string> outputs;
  std::string scratch;
  std::string row;        ///< For a row kernel: the first output row of this call, within its image.
  std::string row_count;  ///< Likewise: the rows to write, fewer than `Kernel::rows` only at the end of an image.
};

/// One way to run a site. Making it must be cheap; packing and generating belong in `write`, which runs only if chosen.
struct Kernel {
  /// 0 if one call runs the whole site. Else a row kernel, for Conv and Pool: a call writes this many adjacent output
  /// rows from pointers to input rows, and so can run on whole tensors or on ring buffers.
  int64_t rows = 0;
  /// For a row kernel of a Conv: rows of padding point to a row of pad values. Otherwise their pointers are null.
  bool reads_pad_rows = false;
  /// For a whole kernel: the output may overlap an input, if it starts at least this many bytes below it. This holds
  /// for input 0 of a Conv or Pool, and for other nodes' inputs that are read in order and no smaller than the output.
  std::optional<int64_t> lead;

  int64_t cycles = 0;         ///< For all calls on the site together.
  int64_t flash_bytes = 0;    ///< Code and constants, roughly: this steers the choice, and Unit does the accounting.
  int64_t scratch_bytes = 0;  ///< Holds nothing between calls.
  int64_t stack_bytes = 0;    ///< An upper bound for GCC at -O2.

  /// Adds what the kernel needs to the file and returns the C statements of one call.
  std::function<std::string(Unit&, const Operands&)> write;
  bool can_fail = false;  ///< The statements may `return` a status other than 0.
};

struct Target {
  std::string_view name;
  int64_t alignment = 8;  ///< Of the arena, the scratch and constants: from 8 to 64.
  /// Without a budget, the plan with the least cycles * ram^ram_weight * flash^flash_weight wins.
  double ram_weight = 0.2;
  double flash_weight = 0.2;
  /// Without a budget, speed may add at most these shares to the least RAM and to the flash of the smallest kernels.
  std::optional<double> ram_growth;
  std::optional<double> flash_growth;
  /// The weight widths below 8 that take less flash than the next wider one.
  std::vector<int> packed_bits;
  /// Scales the cycle estimates of portable kernels, which are those of a Cortex-M4.
  double portable_cycles = 1;
  /// Scales the size estimates of portable kernels and of the code between kernels, which are those of Thumb-2.
  double code_size = 1;
  bool reports_cycles = true;  ///< False where estimates only rank kernels.
  /// The target's own kernels for a site, if any. They may keep a copy of the site.
  std::function<std::vector<Kernel>(const Site&)> kernels;
};

/// Throws UserError for an unknown name.
[[nodiscard]] const Target& find_target(std::string_view name);

}  // namespace itc::c
