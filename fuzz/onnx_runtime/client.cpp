#include "fuzz/onnx_runtime/client.hpp"

#include <ATen/ATen.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <iterator>
#include <sstream>

#include "ir/shape.hpp"

namespace itc::fuzz {
namespace {

constexpr const char* kServer =
#include "server.inc"
    ;

const char* python() {
  const char* chosen = std::getenv("ITC_PYTHON");
  return chosen != nullptr ? chosen : "python3";
}

Shape numbers_in(const std::string& line) {
  std::istringstream words(line);
  return {std::istream_iterator<int64_t>(words), {}};
}

}  // namespace

OnnxRuntime::OnnxRuntime() {
  if (start()) return;
  obstacle_ = fmt::format("{} cannot import onnxruntime; install that package, or set ITC_PYTHON", python());
}

OnnxRuntime::~OnnxRuntime() { stop(); }

bool OnnxRuntime::start() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return false;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addchdir_np(&actions, "/");  // Python would import from the current folder.
  const std::array<const char*, 4> words{python(), "-c", kServer, nullptr};
  if (posix_spawnp(&process_, words[0], &actions, nullptr, const_cast<char* const*>(words.data()), environ) != 0) {
    process_ = 0;
  }
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  socket_ = fdopen(ends[0], "rb");
  if (receive_line() == "ready") return true;
  stop();
  return false;
}

void OnnxRuntime::stop() {
  if (socket_ != nullptr) std::fclose(std::exchange(socket_, nullptr));
  if (process_ != 0) waitpid(std::exchange(process_, 0), nullptr, 0);
}

void OnnxRuntime::send(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(fileno(socket_), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0) return;  // The missing answer tells.
    bytes.remove_prefix(sent);
  }
}

std::string OnnxRuntime::receive_line() {
  std::string line;
  for (int letter = std::fgetc(socket_); letter != EOF && letter != '\n'; letter = std::fgetc(socket_)) {
    line += static_cast<char>(letter);
  }
  return line;
}

at::Tensor OnnxRuntime::receive_tensor() {
  const Shape header = numbers_in(receive_line());
  at::Tensor tensor = at::empty(at::IntArrayRef(header).slice(1), static_cast<at::ScalarType>(header.at(0)));
  if (std::fread(tensor.data_ptr(), 1, tensor.nbytes(), socket_) != tensor.nbytes()) {
    throw std::runtime_error("ONNX Runtime's answer is cut short");
  }
  return tensor;
}

std::vector<OnnxRuntime::Tensors> OnnxRuntime::run(const std::filesystem::path& model,
                                                   const std::vector<Tensors>& samples) {
  const std::scoped_lock lock(mutex_);
  if (socket_ == nullptr && !start()) throw std::runtime_error(obstacle_.value_or("ONNX Runtime does not start again"));
  const std::string path = std::filesystem::absolute(model).string();
  send(fmt::format("{} {} {}\n{}", path.size(), samples.size(), samples.front().size(), path));
  for (const Tensors& sample : samples) {
    for (const at::Tensor& tensor : sample) {
      const at::Tensor dense = tensor.contiguous();
      send(fmt::format("{} {}\n", static_cast<int>(dense.scalar_type()), fmt::join(dense.sizes(), " ")));
      send({static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()});
    }
  }
  const std::string answer = receive_line();
  if (answer.empty()) {
    stop();
    throw std::runtime_error("ONNX Runtime crashed");
  }
  if (answer.starts_with('!')) throw std::runtime_error("ONNX Runtime says:" + answer.substr(1));
  const Shape counts = numbers_in(answer);
  std::vector<Tensors> results(counts.at(0), Tensors(counts.at(1)));
  for (Tensors& result : results) std::ranges::generate(result, [&] { return receive_tensor(); });
  return results;
}

}  // namespace itc::fuzz
