#pragma once

// The float interpreter. Every tensor here has one axis more than its value: the first counts samples, which never
// affect each other. Constants have one sample and broadcast. All of it is differentiable.

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

#include "ir/hir/graph.hpp"

namespace itc::hir {

using Tensors = std::vector<at::Tensor>;

/// With no samples this costs nothing and gives only types and shapes, which makes it the shape rule too.
[[nodiscard]] Tensors evaluate(const Op& op, const Tensors& inputs);

/// The node's operator and then its clamp.
[[nodiscard]] Tensors evaluate(const Node& node, const Tensors& inputs);

/// Sees each input, constant and node output once, and returns the tensor that its readers get.
using Hook = std::function<at::Tensor(ValueId, const at::Tensor&)>;

/// Runs a tidy graph on one tensor per input, and returns one per output, at its full bound.
[[nodiscard]] Tensors run(const Graph& graph, const Tensors& inputs, const Hook& hook = {});

/// `x` rounded to the nearest real that the quantizer can hold.
[[nodiscard]] at::Tensor fake_quantize(const at::Tensor& x, const Quantizer& quantizer);

}  // namespace itc::hir
