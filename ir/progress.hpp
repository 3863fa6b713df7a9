#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

namespace itc {

/// How far one piece of long work has come.
struct ProgressUpdate {
  const std::string& activity;
  int64_t done = 0;
  int64_t total = 0;
  std::chrono::duration<double> elapsed;
};

/// Sets who hears of progress in this process; at first nobody does. Calls to the listener never overlap.
void set_progress_listener(std::function<void(const ProgressUpdate&)> listener);

/// Reports one activity from construction to destruction. Threads may share it.
class Progress {
 public:
  Progress(std::string activity, int64_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void advance(int64_t steps = 1);

 private:
  std::string activity_;
  int64_t total_;
  int64_t done_ = 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace itc
