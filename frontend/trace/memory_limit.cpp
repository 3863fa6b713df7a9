#include "frontend/trace/memory_limit.hpp"

#include <c10/core/CPUAllocator.h>
#include <malloc.h>

#include <utility>

#include "frontend/files/limits.hpp"

namespace itc::frontend {
namespace {

/// Weights may be widened from 16 bits, transposed and folded.
constexpr uint64_t kCopiesOfWeights = 5;
/// Measuring the heap takes too long to do it for each tensor.
constexpr uint64_t kBytesBetweenChecks = uint64_t{1} << 27;

thread_local MemoryLimit* active_limit = nullptr;

uint64_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

class CheckingAllocator final : public c10::Allocator {
 public:
  CheckingAllocator() { c10::SetCPUAllocator(this); }

  c10::DataPtr allocate(size_t bytes) override {
    if (active_limit != nullptr) active_limit->check(bytes);
    return usual_->allocate(bytes);
  }
  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return usual_->raw_deleter(); }
  void copy_data(void* target, const void* source, size_t bytes) const override {
    usual_->copy_data(target, source, bytes);
  }

 private:
  c10::Allocator* usual_ = c10::GetCPUAllocator();
};

}  // namespace

MemoryLimit::MemoryLimit()
    : outer_(std::exchange(active_limit, this)), limit_(kMaxWorkingBytes + kCopiesOfWeights * heap_bytes()) {
  // Tensors keep a pointer to it, even at exit.
  [[maybe_unused]] static const CheckingAllocator* const allocator = new CheckingAllocator;
}

MemoryLimit::~MemoryLimit() { active_limit = outer_; }

void MemoryLimit::check(uint64_t wanted_bytes) {
  unchecked_bytes_ += wanted_bytes;
  if (wanted_bytes < limit_ && unchecked_bytes_ < kBytesBetweenChecks) return;
  unchecked_bytes_ = 0;
  if (wanted_bytes < limit_ && heap_bytes() + wanted_bytes < limit_) return;
  throw UserError("running it on one sample takes more than the limit of {} MiB; use a smaller input", limit_ >> 20);
}

}  // namespace itc::frontend
