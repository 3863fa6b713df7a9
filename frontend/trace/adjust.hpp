#pragma once

// Changes made to a call before it runs.

#include <vector>

#include "frontend/trace/call.hpp"

namespace itc::frontend {

/// Switches off what a model saved in train mode does differently.
void use_eval_mode(Call& call);

/// Makes the call compute in float32 on the CPU, whatever the model was saved for.
void use_float32(Call& call);

/// Whether the call is a view that these strides do not allow. Those of the device and the example that the model was
/// saved with did.
[[nodiscard]] bool needs_copy_to_view(const Call& call);

/// Throws UserError for a call that would reach outside the process or ask for a tensor beyond the limits.
void check_harmless(const Call& call);

/// Guesses how a batch size that the file has baked into its calls reads for a batch of one. The model is run at the
/// file's batch size first, and then at one; the caller has to prove the result.
class BakedBatch {
 public:
  explicit BakedBatch(int64_t size) : size_(size) {}

  void start_batch_of_one() { is_replaying_ = true; }
  void adjust(Call& call);

 private:
  int64_t size_;
  bool is_replaying_ = false;
  std::vector<Shape> reshaped_;  ///< What each reshape was given at the file's batch size.
  size_t next_ = 0;
};

}  // namespace itc::frontend
