// Runs an ONNX graph: its nodes in order, with functions, branches and loops unrolled.

#include <ATen/ATen.h>

#include <unordered_map>

#include "frontend/files/file.hpp"
#include "frontend/files/limits.hpp"
#include "frontend/operator_list.hpp"
#include "frontend/readers/onnx/operation.hpp"
#include "frontend/trace/unsupported.hpp"

namespace itc::frontend {
namespace onnx_import {
namespace {

const std::map<std::string, const Spelling*>& spellings() {
  static const std::array parts = {elementwise_spellings(), layer_spellings(),    movement_spellings(),
                                   quantizer_spellings(),   sequence_spellings(), window_spellings()};
  static const auto by_name = index_by_name(parts | std::views::join, &Spelling::names);
  return by_name;
}

bool is_control_flow(std::string_view op) { return op == "If" || op == "Loop"; }

template <class Visit>
void for_each_node(const Graph& graph, const Visit& visit) {
  for (const Node& node : graph.nodes) {
    visit(node);
    for (const Attribute& attribute : node.attributes | std::views::values) {
      if (attribute.graph) for_each_node(*attribute.graph, visit);
    }
  }
}

/// One run of one graph.
class Frame {
 public:
  Frame(Tracer& tracer, const File& file) : tracer_(tracer), file_(file) {}

  Data run(const Graph& graph, const Data& arguments) {
    if (depth_ > kMaxNesting) throw UserError("its graphs are nested deeper than the limit of {}", kMaxNesting);
    tracer_.count_call();
    for (const auto& [name, datum] : graph.constants) values_[name] = stored(datum);
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      values_[graph.inputs[i]] = i < arguments.size() ? arguments[i] : Datum();
    }
    std::unordered_map<std::string_view, const Node*> last_reader;
    for_each_node(graph, [&](const Node& node) {
      for (const std::string& name : node.inputs) last_reader[name] = &node;
    });
    for (const std::string& name : graph.outputs) last_reader[name] = nullptr;
    // A subgraph may return a value of this one without any node reading it.
    const bool frees = std::ranges::none_of(graph.nodes, is_control_flow, &Node::op);
    for (const Node& node : graph.nodes) {
      if (depth_ == 0) tracer_.scope = {node.path};
      const Data results = execute(node);
      for (size_t i = 0; i < node.outputs.size() && i < results.size(); ++i) values_[node.outputs[i]] = results[i];
      for (size_t i = results.size(); i < node.outputs.size(); ++i) {
        if (!node.outputs[i].empty() && last_reader.contains(node.outputs[i])) {
          throw UserError("output {} of {} is not supported", i, node.op);
        }
      }
      for (const std::string& name : node.inputs) {
        if (frees && last_reader[name] == &node) values_.erase(name);
      }
    }
    return look_up(graph.outputs);
  }

 private:
  Datum stored(Datum datum) {
    datum.tensor = tracer_.parameter(datum.tensor);
    return datum;
  }

  [[nodiscard]] Datum look_up(const std::string& name) const {
    if (name.empty()) return {};
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
    if (outer_ != nullptr) return outer_->look_up(name);
    throw DamagedFile(fmt::format("its graph reads {:?}, which nothing has written", name));
  }

  [[nodiscard]] Data look_up(const std::vector<std::string>& names) const {
    Data data;
    for (const std::string& name : names) data.push_back(look_up(name));
    return data;
  }

  /// A subgraph sees this graph's values, and a function only its own.
  [[nodiscard]] Frame inner(const Attributes* function_attributes = nullptr) const {
    Frame frame(tracer_, file_);
    frame.depth_ = depth_ + 1;
    frame.outer_ = function_attributes != nullptr ? nullptr : this;
    frame.given_ = function_attributes != nullptr ? function_attributes : given_;
    return frame;
  }

