#include "ir/progress.hpp"

#include <mutex>
#include <utility>

namespace itc {
namespace {

std::mutex mutex;
std::function<void(const ProgressUpdate&)> current_listener;

}  // namespace

void set_progress_listener(std::function<void(const ProgressUpdate&)> listener) {
  const std::scoped_lock lock(mutex);
  current_listener = std::move(listener);
}

Progress::Progress(std::string activity, int64_t total) : activity_(std::move(activity)), total_(total) {}

Progress::~Progress() {
  if (done_ < total_) advance(total_ - done_);
}

void Progress::advance(int64_t steps) {
  const std::scoped_lock lock(mutex);
  done_ += steps;
  if (current_listener) current_listener({activity_, done_, total_, std::chrono::steady_clock::now() - start_});
}

}  // namespace itc
