#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "ir/lir/program.hpp"

namespace itc::lir {

/// One call of a kernel in C, which the interpreter makes and the C emitter writes out:
///   static const itc_KERNEL_params params = {.FIELD = VALUE, ...};
///   itc_KERNEL(&params, ARGUMENT, ...);
struct KernelCall {
  static constexpr size_t kMaxArguments = 12;

  struct Field {
    std::string designator;  ///< Such as `rows.kernel`. Members that are not listed are 0.
    int64_t value = 0;
  };

  struct Input {
    TensorId tensor = 0;  ///< May be a constant.
  };
  struct Output {
    TensorId tensor = 0;
  };
  /// A constant that is not a tensor of the program: signed little-endian integers, never empty.
  struct Array {
    std::string name;
    int element_size = 1;
    Bytes data;
  };
  struct Scratch {};
  struct Null {};
  using Argument = std::variant<Input, Output, Array, Scratch, Null>;

  std::string kernel;
  std::string header;  ///< As it is included: `kernels/portable/conv.h`.
  std::vector<Field> fields;
  std::vector<Argument> arguments;
  int64_t scratch_bytes = 0;  ///< Aligned to 8 for portable kernels. It need not last from one call to the next.
  bool can_fail = false;      ///< The kernel returns an int, which is not 0 for an index out of range.

  /// Makes the call on this machine, given one pointer per argument, and returns its status.
  std::function<int(void* const*)> invoke;
};

/// The calls of portable kernels that compute a node of a verified program, in order.
[[nodiscard]] std::vector<KernelCall> portable_calls(const Program& program, const Node& node);

}  // namespace itc::lir
