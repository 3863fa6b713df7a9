#include <ATen/ATen.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <unordered_map>

#include "frontend/files/file.hpp"
#include "frontend/files/limits.hpp"
#include "frontend/readers/exported_schema.hpp"
#include "frontend/readers/model.hpp"
#include "frontend/readers/numbers.hpp"

namespace itc::frontend {
namespace {

using exported::field_of;
using exported::Json;
using Stack = std::vector<c10::IValue>;

constexpr int kSchemaVersion = 8;

/// Calls `visit` with the name of each value that an argument refers to, and with "" for anything else in a list.
void for_each_name(const Json& argument, const std::function<void(const std::string&)>& visit) {
  if (argument.is_array()) {
    for (const Json& item : argument) for_each_name(item, visit);
  } else if (argument.contains("graph") || !argument.is_object() || argument.empty()) {
    visit("");
  } else if (argument.contains("name") || argument.contains("as_name")) {
    visit(argument.front().get<std::string>());
  } else {
    for_each_name(argument.front(), visit);
  }
}

/// One run of one graph.
class Frame {
 public:
  Frame(Tracer& tracer, const Json& graph, const std::function<Scope(const Json&)>& scope_of)
      : tracer_(tracer), graph_(graph), scope_of_(scope_of) {}

  Stack run(const Stack& arguments) {
    bind(graph_.at("inputs"), arguments);
    const Json& nodes = graph_.at("nodes");
    std::unordered_map<std::string, const Json*> last_reader;
    const auto each_operand = [](const Json& node, const auto& visit) {
      for (const Json& input : node.at("inputs")) for_each_name(input.at("arg"), visit);
    };
    for (const Json& node : nodes) each_operand(node, [&](const std::string& name) { last_reader[name] = &node; });
    for_each_name(graph_.at("outputs"), [&](const std::string& name) { last_reader[name] = nullptr; });
    for (const Json& node : nodes) {
      tracer_.scope = scope_of_(node);
      bind(node.at("outputs"), execute(node));
      each_operand(node, [&](const std::string& name) {
        if (last_reader[name] == &node) values_.erase(name);
      });
    }
    Stack results;
    for (const Json& output : graph_.at("outputs")) results.push_back(value_of(output));
    return results;
  }

 private:
  void bind(const Json& names, const Stack& results) {
    Stack flat;
    for (const c10::IValue& result : results) {
      std::ranges::copy(result.isList() ? result.toListRef() : c10::ArrayRef(result), std::back_inserter(flat));
    }
    size_t next = 0;
    for_each_name(names, [&](const std::string& name) {
      if (next < flat.size()) values_[name] = flat[next++];
    });
  }

  c10::IValue named(const Json& name) const {
    const auto found = values_.find(name.get<std::string>());
    if (found == values_.end()) throw DamagedFile("its graph reads a value that nothing has written");
    return found->second;
  }

  c10::IValue value_of(const Json& argument) const {
    const auto [tag, content] = field_of(argument);
    if (tag == "as_tensor") return named(content.at("name"));
    if (tag == "as_name") return named(content);
    if (tag == "as_sym_int" || tag == "as_sym_float" || tag == "as_sym_bool" || tag == "as_optional_tensor")
      return value_of(content);
    if (tag == "as_tensors") {
      c10::List<at::Tensor> tensors;
      for (const Json& item : content) tensors.push_back(named(item.at("name")).toTensor());
      return tensors;
    }
    if (tag != "as_optional_tensors" && !(tag.starts_with("as_sym_") && content.is_array()))
      return exported::literal(tag, content);
    Stack items;
    for (const Json& item : content) items.push_back(value_of(item));
    if (tag == "as_optional_tensors") return make_list(c10::OptionalType::ofTensor(), items);
    return make_list(tag == "as_sym_floats" ? c10::TypePtr(c10::FloatType::get()) : c10::IntType::get(), items);
  }

  Stack operands_of(const Json& node, size_t skipped = 0) const {
    Stack operands;
    const Json& inputs = node.at("inputs");
    for (size_t i = skipped; i < inputs.size(); ++i) operands.push_back(value_of(inputs[i].at("arg")));
    return operands;
  }

