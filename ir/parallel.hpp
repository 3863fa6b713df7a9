#pragma once

#include <cstdint>
#include <functional>

namespace itc {

/// The cores that this process may use.
[[nodiscard]] int worker_count();

/// Calls `task(0)` to `task(count - 1)` on all cores, and rethrows the error of the lowest index that failed.
/// A call from inside a task runs on the calling thread.
void parallel_for(int64_t count, const std::function<void(int64_t)>& task);

}  // namespace itc
