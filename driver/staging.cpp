#include "driver/staging.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <mutex>
#include <ranges>

#include "ir/error.hpp"

namespace itc {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = ".itc-quant-staging-";

/// The order to commit is the stale names, each ended by a slash, and then this.
constexpr char kCommit = '\0';

/// The sockets of the attendants, or 0. One that finds no place here still cleans up, only a moment later.
std::array<std::atomic<int>, 8> attended;

/// Tells an attendant that nothing more comes, and waits for its errno. It is safe in a signal handler.
int dismiss(int socket) {
  shutdown(socket, SHUT_WR);
  int error = ECHILD;
  while (read(socket, &error, sizeof error) < 0 && errno == EINTR) continue;
  return error;
}

void replace_attended(int from, int to) {
  std::ignore = std::ranges::any_of(attended, [&](std::atomic<int>& place) {
    int expected = from;
    return place.compare_exchange_strong(expected, to);
  });
}

/// Signals that the program leaves at their default end it only once the folder is clean.
void handle_signals() {
  const auto replace_default = [](int number, void (*handler)(int)) {
    struct sigaction before{};
    if (sigaction(number, nullptr, &before) == 0 && before.sa_handler == SIG_DFL) std::signal(number, handler);
  };
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    replace_default(number, [](int caught) {
      for (const int socket : attended) {
        if (socket != 0) dismiss(socket);
      }
      std::signal(caught, SIG_DFL);
      std::raise(caught);
    });
  }
  // A file over the size limit is then an error like a full disk.
  replace_default(SIGXFSZ, SIG_IGN);
}

int open_folder(const fs::path& folder) { return open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); }

/// Removes what a power cut has left. A staging folder in use is locked.
void sweep(const fs::path& folder) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (!entry.path().filename().string().starts_with(kPrefix)) continue;
    const int lock = open_folder(entry);
    if (flock(lock, LOCK_EX | LOCK_NB) == 0) fs::remove_all(entry, ignored);
    close(lock);
  }
}

}  // namespace

Staging::Staging(const fs::path& destination) : destination_(weakly_canonical(absolute(destination))) {
  static std::once_flag once;
  std::call_once(once, handle_signals);
  existing_ = destination_;
  while (!exists(existing_)) existing_ = existing_.parent_path();
  create_directories(destination_);
  destination_lock_ = open_folder(destination_);
  lock();
  sweep(destination_);
  std::string pattern = destination_ / fmt::format("{}XXXXXX", kPrefix);
  std::array sockets{-1, -1};
  if (mkdtemp(pattern.data()) != nullptr) {
    path_ = pattern;
    own_lock_ = open_folder(path_);
    flock(own_lock_, LOCK_EX);
    // Two attendants that each inherited the other's socket would wait for ever.
    static std::mutex one_at_a_time;
    const std::scoped_lock turn(one_at_a_time);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) == 0) attendant_ = fork();
  }
  if (attendant_ == 0) {
    close(sockets[0]);
    attend(sockets[1]);
  }
  const int error = errno;
  socket_ = sockets[0];
  close(sockets[1]);
  flock(destination_lock_, LOCK_UN);
  if (attendant_ < 0) {
    finish();
    throw UserError("cannot write in {}: {}", destination.string(), std::strerror(error));
  }
  replace_attended(0, socket_);
}

Staging::~Staging() { finish(); }

std::vector<std::string> Staging::files() const {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

void Staging::lock() const { flock(destination_lock_, LOCK_EX); }

void Staging::commit(const std::vector<std::string>& stale) {
  std::string order;
  for (const std::string& name : stale) order += name + '/';
  order += kCommit;
  send(socket_, order.data(), order.size(), MSG_NOSIGNAL);
  if (const int error = finish(); error != 0) {
    throw UserError("cannot write in {}: {}", destination_.string(), std::strerror(error));
  }
}

int Staging::finish() {
  if (destination_lock_ < 0 && attendant_ < 0) return 0;
  const int error = dismiss(socket_);
  replace_attended(socket_, 0);
  if (error == ECHILD) clean_up();
  flock(destination_lock_, LOCK_UN);
  if (attendant_ > 0) waitpid(std::exchange(attendant_, -1), nullptr, 0);
  for (int* descriptor : {&socket_, &own_lock_, &destination_lock_}) close(std::exchange(*descriptor, -1));
  return error;
}

void Staging::attend(int socket) const {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  setsid();
  std::string order;
  std::array<char, 4096> piece{};
  for (ssize_t got = 0; (got = read(socket, piece.data(), piece.size())) > 0;) order.append(piece.data(), got);
  const int error = order.ends_with(kCommit) ? move_files(order.substr(0, order.size() - 1)) : 0;
  clean_up();
  send(socket, &error, sizeof error, MSG_NOSIGNAL);
  _exit(0);
}

int Staging::move_files(const std::string& stale) const try {
  // Only a new name can need room on the disk, so those go first, while all can still be undone.
  std::vector<std::string> names = files();
  const auto is_new = [&](const std::string& name) { return !exists(symlink_status(destination_ / name)); };
  const size_t new_names = std::ranges::partition(names, is_new).begin() - names.begin();
  for (size_t i = 0; i < names.size(); ++i) {
    if (std::rename((path_ / names[i]).c_str(), (destination_ / names[i]).c_str()) == 0) continue;
    const int error = errno;
    for (size_t undone = 0; undone < i && i <= new_names; ++undone) unlink((destination_ / names[undone]).c_str());
    return error;
  }
  for (const auto name : std::views::split(stale, '/'))
    unlink((destination_ / fs::path(name.begin(), name.end())).c_str());
  return 0;
} catch (const fs::filesystem_error& fault) {
  return fault.code().value();
}

void Staging::clean_up() const {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
  fs::path folder = destination_.has_filename() ? destination_ : destination_.parent_path();
  while (!fs::equivalent(folder, existing_, ignored) && rmdir(folder.c_str()) == 0) folder = folder.parent_path();
}

}  // namespace itc
