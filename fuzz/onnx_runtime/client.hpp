#pragma once

#include <ATen/core/Tensor.h>
#include <sys/types.h>

#include <cstdio>
#include <filesystem>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace itc::fuzz {

/// ONNX Runtime in one long-lived Python process: $ITC_PYTHON, or else python3. Threads may share it.
class OnnxRuntime {
 public:
  using Tensors = std::vector<at::Tensor>;

  OnnxRuntime();
  ~OnnxRuntime();
  OnnxRuntime(const OnnxRuntime&) = delete;
  OnnxRuntime& operator=(const OnnxRuntime&) = delete;

  /// Why it cannot run on this machine, with what to install; nothing if it can.
  [[nodiscard]] const std::optional<std::string>& obstacle() const { return obstacle_; }

  /// The model's outputs for each set of inputs. A model with a dynamic batch axis also runs on all of them at once,
  /// and each sample's share of those outputs is appended. Throws std::runtime_error with what ONNX Runtime said.
  [[nodiscard]] std::vector<Tensors> run(const std::filesystem::path& model, const std::vector<Tensors>& samples);

 private:
  bool start();
  void stop();
  void send(std::string_view bytes) const;
  std::string receive_line();
  at::Tensor receive_tensor();

  std::mutex mutex_;
  std::optional<std::string> obstacle_;
  pid_t process_ = 0;
  std::FILE* socket_ = nullptr;
};

}  // namespace itc::fuzz
