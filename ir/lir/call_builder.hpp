#pragma once

// What the bindings of nodes to kernels share.

#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "ir/lir/elements.hpp"
#include "ir/lir/kernel_call.hpp"
#include "kernels/portable/axis.h"
#include "kernels/portable/walk.h"
#include "kernels/portable/window.h"

/// Sets a member of a CallBuilder's parameter struct, and records it under its name for the C emitter.
#define ITC_SET(builder, member, ...) (builder).set(#member, (builder).params.member, __VA_ARGS__)

namespace itc::lir {

/// Loops over several views of one shape, with the axes that are contiguous in all of them merged.
struct Walk {
  /// The last `kept` axes stay as they are.
  Walk(const Shape& full_shape, std::vector<View> full_views, int kept = 0);

  /// The `axes` argument of kernels/portable/walk.h.
  [[nodiscard]] KernelCall::Argument axes() const;

  Shape shape;  ///< Has at least two axes.
  std::vector<View> views;
};

template <class Values>
[[nodiscard]] KernelCall::Array make_array(std::string name, const Values& values, int element_size) {
  return {std::move(name), element_size, encode(std::vector<int64_t>(values.begin(), values.end()), element_size)};
}

/// Has elements of 4 bytes if all values fit, else of 8.
[[nodiscard]] KernelCall::Array make_wide_array(std::string name, std::span<const int64_t> values);

class FieldRecorder {
 public:
  template <class Integer>
    requires std::is_integral_v<Integer>
  void set(const std::string& name, Integer& member, int64_t value) {
    member = static_cast<Integer>(value);
    if (value != 0 || fields_.empty()) fields_.push_back({name, value});
  }
  void set(const std::string& name, itc_input& member, const Tensor& tensor);
  void set(const std::string& name, itc_output& member, const Tensor& tensor);
  void set(const std::string& name, itc_window& member, const Window& window);
  void set(const std::string& name, itc_axis& member, const Axis& axis);
  void set(const std::string& name, itc_walk& member, const Shape& shape);
  void set(const std::string& name, itc_view& member, const Tensor& tensor, const View& view);

 protected:
  std::vector<KernelCall::Field> fields_;
};

template <class Params>
class CallBuilder : public FieldRecorder {
 public:
  /// Takes one KernelCall::Argument for each of the function's pointers.
  template <class Status, class... Pointers, class... Arguments>
  [[nodiscard]] KernelCall finish(std::string kernel, std::string header,
                                  Status (*function)(const Params*, Pointers...), int64_t scratch_bytes,
                                  Arguments... arguments) {
    static_assert(sizeof...(Pointers) == sizeof...(Arguments) && sizeof...(Pointers) <= KernelCall::kMaxArguments);
    KernelCall call{std::move(kernel), std::move(header),      std::move(fields_), {},
                    scratch_bytes,     !std::is_void_v<Status>};
    (call.arguments.emplace_back(std::move(arguments)), ...);
    call.invoke = [function, values = params](void* const* pointers) {
      return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
        if constexpr (std::is_void_v<Status>) {
          function(&values, static_cast<Pointers>(pointers[kIndex])...);
          return 0;
        } else {
          return function(&values, static_cast<Pointers>(pointers[kIndex])...);
        }
      }(std::index_sequence_for<Pointers...>{});
    };
    return call;
  }

  Params params{};
};

/// A node's tensors, and the arguments that stand for them.
class Operands {
 public:
  Operands(const Program& program, const Node& node) : program_(program), node_(node) {}

  [[nodiscard]] size_t input_count() const { return node_.inputs.size(); }
  [[nodiscard]] const Tensor& x(size_t index = 0) const { return program_.tensors[node_.inputs[index]]; }
  [[nodiscard]] const Tensor& y(size_t index = 0) const { return program_.tensors[node_.outputs[index]]; }

  /// Null for an optional operand that the node lacks.
  [[nodiscard]] KernelCall::Argument in(size_t index = 0) const {
    if (index >= node_.inputs.size()) return KernelCall::Null{};
    return KernelCall::Input{node_.inputs[index]};
  }
  [[nodiscard]] KernelCall::Argument out(size_t index = 0) const {
    if (index >= node_.outputs.size()) return KernelCall::Null{};
    return KernelCall::Output{node_.outputs[index]};
  }

 private:
  const Program& program_;
  const Node& node_;
};

/// Each channel's bias for a sum over `x - zero_point` in place of `x - zx`.
[[nodiscard]] std::vector<int64_t> bias_for_zero_point(const Conv& conv, const Tensor& x, const Tensor& w,
                                                       int64_t zero_point);

}  // namespace itc::lir
