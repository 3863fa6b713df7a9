#pragma once

// What the forward methods of torch.nn's modules do, for modules that were pickled without their code.

#include <functional>
#include <string>
#include <vector>

#include "frontend/files/pickle.hpp"
#include "frontend/trace/tracer.hpp"

namespace itc::frontend {

/// A pickled module during one run of its model.
class StockModule {
 public:
  StockModule(Tracer& tracer, const Pickled& model) : tracer_(tracer), object_(model) {}

  /// Runs forward. Tuples are flat, in and out.
  Tensors operator()(const Tensors& arguments) const;
  at::Tensor operator()(const at::Tensor& x) const;

  [[nodiscard]] std::string type() const;
  /// An attribute, parameter or buffer; None if there is none.
  [[nodiscard]] c10::IValue attribute(const std::string& name) const;
  /// Undefined for None.
  [[nodiscard]] at::Tensor tensor(const std::string& name) const;
  [[nodiscard]] int64_t integer(const std::string& name) const { return attribute(name).toScalar().toLong(); }
  [[nodiscard]] double real(const std::string& name) const { return attribute(name).toScalar().toDouble(); }
  [[nodiscard]] bool flag(const std::string& name) const { return !attribute(name).isNone() && real(name) != 0; }
  [[nodiscard]] Shape integers(const std::string& name) const;

  [[nodiscard]] bool has_child(const std::string& name) const;
  [[nodiscard]] StockModule child(const std::string& name) const;
  [[nodiscard]] std::vector<StockModule> children() const;

  /// Calls an ATen operator. Each argument that is not given is the attribute of its name, or else its default.
  Tensors call(const std::string& op, const std::map<std::string, c10::IValue>& given) const;

 private:
  StockModule(const StockModule& parent, const std::string& name, const Pickled& object);

  /// A weight that a hook of torch.nn.utils computes before each call, or undefined.
  [[nodiscard]] at::Tensor recomputed(const std::string& name) const;

  Tracer& tracer_;
  const Pickled& object_;
  std::string path_;
  int64_t depth_ = 0;
};

struct Forward {
  std::string_view classes;  ///< Separated by spaces.
  std::function<Tensors(const StockModule&, const Tensors&)> run;
  std::vector<std::string> arguments = {"input"};
};

/// The forward method of a pickled module, or null if its class is not torch.nn's or is not read.
[[nodiscard]] const Forward* find_forward(const Pickled& module);

// The table's parts.
[[nodiscard]] std::vector<Forward> layer_forwards();
[[nodiscard]] std::vector<Forward> sequence_forwards();

/// A module's submodules with their names, in order. One may be None.
[[nodiscard]] std::span<const std::pair<Pickled*, Pickled*>> submodules(const Pickled& module);
/// The name of the first hook that changes the module's forward in a way that is not known, if there is one.
[[nodiscard]] std::optional<std::string> unknown_hook(const Pickled& module);

}  // namespace itc::frontend
