#pragma once

#include <string>
#include <vector>

#include "export/c/target.hpp"

namespace itc::c {

/// A function that wraps `itc_KERNEL(&params, ...)` with constant parameters, which the compiler folds into the kernel.
class Specialization {
 public:
  Specialization(std::string header, std::string kernel) : header_(std::move(header)), kernel_(std::move(kernel)) {}

  /// These set members of `itc_KERNEL_params`.
  Specialization& set(std::string_view member, int64_t value);
  Specialization& set(std::string_view member, const lir::Window& window);
  Specialization& set_output(std::string_view member, const lir::Tensor& tensor);

  /// The kernel's next argument comes from the caller, so that layers of one shape share the function.
  Specialization& pass(std::string_view type, std::string value);
  Specialization& read(std::string pointer) { return pass("const void *", std::move(pointer)); }
  Specialization& write(std::string pointer) { return pass("void *", std::move(pointer)); }
  /// For a MatMul: sets `walk`, `a` and `b`, and passes the walk's axes, both inputs, the output and the scratch.
  Specialization& pass_matrices(Unit& unit, const Site& site, const Operands& operands);
  /// The kernel's next argument is a constant.
  Specialization& fix(std::string value);

  /// Defines the function, and returns the statement that calls it. `code_bytes` bounds the function.
  [[nodiscard]] std::string call(Unit& unit, int64_t code_bytes) const;

 private:
  std::string header_;
  std::string kernel_;
  std::vector<std::string> fields_;
  std::vector<std::string> parameters_;
  std::vector<std::string> passed_;
  std::vector<std::string> arguments_ = {"&params"};
};

}  // namespace itc::c
