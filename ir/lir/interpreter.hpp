#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "ir/lir/isa.hpp"
#include "ir/lir/program.hpp"

namespace itc::lir {

/// One output of one sample. Only the first `rows` of axis 0 count where its size depends on the data.
struct Result {
  Bytes data;
  int64_t rows = 0;
};

/// Runs a verified program, which must outlive it, with integers only. Threads may share it.
class Interpreter {
 public:
  /// Sees each input, and each node's outputs as they are written.
  using Observer = std::function<void(TensorId, std::span<const std::byte>)>;

  /// This machine must run the instruction set. All give the same bits.
  explicit Interpreter(const Program& program, Isa isa = host_isa());
  ~Interpreter();

  /// Runs one sample, given one dense tensor per input in stored order. Throws UserError for an index out of range.
  [[nodiscard]] std::vector<Result> run(const std::vector<Bytes>& inputs, const Observer& observer = {}) const;

 private:
  struct Plan;
  std::unique_ptr<Plan> plan_;
};

}  // namespace itc::lir
