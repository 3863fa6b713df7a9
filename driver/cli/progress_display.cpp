#include "driver/cli/progress_display.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>

#include "ir/progress.hpp"

namespace itc::cli {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

std::string time_left(const ProgressUpdate& update) {
  const auto ahead = static_cast<double>(update.total - update.done) / static_cast<double>(update.done);
  const auto seconds = static_cast<int64_t>(std::ceil(update.elapsed.count() * ahead));
  return seconds < 90 ? fmt::format("{} s left", seconds) : fmt::format("{} min left", (seconds + 30) / 60);
}

std::string bar_for(const ProgressUpdate& update) {
  winsize window{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  const int64_t columns = window.ws_col == 0 ? 80 : window.ws_col;
  const int64_t cells = std::clamp<int64_t>(columns - 50, 5, 30);
  const std::string line =
      fmt::format("{} [{:-<{}}] {:>3} %, {}", update.activity, std::string(cells * update.done / update.total, '#'),
                  cells, 100 * update.done / update.total, time_left(update));
  // A line that wraps could not be drawn over.
  return line.substr(0, columns - 1);
}

class Display {
 public:
  void operator()(const ProgressUpdate& update) {
    if (update.elapsed < (is_terminal_ ? 300ms : 1s) || update.done == 0) return;
    if (update.done >= update.total) {
      if (is_terminal_ && next_ != Clock::time_point()) std::fputs("\r\33[K", stderr);
      next_ = {};
    } else if (const Clock::time_point now = Clock::now(); now >= next_) {
      next_ = now + (is_terminal_ ? 100ms : 10s);
      const std::string text = is_terminal_ ? fmt::format("\r{}\33[K", bar_for(update))
                                            : fmt::format("{}: {} %, {}\n", update.activity,
                                                          100 * update.done / update.total, time_left(update));
      std::fputs(text.c_str(), stderr);
    }
  }

 private:
  static bool can_redraw() {
    const char* terminal = std::getenv("TERM");
    return isatty(STDERR_FILENO) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
  }

  bool is_terminal_ = can_redraw();
  Clock::time_point next_;
};

}  // namespace

void show_progress() { set_progress_listener(Display()); }

}  // namespace itc::cli