  Stack execute(const Json& node) {
    const auto target = node.at("target").get<std::string>();
    if (target.starts_with("torch.ops.higher_order.")) return execute_subgraph(node, target);
    if (target.starts_with("torch.ops.aten._assert") || target.starts_with("torch.ops.aten.sym_constrain") ||
        target.starts_with("torch.ops.profiler."))
      return {};
    if (target == "torch.ops.aten.sym_size.int") {
      const Stack operands = operands_of(node);
      return {size_of(tracer_, operands.at(0).toTensor(), operands.at(1).toInt())};
    }
    if (target == "torch.ops.aten.sym_numel.default") return {count_of(tracer_, operands_of(node).at(0).toTensor())};
    if (target == "torch.ops.aten.item.default" || target == "torch.ops.aten._local_scalar_dense.default") {
      return {item_of(tracer_, operands_of(node).at(0).toTensor())};
    }
    const size_t last_dot = target.rfind('.');
    const std::string last_part = target.substr(last_dot + 1);
    if (!target.starts_with("torch.ops.")) {
      const size_t prefix = last_part.find("sym_");
      const auto result =
          apply_python_operator(last_part.substr(prefix == std::string::npos ? 0 : prefix + 4), operands_of(node));
      if (!result) throw UserError("the function {:?} is not supported", target);
      return {*result};
    }
    constexpr std::string_view kAten = "torch.ops.aten.";
    const auto op =
        !target.starts_with(kAten)
            ? std::nullopt
            : c10::Dispatcher::singleton().findSchema({"aten::" + target.substr(kAten.size(), last_dot - kAten.size()),
                                                       last_part == "default" ? "" : last_part});
    return op ? call_with_numbers(tracer_, *op, arguments_for(op->schema(), node)) : stand_in(node, target.substr(10));
  }

  /// The file leaves out the arguments that have their default.
  Stack arguments_for(const c10::FunctionSchema& schema, const Json& node) const {
    const Json& inputs = node.at("inputs");
    return arguments_by_name(schema, [&](const std::string& name) {
      const auto given = std::ranges::find_if(
          inputs, [&](const Json& input) { return input.at("name").get_ref<const std::string&>() == name; });
      return given == inputs.end() ? std::nullopt : std::optional(value_of(given->at("arg")));
    });
  }

  /// Regions of no_grad or autocast, and torch.cond on a constant.
  Stack execute_subgraph(const Json& node, const std::string& target) {
    const Json& inputs = node.at("inputs");
    size_t chosen =
        std::ranges::find_if(inputs, [](const Json& input) { return input.at("arg").contains("as_graph"); }) -
        inputs.begin();
    size_t first_operand = chosen + 1;
    if (target.ends_with(".cond")) {
      const c10::IValue condition = value_of(inputs.at(0).at("arg"));
      chosen = (condition.isTensor() ? condition.toTensor().is_nonzero() : condition.toBool()) ? 1 : 2;
      first_operand = 3;
    } else if (!target.ends_with(".wrap_with_set_grad_enabled") && !target.ends_with(".wrap_with_autocast")) {
      return stand_in(node, target.substr(10));
    }
    return Frame(tracer_, inputs.at(chosen).at("arg").at("as_graph").at("graph"), scope_of_)
        .run(operands_of(node, first_operand));
  }

  /// Lets the run go on past an operator that LibTorch does not have, so that all such are named at once.
  Stack stand_in(const Json& node, const std::string& name) {
    Tensors results;
    for_each_name(node.at("outputs"), [&](const std::string& output) {
      const Json& tensors = graph_.at("tensor_values");
      if (!tensors.contains(output)) return;
      results.push_back(at::zeros(exported::sizes_of(tensors[output].at("sizes")),
                                  exported::scalar_type(tensors[output].at("dtype"))));
    });
    tracer_.add_unknown(name, results);
    return {results.begin(), results.end()};
  }

  Tracer& tracer_;
  const Json& graph_;
  const std::function<Scope(const Json&)>& scope_of_;
  std::unordered_map<std::string, c10::IValue> values_;
};

class ExportedProgram : public Model {
 public:
  ExportedProgram(const Archive& archive, const std::string& name)
      : program_(exported::parse(archive, "models/" + name + ".json")) {
    if (const int version = program_.at("schema_version").at("major"); version != kSchemaVersion) {
      throw unusable_file(
          fmt::format("this torch.export file has schema version {}, and only {} (PyTorch 2.9 to 2.13) is read",
                      version, kSchemaVersion));
    }
    if (archive.has("data/weights/" + name + ".pt")) throw unusable_file("this is a torch.export file of PyTorch 2.8");
    tensors_ = exported::load_tensors(archive, name);
    for (const Json& entry : module().at("module_call_graph")) paths_.insert(entry.at("fqn").get<std::string>());
    for (const Json& spec : module().at("signature").at("input_specs")) {
      const auto [kind, content] = field_of(spec);
      if (kind == "user_input" && content.at("arg").contains("as_tensor"))
        add_input(content["arg"]["as_tensor"].at("name"));
    }
    restore_argument_names();
  }

