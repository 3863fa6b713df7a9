#include "frontend/trace/adjust.hpp"

#include <ATen/InferSize.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "frontend/files/limits.hpp"

namespace itc::frontend {
namespace {

/// The axis of `target` that takes in the batch, when a tensor is reshaped that has it within `axis` of `source`.
std::optional<size_t> batch_axis_after(const Shape& source, size_t axis, const Shape& target, int64_t batch) {
  const int64_t outer = element_count({source.data(), axis});
  std::optional<size_t> found;
  int64_t before = 1;
  for (size_t i = 0; i < target.size(); before *= target[i++]) {
    if (before * target[i] <= outer || before >= outer * source[axis] || target[i] % batch != 0) continue;
    if (target[i] == batch) return i;
    if (!found) found = i;
  }
  return found;
}

}  // namespace

void use_eval_mode(Call& call) {
  const bool has_no_statistics = call.name().find("_norm") != std::string::npos && !call.has("running_mean");
  if (has_no_statistics) return;
  for (const char* name : {"train", "training", "use_input_stats"}) call.set(name, false);
  call.set("dropout_p", 0.0);
}

void use_float32(Call& call) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  if (const c10::IValue* type = call.find("dtype"); type != nullptr && type->isInt()) {
    if (type->toInt() < 0 || type->toInt() >= c10::NumScalarTypes) throw UserError("a tensor type is unknown");
    if (at::isFloatingType(type->toScalarType())) call.set("dtype", at::kFloat);
  }
  call.set("half_to_float", false);
  if (call.has("pin_memory")) call.set("pin_memory", false);
  for (c10::IValue& argument : call.arguments) {
    if (argument.isDevice()) argument = at::Device(at::kCPU);
    if (argument.isDouble() && std::isfinite(argument.toDouble())) {
      argument = std::clamp(argument.toDouble(), -kLargest, kLargest);
    }
  }
}

bool needs_copy_to_view(const Call& call) {
  if (call.name() != "view" || !call.has("size")) return false;
  const at::Tensor& x = call.arguments[0].toTensor();
  return !at::detail::computeStride(x.sizes(), x.strides(), at::infer_size(call.integers("size"), x.numel()));
}

void check_harmless(const Call& call) {
  if (call.name() == "from_file" || call.name().find("::") != std::string::npos) {
    throw UserError("the operator {} is not supported", call.op().schema().name());
  }
  for (const char* name : {"size", "output_size", "repeats", "pad"}) {
    const c10::IValue* argument = call.find(name);
    if (argument == nullptr || !argument->isList()) continue;
    Shape sizes = call.integers(name);
    for (int64_t& size : sizes) size = std::max<int64_t>(size, 1);
    if (name == std::string_view("pad") && !sizes.empty()) sizes = {std::ranges::max(sizes)};
    checked_count(sizes);
  }
}

void BakedBatch::adjust(Call& call) {
  const std::string& name = call.name();
  const char* list = call.has("shape") ? "shape" : call.has("repeats") ? "repeats" : "size";
  const bool has_sizes = call.has(list) && call.find(list)->isList();
  Shape sizes = has_sizes ? call.integers(list) : Shape();

  if (has_sizes && (name == "view" || name == "reshape" || name == "_unsafe_view")) {
    const Shape now = call.arguments[0].toTensor().sizes().vec();
    if (!is_replaying_) return reshaped_.push_back(now);
    if (next_ == reshaped_.size()) return;
    const Shape& then = reshaped_[next_++];
    const size_t axis = std::ranges::mismatch(then, now).in1 - then.begin();
    const int64_t known = std::abs(element_count(sizes));
    if (axis == then.size() || known == 0 || element_count(sizes) == element_count(now)) return;
    Shape target = sizes;
    std::ranges::replace(target, -1, element_count(then) / known);
    const std::optional<size_t> batch_axis = batch_axis_after(then, axis, target, size_);
    if (batch_axis && sizes[*batch_axis] > 0) sizes[*batch_axis] /= size_;
  } else if (is_replaying_ && has_sizes) {
    // Of several sizes that equal the batch, the first is the best guess, except in a recurrent state
    // [layers][batch][n].
    const bool is_state = name != "expand" && sizes.size() == 3 && sizes[1] == size_;
    const auto batch = std::find(sizes.begin() + (is_state ? 1 : 0), sizes.end(), size_);
    const int64_t from_end = batch - sizes.end();
    if (batch == sizes.end()) return;
    if (name == "expand" && call.arguments[0].toTensor().dim() >= -from_end &&
        call.arguments[0].toTensor().size(from_end) != 1) {
      return;
    }
    *batch = 1;
  } else if (is_replaying_ && name == "arange" && call.real("end") == size_ && call.real("start") == 0) {
    call.set("end", 1);
  }
  if (has_sizes) call.set(list, sizes);
}

}  // namespace itc::frontend
