#include "frontend/trace/unsupported.hpp"

#include <fmt/ranges.h>

#include <ranges>

#include "ir/error.hpp"

namespace itc::frontend {

void UnsupportedOperators::add(const std::string& op, const std::string& module_path, const std::string& reason) {
  std::vector<std::string>& layers = layers_[{op, reason}];
  if (layers.empty() || layers.back() != layer_name(module_path)) layers.push_back(layer_name(module_path));
}

void UnsupportedOperators::refuse_if_any() const {
  constexpr size_t kLayersNamed = 20;
  if (layers_.empty()) return;
  std::string list;
  for (const auto& [kind, layers] : layers_) {
    // The name comes from the file, and may hold control characters.
    const std::string op = fmt::format("{:?}", kind.first);
    list += fmt::format("\n  {} in {}", op.substr(1, op.size() - 2),
                        fmt::join(layers | std::views::take(kLayersNamed), ", "));
    if (layers.size() > kLayersNamed) list += fmt::format(" and {} more", layers.size() - kLayersNamed);
    if (!kind.second.empty()) list += ": " + kind.second;
  }
  throw UserError(
      "these operators are not supported:{}\nReplace them with those in docs/operators.md, or move them out of the "
      "model.",
      list);
}

std::string layer_name(const std::string& module_path) {
  return module_path.empty() ? "the model's own forward" : fmt::format("{:?}", module_path);
}

}  // namespace itc::frontend