  Tensors run(Tracer& tracer, const Tensors& arguments) override {
    Stack stack;
    auto next = arguments.begin();
    for (const Json& spec : module().at("signature").at("input_specs")) {
      const auto [kind, content] = field_of(spec);
      if (kind == "parameter" || kind == "buffer" || kind == "tensor_constant") {
        const auto found = tensors_.find(content.at(std::string(kind) + "_name").get<std::string>());
        if (found == tensors_.end()) throw DamagedFile("a weight is missing");
        stack.emplace_back(tracer.parameter(found->second));
      } else if (kind == "user_input" && content.at("arg").contains("as_tensor")) {
        stack.emplace_back(*next++);
      } else if (kind == "user_input" && content.at("arg").contains("as_sym_int")) {
        throw UserError("it takes a number that can vary; pass that as a tensor, or export without making it dynamic");
      } else {
        stack.emplace_back();
      }
    }
    const std::function<Scope(const Json&)> scope_of = [&](const Json& node) {
      Scope scope = exported::scope_of(node, paths_);
      scope.attribute = [this, prefix = scope.path.empty() ? "" : scope.path + '.'](const std::string& name) {
        const auto found = tensors_.find(prefix + name);
        return found == tensors_.end() ? c10::IValue() : c10::IValue(found->second);
      };
      return scope;
    };
    const Stack results = Frame(tracer, module().at("graph"), scope_of).run(stack);
    Tensors outputs;
    for (size_t i = 0; i < results.size(); ++i) {
      const auto [kind, content] = field_of(module().at("signature").at("output_specs").at(i));
      if (kind == "user_output") std::ranges::copy(tensors_in(results[i]), std::back_inserter(outputs));
      const bool is_batch_norm =
          kind == "buffer_mutation" && std::ranges::any_of(kBatchNormBuffers, [&](const char* ending) {
            return content.at("buffer_name").get<std::string>().ends_with(ending);
          });
      if ((kind == "buffer_mutation" && !is_batch_norm) || kind == "parameter_mutation") throw keeps_state();
    }
    return outputs;
  }

 private:
  static constexpr std::array kBatchNormBuffers = {"running_mean", "running_var", "num_batches_tracked"};

  [[nodiscard]] const Json& module() const { return program_.at("graph_module"); }

  void add_input(const std::string& name) {
    const Json& meta = module().at("graph").at("tensor_values").at(name);
    ModelInput& input = inputs.emplace_back(
        ModelInput{name, exported::scalar_type(meta.at("dtype")), exported::sizes_of(meta.at("sizes"))});
    for (size_t axis = 0; axis < input.shape->size(); ++axis) {
      if (meta["sizes"].at(axis).contains("as_expr")) input.free_axes.push_back(axis);
    }
  }

  /// The graph has the names in lower case, and with a suffix if they clash with one of Python's.
  void restore_argument_names() {
    const Json& calls = module().at("module_call_graph");
    if (calls.empty() || !calls.at(0).at("signature").contains("forward_arg_names")) return;
    const Json& names = calls[0]["signature"]["forward_arg_names"];
    for (size_t i = 0; i < inputs.size() && names.size() == inputs.size(); ++i) {
      const auto name = names.at(i).get<std::string>();
      const auto same_letter = [](unsigned char a, unsigned char b) { return std::tolower(a) == b; };
      const bool is_same = inputs[i].name.size() == name.size() ||
                           inputs[i].name.substr(std::min(name.size(), inputs[i].name.size())) == "_1";
      if (is_same && std::ranges::equal(name, inputs[i].name.substr(0, name.size()), same_letter))
        inputs[i].name = name;
    }
  }

  Json program_;
  std::map<std::string, at::Tensor> tensors_;
  std::set<std::string, std::less<>> paths_;
};

}  // namespace

std::unique_ptr<Model> open_exported_program(const Archive& archive) {
  std::vector<std::string> models;
  for (const std::filesystem::path name : archive.names()) {
    if (name.parent_path() == "models" && name.extension() == ".json") models.push_back(name.stem());
  }
  if (models.size() != 1)
    throw unusable_file(fmt::format("this archive holds {} exported programs, and one is needed", models.size()));
  try {
    return std::make_unique<ExportedProgram>(archive, models[0]);
  } catch (const Json::exception& error) {
    throw DamagedFile(brief_message(error));
  }
}

}  // namespace itc::frontend
