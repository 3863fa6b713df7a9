#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/lir/program.hpp"

namespace itc::c {

/// One sample in stored order, and what the interpreter makes of it.
struct SelfTest {
  std::vector<lir::Bytes> inputs;
  std::vector<lir::Bytes> outputs;
};

struct Options {
  std::string name;  ///< The files' prefix. Symbols use it with anything that C forbids replaced.
  std::string target = "generic";
  std::optional<int64_t> ram_budget;    ///< For arena and stack together; cycles are traded to meet it.
  std::optional<int64_t> flash_budget;  ///< For code and constants together; likewise.
  std::optional<SelfTest> self_test;    ///< Compiled only where the user defines NAME_SELF_TEST.
};

/// What one node costs on the target. Cycles are estimates, and 0 where the target has no cost model.
struct NodeCost {
  int64_t cycles = 0;
  int64_t flash_bytes = 0;
  int64_t live_ram_bytes = 0;  ///< The part of the arena in use while it runs.
};

/// A buffer of the arena, and the steps during which it is in use.
struct Block {
  std::string name;  ///< Of its tensor; for scratch, of its step.
  int64_t offset = 0;
  int64_t bytes = 0;
  int first_step = 0;
  int last_step = 0;
  bool is_scratch = false;
};

/// Stack and flash are upper estimates for GCC at -O2. Over a budget, this is the smallest that could be reached.
struct Cost {
  int64_t arena_bytes = 0;
  int64_t stack_bytes = 0;
  int64_t flash_bytes = 0;
  std::vector<NodeCost> nodes;     ///< One per node of the program.
  std::vector<std::string> steps;  ///< The layers as they run. Those that take turns are one step, joined by " + ".
  std::vector<Block> blocks;
};

struct Source {
  std::string header;
  std::string code;
  Cost cost;
};

/// The names that --target takes, apart from `host`.
[[nodiscard]] std::vector<std::string_view> target_names();

/// The best target that this machine runs.
[[nodiscard]] std::string_view host_target();

/// The weight widths that each take less flash on a target than the next wider one, in rising order.
[[nodiscard]] std::vector<int> stored_weight_bits(std::string_view target);

/// The prefix of the C symbols for a model's name.
[[nodiscard]] std::string symbol_prefix(std::string_view name);

[[nodiscard]] Source emit(const lir::Program& program, const Options& options);

}  // namespace itc::c
