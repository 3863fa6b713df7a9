#include "frontend/operators/table.hpp"

namespace itc::frontend {
namespace {

void describe_linear(Call& call, int64_t inputs, int64_t outputs) {
  call.describe("Linear", {{"in", inputs}, {"out", outputs}});
}

Value linear_layer(Call& call) {
  describe_linear(call, call[1].size(-1), call[1].rank() == 2 ? call[1].size(0) : 1);
  return linear(call[0], call[1], call[2]);
}

bool is_weight(const Value& matrix) { return matrix.is_constant() && matrix.rank() == 2; }

Value product(Call& call) {
  call.describe("MatMul");
  if (is_weight(call[1])) describe_linear(call, call[1].size(0), call[1].size(1));
  return matmul(call[0], call[1]);
}

/// beta * self + alpha * a @ b
Value added_product(Call& call) {
  const double alpha = call.real("alpha");
  const Value addend = call.real("beta") == 0 ? Value() : scaled(call[0], call.real("beta"));
  if (is_weight(call[2])) {
    describe_linear(call, call[2].size(0), call[2].size(1));
    return linear(call[1], scaled(transpose(call[2], 0, 1), alpha), addend);
  }
  const Value result = scaled(matmul(call[1], call[2]), alpha);
  return addend.defined() ? result + addend : result;
}

Value bilinear(Call& call) {
  const Value weight = call.value("weight");
  Shape shape = call.shape();
  shape.push_back(weight.size(2));
  const Value halfway = reshape(linear(call[0], reshape(transpose(weight, 1, 2), {-1, weight.size(1)})), shape);
  const Value result = reshape(matmul(halfway, unsqueeze(call[1], -1)), call.shape());
  return call.has("bias") ? result + call.value("bias") : result;
}

Value distances(Call& call) {
  const double order = call.real("p");
  supported_if(order == 1 || order == 2, "only p of 1 or 2 is supported");
  const Value differences = unsqueeze(call[0], -2) - unsqueeze(call[1], -3);
  const Value terms = order == 1 ? unary(differences, hir::Function::Abs) : unary(differences, hir::Function::Pow, 2);
  const Value sums = reshape(reduce(terms, hir::Reduce::Kind::Sum, {-1}), call.shape());
  return order == 1 ? sums : unary(sums, hir::Function::Sqrt);
}

}  // namespace

Rules matrix_rules() {
  return {{"linear", linear_layer},
          {"matmul mm bmm mv dot", product},
          {"addmm addmv baddbmm", added_product},
          {"bilinear", bilinear},
          {"cdist _cdist_forward", distances}};
}

}  // namespace itc::frontend
