#pragma once

#include <ATen/core/ivalue.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "frontend/trace/call.hpp"

namespace itc::frontend {

/// One call of one of the model's modules.
struct Scope {
  std::string path;
  std::string type;  ///< The class's name, if the file shows it.
  int64_t call = 0;  ///< Tells two calls of one module apart.
  /// The module's attribute or parameter of that name, or None.
  std::function<c10::IValue(const std::string&)> attribute = [](const std::string&) { return c10::IValue(); };
};

/// Groups nodes into the layers that the user wrote: one for each call, or for each MultiheadAttention module.
class Layers {
 public:
  explicit Layers(Builder& builder) : builder_(builder) {}

  /// Makes the builder add to the layer of a call that the model makes itself.
  void open(const Call& call, const Scope& scope);
  /// Takes the layer's kind and parameters from the call, once its rule has run.
  void close(const Call& call, const Scope& scope);
  /// Keeps the limits of an embedding_renorm_ for the embedding that follows it.
  void note_renorm(const Call& call);

  /// A layer for the nodes that only the outputs need.
  hir::LayerId open_output();

  /// Drops the layers without nodes, and gives the others their ids.
  void finish();

 private:
  void describe_attention(const Call& call, const Scope& scope);

  Builder& builder_;
  std::vector<bool> is_whole_module_;
  std::optional<std::pair<std::string, int64_t>> attention_;  ///< The path and call of the open attention layer.
  int attention_concats_ = 0;
  Params renorm_;
};

}  // namespace itc::frontend
