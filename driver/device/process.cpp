#include "driver/device/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <future>
#include <ranges>

#include "ir/error.hpp"

namespace itc::device {
namespace {

constexpr const char* kLog = "printed.txt";

pid_t spawn(const Command& command, const std::filesystem::path& folder) {
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  const std::filesystem::path log = folder / kLog;
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  // `env` changes the folder, since the C library that we build against is too old to do it here.
  Command change{"/usr/bin/env", "-C", folder.string(), "--"};
  for (std::string& word : std::views::reverse(change)) words.insert(words.begin(), word.data());
  pid_t child = 0;
  const int error = posix_spawn(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw UserError("cannot start {}: {}", command[0], std::strerror(error));
  return child;
}

std::string start_of(const std::filesystem::path& file) {
  std::string text(2000, '\0');
  text.resize(std::ifstream(file).read(text.data(), std::ssize(text)).gcount());
  while (text.ends_with('\n')) text.pop_back();
  return text;
}

}  // namespace

bool is_on_path(const std::string& program) {
  const char* path = std::getenv("PATH");
  return path != nullptr && std::ranges::any_of(std::views::split(std::string_view(path), ':'), [&](auto folder) {
           return access((std::filesystem::path(folder.begin(), folder.end()) / program).c_str(), X_OK) == 0;
         });
}

std::optional<std::string> run_program(const Command& command, const std::filesystem::path& folder,
                                       std::chrono::seconds limit) {
  const pid_t child = spawn(command, folder);
  // The child is left unreaped, so that its id is still its own if it must be killed.
  const auto ended = std::async(std::launch::async, [child] {
    siginfo_t info;
    while (waitid(P_PID, child, &info, WEXITED | WNOWAIT) != 0 && errno == EINTR) continue;
  });
  const bool is_late = ended.wait_for(limit) == std::future_status::timeout;
  if (is_late) kill(child, SIGKILL);
  ended.wait();
  int status = 0;
  waitpid(child, &status, 0);
  if (is_late) return fmt::format("{} did not end within {} s", command[0], limit.count());
  if (status == 0) return std::nullopt;
  const std::string how =
      WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : fmt::format("status {}", WEXITSTATUS(status));
  const std::string printed = start_of(folder / kLog);
  return fmt::format("{} failed ({}){}{}", command[0], how, printed.empty() ? "" : ":\n", printed);
}

TemporaryFolder::TemporaryFolder() {
  std::error_code error;
  std::string pattern = std::filesystem::temp_directory_path(error) / "itc-quant-XXXXXX";
  if (error || mkdtemp(pattern.data()) == nullptr) {
    throw UserError("cannot make a temporary folder: {}; set TMPDIR to a folder that you may write to",
                    error ? error.message() : std::strerror(errno));
  }
  path_ = std::filesystem::absolute(pattern);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace itc::device
