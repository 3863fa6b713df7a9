#pragma once

// A PyTorch model as a list of ATen calls, with what LibTorch computes for every value on a few samples.

#include <ATen/core/Tensor.h>
#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "ir/shape.hpp"

namespace itc::fuzz {

inline constexpr int64_t kSampleCount = 6;

/// A position in Model::values.
struct Ref {
  int id = 0;
  bool operator==(const Ref&) const = default;
};
using Refs = std::vector<Ref>;

/// Leaves an argument out, so that it takes its default; None if it has none.
struct Default {};

using Argument = std::variant<Default, Ref, Refs, bool, int, int64_t, double, const char*, Shape, at::ScalarType>;
using Arguments = std::vector<Argument>;

struct Value {
  enum class Role : uint8_t { Input, Constant, Tensor, Number };
  Role role = Role::Tensor;
  std::vector<at::Tensor> samples;  ///< kSampleCount of them. A Number, which `item` gives, is a tensor without axes.
  bool depends_on_input = true;
  bool has_length = false;  ///< Its size depends on the data.
};

struct Call {
  std::string target;  ///< Without the namespace, such as "add.Tensor".
  Arguments arguments;
  Refs results;
  std::string op;  ///< The registry's operator that made the call.
};

struct Model {
  std::vector<Value> values;
  std::vector<Call> calls;
  Refs outputs;

  [[nodiscard]] const Value& operator[](Ref ref) const { return values[ref.id]; }

  /// The leaves of this role that a call reads.
  [[nodiscard]] Refs leaves(Value::Role role) const;
  /// Drops the calls that no output needs.
  void prune();
};

[[nodiscard]] Refs operands_of(const Call& call);
[[nodiscard]] const c10::FunctionSchema& schema_of(const Call& call);

/// Has LibTorch run the call, and returns every tensor or number that it gives. `read` gives the operands.
[[nodiscard]] std::vector<at::Tensor> execute(const Model& model, const Call& call,
                                              const std::function<at::Tensor(Ref)>& read);

/// The name of a value in the model's file and listing.
[[nodiscard]] std::string name_of(const Model& model, Ref ref);

/// The model as Python-like text.
[[nodiscard]] std::string listing(const Model& model);

}  // namespace itc::fuzz
