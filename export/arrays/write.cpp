#include "export/arrays/write.hpp"

#include <ATen/ATen.h>

#include <deque>

#include "export/arrays/header.hpp"
#include "ir/error.hpp"
#include "ir/hir/integers.hpp"

namespace itc::arrays {
namespace {

at::ScalarType stored_type(int bits) { return hir::scalar_type(lir::type_for_bits(bits)); }

/// As int32 if they all fit.
at::Tensor integers(const Shape& values) {
  const at::Tensor wide = at::tensor(values, at::kLong);
  const at::Tensor narrow = wide.to(at::kInt);
  return narrow.to(at::kLong).equal(wide) ? narrow : wide;
}

template <class Integer>
at::Tensor integers(const std::vector<Integer>& values) {
  return integers(Shape(values.begin(), values.end()));
}

at::Tensor integers(int64_t value) { return integers(Shape{value}); }

void add_tensor(Header& header, const std::string& role, const Shape& shape,
                const std::optional<Quantizer>& quantizer) {
  header.add(role + "_shape", integers(shape));
  if (!quantizer) return;
  header.add(role + "_scale", at::tensor({quantizer->scale}));
  header.add(role + "_zero_point", integers(quantizer->zero_point));
}

void add_range(Header& header, const Quantizer& output) {
  header.add("output_range", integers(Shape{output.min, output.max}));
}

/// The integer constants of any operator, under the names that its formula gives them.
void add_parameters(Header& header, const lir::Op& any_op, const std::string& prefix = "") {
  std::visit(
      [&](const auto& op) {
#define ITC_ADD_IF_PRESENT(member) \
  if constexpr (requires { integers(op.member); }) header.add(prefix + #member, integers(op.member))
        ITC_ADD_IF_PRESENT(bias);
        ITC_ADD_IF_PRESENT(multiplier);
        ITC_ADD_IF_PRESENT(multiplier_a);
        ITC_ADD_IF_PRESENT(multiplier_b);
        ITC_ADD_IF_PRESENT(offset);
        ITC_ADD_IF_PRESENT(shift);
        ITC_ADD_IF_PRESENT(first);
        ITC_ADD_IF_PRESENT(last);
        ITC_ADD_IF_PRESENT(step_bits);
        ITC_ADD_IF_PRESENT(weights);
        ITC_ADD_IF_PRESENT(exp_bits);
        ITC_ADD_IF_PRESENT(numerator);
        ITC_ADD_IF_PRESENT(epsilon);
        ITC_ADD_IF_PRESENT(gate_bits);
        ITC_ADD_IF_PRESENT(hidden_bits);
        ITC_ADD_IF_PRESENT(cell_bits);
#undef ITC_ADD_IF_PRESENT
      },
      any_op);
}

void add_weights(Header& header, const hir::Weights& weights, const std::string& prefix) {
  header.add(prefix + "weight",
             weights.grid ? hir::integer_weights(weights).to(stored_type(weights.grid->bits)) : weights.values);
  header.add(prefix + "weight_shape", integers(weights.values.sizes().vec()));
  if (weights.grid) header.add(prefix + "weight_scale", at::tensor(weights.grid->scales));
}

void add_window(Header& header, const hir::Conv& conv) {
  header.add("stride", integers(conv.window.stride));
  header.add("dilation", integers(conv.window.dilation));
  header.add("pad_before", integers(conv.window.pad_before));
  header.add("pad_after", integers(conv.window.pad_after));
  header.add("groups", integers(conv.groups));
}

bool is_embedding(const hir::Graph& graph, const hir::Node& node) {
  const hir::Value& table = graph[node.inputs.front()];
  return node.as<hir::Gather>() != nullptr && table.is_constant() && table.type == at::kFloat;
}

class Writer {
 public:
  Writer(const hir::Graph& graph, const lir::Program* program, Header& header)
      : graph_(graph), program_(program), header_(header) {
    if (program == nullptr) return;
    for (const lir::Node& node : program->nodes) {
      if (std::holds_alternative<lir::Conv>(node.op)) convolutions_.push_back(&node);
      if (std::holds_alternative<lir::Recurrent>(node.op)) recurrences_.push_back(&node);
    }
  }

  /// Layers with weights come first, so that they get their layer's plain name.
  void write() {
    for (const hir::Node& node : graph_.nodes) {
      if (is_embedding(graph_, node)) add_embedding(node);
      if (!hir::weights_of(node.op).empty()) add_layer(node);
    }
    if (program_ == nullptr) return;
    ensure(convolutions_.empty(), "the integer model has a convolution that no layer accounts for");
    for (const lir::Node& node : program_->nodes) {
      if (!std::holds_alternative<lir::Conv>(node.op) && !std::holds_alternative<lir::Recurrent>(node.op)) {
        add_operator(node);
      }
    }
  }

 private:
  void begin(const hir::Node& node, std::string_view description) {
    header_.begin(header_.claim(graph_.layers.at(node.layer).id), description);
  }

  static const lir::Node& take(std::deque<const lir::Node*>& nodes) {
    ensure(!nodes.empty(), "a layer with weights is missing from the integer model");
    const lir::Node& node = *nodes.front();
    nodes.pop_front();
    return node;
  }

  void add_embedding(const hir::Node& node) {
    begin(node, "Embedding");
    const hir::Value& table = graph_[node.inputs.front()];
    header_.add("weight", table.quantizer
                              ? hir::quantize(table.constant, *table.quantizer).to(stored_type(table.quantizer->bits))
                              : table.constant);
    add_tensor(header_, "weight", table.shape, table.quantizer);
  }

  void add_layer(const hir::Node& node) {
    begin(node, hir::name_of(node.op));
    const std::vector<const hir::Weights*> weights = hir::weights_of(node.op);
    const auto* conv = node.as<hir::Conv>();
    const bool is_recurrent = weights.size() == 2;
    add_weights(header_, *weights.front(), "");
    if (is_recurrent) add_weights(header_, *weights.back(), "hidden_");
    if (conv != nullptr) add_window(header_, *conv);
    const Shape& input_shape = graph_[node.inputs.front()].shape;
    const Shape& output_shape = graph_[node.outputs.front()].shape;

    if (program_ == nullptr) {
      header_.add("bias", weights.front()->bias);
      if (is_recurrent) header_.add("hidden_bias", weights.back()->bias);
      if (conv != nullptr && conv->pad_value.defined()) header_.add("pad_value", conv->pad_value);
      add_tensor(header_, "input", input_shape, {});
      add_tensor(header_, "output", output_shape, {});
      return;
    }
    const lir::Node& lowered = take(convolutions_);
    add_parameters(header_, lowered.op);
    if (conv != nullptr) header_.add("pad_value", integers(std::get<lir::Conv>(lowered.op).pad_value));
    const lir::Node& last = is_recurrent ? take(recurrences_) : lowered;
    if (is_recurrent) add_parameters(header_, last.op, "hidden_");
    const Quantizer& output = program_->tensors[last.outputs.front()].quantizer;
    add_tensor(header_, "input", input_shape, program_->tensors[lowered.inputs.front()].quantizer);
    add_tensor(header_, "output", output_shape, output);
    add_range(header_, output);
  }

  void add_operator(const lir::Node& node) {
    header_.begin(header_.claim(node.layer), lir::name_of(node.op));
    add_parameters(header_, node.op);
    for (size_t position = 0; position < node.inputs.size(); ++position) {
      const lir::Tensor& input = program_->tensors[node.inputs[position]];
      const std::string role = position == 0 ? "input" : fmt::format("input{}", position);
      const bool is_embedding_table = position == 0 && std::holds_alternative<lir::Gather>(node.op);
      if (input.is_constant() && !is_embedding_table) header_.add(role, hir::elements_of(input));
      add_tensor(header_, role, input.shape, input.quantizer);
    }
    const lir::Tensor& output = program_->tensors[node.outputs.front()];
    add_tensor(header_, "output", output.shape, output.quantizer);
    add_range(header_, output.quantizer);
  }

  const hir::Graph& graph_;
  const lir::Program* program_;
  Header& header_;
  std::deque<const lir::Node*> convolutions_;
  std::deque<const lir::Node*> recurrences_;
};

}  // namespace

void write(const hir::Graph& graph, const lir::Program* program, std::string_view prefix,
           const std::filesystem::path& file) {
  Header header(prefix, file);
  Writer(graph, program, header).write();
  header.close();
}

}  // namespace itc::arrays
