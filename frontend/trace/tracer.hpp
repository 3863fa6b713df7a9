#pragma once

#include <ATen/core/ivalue.h>

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "frontend/trace/adjust.hpp"
#include "frontend/trace/call.hpp"
#include "frontend/trace/layers.hpp"
#include "frontend/trace/memory.hpp"
#include "ir/error.hpp"

namespace itc::frontend {

struct Rule;

using Tensors = std::vector<at::Tensor>;

/// The model has failed on its example, which may have been of the wrong shape or type.
struct RunFailure : UserError {
  using UserError::UserError;
};

struct IndexOutOfRange : RunFailure {
  using RunFailure::RunFailure;
};

/// While it lives, this thread's calls go straight to LibTorch. It is for a reader's own arithmetic on constants.
class Untraced {
 public:
  Untraced();

 private:
  c10::impl::ExcludeDispatchKeyGuard guard_;
};

/// Turns the ATen calls of a running model into a graph. Readers only run the model; LibTorch's dispatcher hands each
/// call to the tracer. A call on constants just runs. Any other runs too, its rule adds nodes, and what those compute
/// is compared with LibTorch's result. An operator without a rule is traced through LibTorch's own decomposition.
class Tracer {
 public:
  /// `batch`, if not null, adjusts each call.
  explicit Tracer(BakedBatch* batch = nullptr) : batch_(batch) {}

  /// Makes `example` an input of the graph.
  void add_input(const std::string& name, at::ScalarType declared_type, const at::Tensor& example);

  /// Runs the model with its calls traced. Throws UserError, naming the layer, if it fails.
  Tensors run(const std::function<Tensors()>& model);

  /// The tidy graph. Throws UserError with all the calls that could not be traced, if the outputs need any.
  [[nodiscard]] hir::Graph finish(const Tensors& outputs);

  // The rest is for readers, while they run.

  /// The tensor to use for one that the file holds.
  [[nodiscard]] at::Tensor parameter(const at::Tensor& stored);
  [[nodiscard]] bool depends_on_input(const c10::IValue& value) const;
  /// The size of axis 0 as a tensor without axes, if it depends on the data; else undefined.
  [[nodiscard]] at::Tensor run_time_length(const at::Tensor& tensor);
  /// The bound of a tensor that run_time_length returned.
  [[nodiscard]] std::optional<int64_t> bound_of(const at::Tensor& length) const;
  /// Notes an operator that cannot even be run, and lets `results` stand in for its results.
  void add_unknown(const std::string& name, const Tensors& results);
  /// Counts a call of an operator or a module against the limit, and returns how many there have been.
  int64_t count_call();
  /// Notes that training has rounded a constant to a grid.
  void set_grid(const at::Tensor& constant, const TrainedGrid& grid);

  Scope scope;

  /// The dispatcher's way in.
  void intercept(const c10::OperatorHandle& op, std::vector<c10::IValue>& stack);

 private:
  struct Refusal {
    std::string op;
    std::string module_path;
    std::string reason;
    hir::ValueId result = 0;
    bool is_partial = false;  ///< Only a result that models seldom read, such as a pool's indices, is missing.
  };
  using Stack = std::vector<c10::IValue>;

  Stack run_constant(Call& call);
  Stack run_live(Call& call);
  Stack decompose(const Call& call);
  Values apply_rule(Call& call, const Rule* rule);
  at::Tensor record(const Call& call, at::Tensor result, const Value& value);
  void write(const Call& call, const at::Tensor& target, const Value& storage, const Value& value);
  Value refuse(const std::string& op, const std::string& reason, const at::Tensor& result, bool is_partial = false);
  void check_refusals(bool only_if_needed) const;

  Builder builder_;
  Layers layers_{builder_};
  Memory memory_;
  BakedBatch* batch_;
  std::vector<Refusal> refusals_;
  std::unordered_map<const c10::TensorImpl*, std::pair<at::Tensor, at::Tensor>> converted_;
  std::unordered_map<const c10::TensorImpl*, std::pair<at::Tensor, int64_t>> bounds_;
  std::string outer_call_;  ///< The name of the call that the model made itself, while it is being traced.
  int64_t calls_ = 0;
};

/// What to say of a model whose next step depends on a tensor's elements.
[[nodiscard]] UserError branches_on_data();
/// What to say of a model that writes to its own buffers.
[[nodiscard]] UserError keeps_state();

}  // namespace itc::frontend
