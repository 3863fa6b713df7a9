#include "ir/lir/verify.hpp"

#include <cmath>

#include "ir/error.hpp"
#include "ir/lir/bounds.hpp"
#include "ir/lir/verify_node.hpp"

namespace itc::lir {
namespace {

/// Says where a check failed.
void in_context(std::string_view kind, std::string_view name, const auto& check) {
  try {
    check();
  } catch (const InternalError& error) {
    throw InternalError("{} {}: {}", kind, name, error.what());
  }
}

void verify_tensor(const Tensor& tensor) {
  const Quantizer& quantizer = tensor.quantizer;
  ensure(quantizer.bits >= 1 && quantizer.bits <= 32, "it has {} bits", quantizer.bits);
  ensure(checked_count(tensor.shape) * element_size(tensor) <= kMaxTensorBytes, "it is 2 GiB or more");
  const Interval type = Interval::of_type(tensor);
  ensure(quantizer.min <= quantizer.max && Interval::of_range(tensor).within(type) &&
             Interval::of(quantizer.zero_point).within(type),
         "its range or zero point does not fit its type");
  if (!tensor.is_constant()) return;
  ensure(tensor.data.size() == tensor.bytes(), "it holds {} bytes, not {}", tensor.data.size(), tensor.bytes());
  ensure(all_in_range(tensor.data, tensor), "a value is outside its range");
}

/// Follows which tensors hold a value so far.
class Flow {
 public:
  explicit Flow(const Program& program) : program_(program), written_(program.tensors.size()) {}

  void write(TensorId id) {
    const Tensor& found = tensor(id);
    ensure(!found.is_constant() && !written_[id], "tensor {} is written twice", found.name);
    written_[id] = true;
  }

  void read(TensorId id) const {
    const Tensor& found = tensor(id);
    ensure(found.is_constant() || written_[id], "tensor {} is read before it is written", found.name);
  }

  void check_port(const Port& port) const {
    const Tensor& found = computed(port.tensor);
    ensure(checked_count(port.shape) == found.count(), "its shape does not match its tensor");
    ensure(port.meaning <= Meaning::Boolean, "its meaning is unknown");
    ensure(!port.channels_last || port.shape.size() == 4, "it is channels-last but not 4-D");
    ensure(std::isfinite(found.quantizer.scale) && found.quantizer.scale > 0, "its scale is not a positive number");
    if (!port.length) return;
    const Tensor& length = computed(*port.length);
    ensure(!port.shape.empty() && length.type() == Type::Int32 && length.count() == 1, "its length is not one int32");
  }

 private:
  [[nodiscard]] const Tensor& tensor(TensorId id) const {
    ensure(id >= 0 && id < std::ssize(program_.tensors), "there is no tensor {}", id);
    return program_.tensors[id];
  }

  [[nodiscard]] const Tensor& computed(TensorId id) const {
    const Tensor& found = tensor(id);
    ensure(written_[id], "tensor {} is a constant or is never written", found.name);
    return found;
  }

  const Program& program_;
  std::vector<bool> written_;
};

}  // namespace

void verify(const Program& program) {
  ensure(program.accumulator_bits >= 0 && program.accumulator_bits <= 64, "the accumulator has {} bits",
         program.accumulator_bits);
  for (const Tensor& tensor : program.tensors) in_context("tensor", tensor.name, [&] { verify_tensor(tensor); });
  Flow flow(program);
  for (const Port& port : program.inputs) {
    in_context("input", port.name, [&] {
      flow.write(port.tensor);
      flow.check_port(port);
    });
  }
  for (const Node& node : program.nodes) {
    in_context(name_of(node.op), node.layer, [&] {
      for (const TensorId id : node.inputs) flow.read(id);
      for (const TensorId id : node.outputs) flow.write(id);
      verify_node(program, node);
    });
  }
  for (const Port& port : program.outputs) in_context("output", port.name, [&] { flow.check_port(port); });
}

}  // namespace itc::lir
