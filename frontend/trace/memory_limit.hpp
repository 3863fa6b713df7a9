#pragma once

#include <cstdint>

namespace itc::frontend {

/// While it lives, a tensor that would take the heap beyond a limit is a UserError on this thread. No check of
/// arguments could foresee the size of every operator's result.
class MemoryLimit {
 public:
  /// The limit is kMaxWorkingBytes and a few times what is in use now, which is mostly the model's weights.
  MemoryLimit();
  ~MemoryLimit();
  MemoryLimit(const MemoryLimit&) = delete;
  MemoryLimit& operator=(const MemoryLimit&) = delete;

  void check(uint64_t wanted_bytes);

 private:
  MemoryLimit* outer_;
  uint64_t limit_;
  uint64_t unchecked_bytes_ = 0;
};

}  // namespace itc::frontend