  Data execute(const Node& node) {
    tracer_.count_call();
    Attributes attributes;
    for (const auto& [name, attribute] : node.attributes) {
      if (attribute.refers_to.empty()) {
        attributes.emplace(name, attribute).first->second.datum = stored(attribute.datum);
      } else if (given_ != nullptr && given_->contains(attribute.refers_to)) {
        attributes[name] = given_->at(attribute.refers_to);
      }
    }
    const Operation op{tracer_, node, attributes, file_.opset, look_up(node.inputs)};
    if (node.op == "If") return inner().run(subgraph(op, holds(op[0]) ? "then_branch" : "else_branch"), {});
    if (node.op == "Loop") return loop(op);
    if (const auto found = spellings().find(node.op); found != spellings().end()) return found->second->run(op);
    const Graph& function = file_.functions.at(node.op);
    attributes.insert(function.defaults.begin(), function.defaults.end());
    return inner(&attributes).run(function, op.inputs);
  }

  static const Graph& subgraph(const Operation& op, std::string_view name) {
    op.valid_if(op.attribute(name).graph != nullptr, name);
    return *op.attribute(name).graph;
  }

  static bool holds(const at::Tensor& condition) { return condition.is_nonzero(); }

  /// The inputs are the most trips, whether to go on, and the carried values. Further outputs are stacked.
  Data loop(const Operation& op) {
    const Graph& body = subgraph(op, "body");
    op.valid_if(op.inputs.size() >= 2 && body.outputs.size() + 1 >= op.inputs.size(), "body");
    const int64_t trips = op.has(0) ? op[0].item<int64_t>() : std::numeric_limits<int64_t>::max();
    Data state = op.inputs;
    if (!op.has(1)) state[1] = at::ones({}, at::kBool);
    std::vector<Tensors> scanned(body.outputs.size() + 1 - state.size());
    for (int64_t trip = 0; trip < trips && (!op.has(1) || holds(state[1].tensor)); ++trip) {
      check_trips(trip);
      state[0] = at::scalar_tensor(trip, at::kLong);
      const Data results = inner().run(body, state);
      std::copy_n(results.begin(), state.size() - 1, state.begin() + 1);
      for (size_t i = 0; i < scanned.size(); ++i) scanned[i].push_back(results[state.size() - 1 + i].tensor);
    }
    Data results(state.begin() + 2, state.end());
    for (const Tensors& steps : scanned) results.emplace_back(at::stack(steps));
    return results;
  }

  Tracer& tracer_;
  const File& file_;
  const Frame* outer_ = nullptr;
  const Attributes* given_ = nullptr;
  int64_t depth_ = 0;
  std::unordered_map<std::string, Datum> values_;
};

void check_operators(const File& file) {
  UnsupportedOperators unsupported;
  std::vector<const Graph*> waiting = {&file.graph};
  std::set<std::string> functions;
  while (!waiting.empty()) {
    const Graph& graph = *waiting.back();
    waiting.pop_back();
    for_each_node(graph, [&](const Node& node) {
      if (is_control_flow(node.op) || spellings().contains(node.op)) return;
      if (file.functions.contains(node.op)) {
        if (functions.insert(node.op).second) waiting.push_back(&file.functions.at(node.op));
        return;
      }
      const bool is_quantized = node.op.find("QLinear") != std::string::npos || node.op.ends_with("Integer");
      unsupported.add(node.op, node.path, is_quantized ? "start from the float model, or from one in QDQ form" : "");
    });
  }
  unsupported.refuse_if_any();
}

class OnnxModel : public Model {
 public:
  explicit OnnxModel(const std::filesystem::path& file) : file_(read(file)) {
    check_operators(file_);
    inputs = file_.inputs;
  }

  Tensors run(Tracer& tracer, const Tensors& arguments) override {
    Tensors outputs;
    for (const Datum& result : Frame(tracer, file_).run(file_.graph, {arguments.begin(), arguments.end()})) {
      outputs.push_back(result.tensor);
      std::ranges::copy(result.sequence, std::back_inserter(outputs));
    }
    return outputs;
  }

 private:
  File file_;
};

}  // namespace
}  // namespace onnx_import

std::unique_ptr<Model> open_onnx(const std::filesystem::path& file) {
  return std::make_unique<onnx_import::OnnxModel>(file);
}

std::vector<std::string> onnx_operators() {
  std::vector<std::string> names = {"If", "Loop"};
  std::ranges::copy(onnx_import::spellings() | std::views::keys, std::back_inserter(names));
  std::ranges::sort(names);
  return names;
}

}  // namespace itc::frontend
