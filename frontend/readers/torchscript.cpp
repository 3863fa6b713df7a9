// Runs TorchScript. LibTorch compiles the archive's code, and a small interpreter runs it, which
// bounds its steps, keeps it from reaching outside and follows the modules that it calls.

#include <ATen/ATen.h>
#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/ir/constants.h>
#include <torch/csrc/jit/serialization/import.h>

#include <set>
#include <unordered_map>

#include "frontend/files/file.hpp"
#include "frontend/files/limits.hpp"
#include "frontend/readers/model.hpp"
#include "frontend/readers/numbers.hpp"
#include "frontend/readers/torchscript_checks.hpp"

namespace itc::frontend {
namespace {

namespace jit = torch::jit;
namespace prim = c10::prim;
namespace aten = c10::aten;
using Stack = std::vector<c10::IValue>;
using Paths = std::unordered_map<const c10::ivalue::Object*, std::string>;

/// What scripted code may not call, because it reaches outside the model or runs code apart from this interpreter.
bool is_forbidden(c10::Symbol kind) {
  static const std::set<std::string_view> names = {"save",
                                                   "wait",
                                                   "fork",
                                                   "awaitable",
                                                   "awaitable_wait",
                                                   "backward",
                                                   "grad",
                                                   "set_grad_enabled",
                                                   "set_num_threads",
                                                   "manual_seed",
                                                   "IgnoredPythonOp",
                                                   "PythonOp",
                                                   "rpc_async",
                                                   "rpc_sync",
                                                   "rpc_remote"};
  return (!kind.is_aten() && !kind.is_prim()) || names.contains(kind.toUnqualString());
}

/// Python's name for an operator on numbers.
std::string_view python_name(c10::Symbol kind) {
  static const std::map<std::string_view, std::string_view> renamed = {
      {"div", "truediv"},         {"remainder", "mod"}, {"Int", "int"},     {"IntImplicit", "int"}, {"Float", "float"},
      {"FloatImplicit", "float"}, {"Bool", "bool"},     {"__not__", "not"}, {"__and__", "and_"},    {"__or__", "or_"}};
  const auto found = renamed.find(kind.toUnqualString());
  return found == renamed.end() ? kind.toUnqualString() : found->second;
}

bool raises(const jit::Block* block) {
  return std::ranges::any_of(block->nodes().begin(), block->nodes().end(),
                             [](const jit::Node* node) { return node->kind() == prim::RaiseException; });
}

int64_t length_of(const c10::IValue& value) {
  return value.isString() ? value.toStringRef().size() : value.isList() ? value.toListRef().size() : 0;
}

class Interpreter {
 public:
  Interpreter(Tracer& tracer, const Paths& paths) : tracer_(tracer), paths_(paths) {}

  c10::IValue call(jit::Function& function, const Stack& arguments) {
    if (!function.isGraphFunction())
      throw UserError("it calls {}, which is native code", function.qualname().qualifiedName());
    const Scope outer = tracer_.scope;
    if (!arguments.empty() && arguments[0].isObject()) enter(arguments[0].toObject());
    Frame frame;
    const Stack results = run(jit::toGraphFunction(function).graph()->block(), arguments, frame);
    tracer_.scope = outer;
    return results.at(0);
  }

 private:
  using Frame = std::unordered_map<const jit::Value*, c10::IValue>;

  void enter(const c10::intrusive_ptr<c10::ivalue::Object>& object) {
    const auto path = paths_.find(object.get());
    if (path == paths_.end() || (path->second == tracer_.scope.path && tracer_.scope.call != 0)) return;
    tracer_.scope = {path->second, object->type()->name()->name(), steps_ + 1, [object](const std::string& name) {
                       if (object->type()->hasAttribute(name)) return object->getAttr(name);
                       return object->type()->findConstant(name).value_or(c10::IValue());
                     }};
  }

  static Stack gather(c10::ArrayRef<jit::Value*> values, Frame& frame) {
    Stack stack;
    for (const jit::Value* value : values) stack.push_back(frame.at(value));
    return stack;
  }

  static void bind(c10::ArrayRef<jit::Value*> values, const Stack& stack, Frame& frame) {
    if (values.size() != stack.size())
      throw RunFailure("its code expects {} values and gets {}", values.size(), stack.size());
    for (size_t i = 0; i < values.size(); ++i) frame[values[i]] = stack[i];
  }

  void count_steps(int64_t steps) {
    steps_ += steps;
    if (steps_ > kMaxSteps) throw UserError("its code runs for more than the limit of {} steps", kMaxSteps);
  }

  Stack run(jit::Block* block, const Stack& arguments, Frame& frame) {
    if (++depth_ > kMaxNesting) throw UserError("its code is nested deeper than the limit of {}", kMaxNesting);
    count_steps(1);
    bind(block->inputs(), arguments, frame);
    for (jit::Node* node : block->nodes()) {
      count_steps(1);
      bind(node->outputs(), execute(node, gather(node->inputs(), frame), frame), frame);
      for (const jit::Value* operand : node->inputs()) {
        if (operand->uses().size() == 1 && operand->node()->owningBlock() == block) frame.erase(operand);
      }
    }
    --depth_;
    return gather(block->outputs(), frame);
  }

  c10::IValue stored(const c10::IValue& value) {
    if (value.isTensor()) return tracer_.parameter(value.toTensor());
    if (!value.isList() || tensors_in(value).empty()) return value;
    Stack items;
    for (const c10::IValue& item : value.toListRef()) items.push_back(stored(item));
    return make_list(value.toList().elementType(), items);
  }

  Stack branch(jit::Node* node, const c10::IValue& condition, Frame& frame) {
    if (!condition.isTensor()) return run(node->blocks()[condition.toBool() ? 0 : 1], {}, frame);
    // An assertion about the data is left out, as torch.export's are.
    if (raises(node->blocks()[0]) == raises(node->blocks()[1])) throw branches_on_data();
    return run(node->blocks()[raises(node->blocks()[0]) ? 1 : 0], {}, frame);
  }

  /// The operands are the most trips, whether to go on, and the carried values.
  Stack loop(jit::Node* node, const Stack& operands, Frame& frame) {
    Stack state(operands.begin() + 1, operands.end());
    const bool never_breaks = jit::constant_as<bool>(node->blocks()[0]->outputs()[0]).value_or(false);
    for (int64_t trip = 0;; ++trip) {
      if (operands[0].isTensor() || state[0].isTensor()) throw branches_on_data();
      if (trip >= operands[0].toInt() || !state[0].toBool()) return {state.begin() + 1, state.end()};
      check_trips(never_breaks ? operands[0].toInt() - 1 : trip);
      state[0] = trip;
      state = run(node->blocks()[0], state, frame);
    }
  }

  Stack execute(jit::Node* node, Stack operands, Frame& frame) {
    switch (node->kind()) {
      case prim::Constant:
        return {node->output()->type()->cast<c10::FunctionType>() ? c10::IValue()
                                                                  : stored(jit::toIValue(node->output()).value())};
      case prim::GetAttr: {
        const std::string& name = node->s(c10::attr::name);
        const auto object = operands[0].toObject();
        if (const auto written = attributes_.find({object.get(), name}); written != attributes_.end())
          return {written->second};
        if (!paths_.contains(object.get())) return {object->getAttr(name)};
        read_attributes_.insert({object.get(), name});
        return {name == "training" ? c10::IValue(false) : stored(object->getAttr(name))};
      }
      case prim::SetAttr: {
        const auto object = operands[0].toObject();
        const std::string& name = node->s(c10::attr::name);
        if (read_attributes_.contains({object.get(), name}) && tracer_.depends_on_input(operands[1]))
          throw keeps_state();
        if (paths_.contains(object.get()))
          attributes_[{object.get(), name}] = operands[1];
        else
          object->setAttr(name, operands[1]);
        return {};
      }
      case prim::CreateObject: {
        const auto type = node->output()->type()->expect<c10::ClassType>();
        return {c10::ivalue::Object::create(c10::StrongTypePtr(type->compilation_unit(), type), type->numAttributes())};
      }
      case prim::CallMethod:
        return {call(operands[0].toObjectRef().type()->getMethod(node->s(c10::attr::name)), operands)};
      case prim::CallFunction:
        return {call(*node->input(0)->type()->expect<c10::FunctionType>()->function(),
                     {operands.begin() + 1, operands.end()})};
      case prim::If: return branch(node, operands[0], frame);
      case prim::Loop: return loop(node, operands, frame);
      case prim::ListConstruct: return {make_list(node->output()->type()->containedType(0), operands)};
      case prim::ListUnpack: return operands[0].toListRef().vec();
      case prim::TupleConstruct: return {c10::ivalue::Tuple::create(operands)};
      case prim::TupleUnpack: return operands[0].toTupleRef().elements().vec();
      case prim::TupleSlice: {
        const Stack items = operands[0].toTupleRef().elements().vec();
        return {c10::ivalue::Tuple::create(
            Stack(items.begin() + node->i(c10::attr::beg), items.begin() + node->i(c10::attr::end)))};
      }
      case prim::DictConstruct: {
        c10::impl::GenericDict dict(node->output()->type()->containedType(0), node->output()->type()->containedType(1));
        for (size_t i = 0; i + 1 < operands.size(); i += 2) dict.insert_or_assign(operands[i], operands[i + 1]);
        return {dict};
      }
      case prim::isinstance:
        return {std::ranges::any_of(node->tys(c10::attr::types),
                                    [&](const c10::TypePtr& type) { return operands[0].type()->isSubtypeOf(*type); })};
      case prim::unchecked_cast: return operands;
      case prim::Uninitialized: return {c10::IValue()};
      case prim::RaiseException:
        throw RunFailure("it raises {:?}", operands[0].isString() ? operands[0].toStringRef() : "");
      case prim::Print:
      case aten::warn: return {};
      case prim::Enter:
      case prim::Exit: return Stack(node->outputs().size());
      default: return execute_operator(node, std::move(operands));
    }
  }

  /// Operators that hand out sizes or elements, which may depend on the input; and arithmetic on those.
  std::optional<c10::IValue> execute_on_numbers(const jit::Node* node, const Stack& operands) {
    const c10::Symbol kind = node->kind();
    if (operands.empty() || node->outputs().size() != 1 ||
        !tracer_.depends_on_input(c10::ivalue::Tuple::create(operands)))
      return std::nullopt;
    const c10::TypePtr& result = node->output()->type();
    const bool gives_number = result->isSubtypeOf(*c10::NumberType::get()) || result == c10::BoolType::get();
    if (kind == prim::tolist) throw branches_on_data();
    if (operands[0].isTensor()) {
      const at::Tensor& x = operands[0].toTensor();
      if (kind == prim::NumToTensor || kind == aten::tensor) return x;
      if (kind == aten::len || (kind == aten::size && operands.size() == 2))
        return size_of(tracer_, x, kind == aten::len ? 0 : operands[1].toInt());
      if (kind == aten::numel) return count_of(tracer_, x);
      if (kind == aten::size) {
        Stack sizes;
        for (int64_t axis = 0; axis < x.dim(); ++axis) sizes.push_back(size_of(tracer_, x, axis));
        return make_list(c10::IntType::get(), sizes);
      }
      if (kind == aten::item || kind == aten::ScalarImplicit) return item_of(tracer_, x);
      if (gives_number && operands.size() == 1 && x.numel() == 1)
        return apply_python_operator(python_name(kind), {item_of(tracer_, x)});
    }
    return gives_number ? apply_python_operator(python_name(kind), operands) : std::nullopt;
  }

  Stack execute_operator(const jit::Node* node, Stack operands) {
    const c10::Symbol kind = node->kind();
    const std::string_view name = kind.toUnqualString();
    // With gradients, attention layers take their general path rather than one for nested tensors.
    if (name == "is_grad_enabled" || name == "requires_grad") return {true};
    if (name == "set_grad_enabled" || name == "requires_grad_")
      return Stack(operands.begin(), operands.begin() + node->outputs().size());
    if (is_forbidden(kind) || node->maybeOperator() == nullptr)
      throw UserError("the operator {} is not supported", kind.toQualString());
    if (const std::optional<c10::IValue> result = execute_on_numbers(node, operands)) return {*result};
    const c10::FunctionSchema& schema = node->schema();
    if (node->getOperator().isC10Op()) {
      return call_with_numbers(
          tracer_,
          c10::Dispatcher::singleton().findSchemaOrThrow(schema.name().c_str(), schema.overload_name().c_str()),
          std::move(operands));
    }
    // These make a list or a string as long as their operands multiplied.
    if (name == "mul" || name == "mul_" || name == "center" || name == "zfill" || name.ends_with("just") ||
        name == "replace" || name == "join" || name == "expandtabs") {
      Shape factors;
      for (const c10::IValue& operand : operands)
        factors.push_back(std::max<int64_t>(operand.isInt() ? operand.toInt() : length_of(operand), 1));
      if (!node->output()->type()->isSubtypeOf(*c10::NumberType::get())) checked_count(factors, kMaxItems);
    }
    if (schema.is_vararg() && node->getOperator().hasOperation()) operands.emplace_back(std::ssize(operands));
    node->getOperation()(operands);
    for (const c10::IValue& result : operands) {
      if (length_of(result) > kMaxItems)
        throw UserError("its code makes a list or a string longer than the limit of {}", kMaxItems);
      if (name != "append" && name != "__getitem__" && name != "_set_item") count_steps(length_of(result));
    }
    return operands;
  }

  using Attribute = std::pair<const c10::ivalue::Object*, std::string>;

  Tracer& tracer_;
  const Paths& paths_;
  std::map<Attribute, c10::IValue> attributes_;  ///< What this run has written, which leaves the model as it was.
  std::set<Attribute> read_attributes_;
  int64_t steps_ = 0;
  int64_t depth_ = 0;
};

jit::Module load(const std::filesystem::path& file) {
  try {
    return jit::load(file.string(), at::Device(at::kCPU), /*load_debug_files=*/false);
  } catch (const std::exception& error) {
    throw unusable_file("LibTorch cannot load this TorchScript file: " + brief_message(error));
  }
}

class TorchScript : public Model {
 public:
  TorchScript(const std::filesystem::path& file, const Archive& archive) : module_(load(file)) {
    if (!module_.find_method("forward")) throw unusable_file("this TorchScript module has no forward method");
    note_modules(module_, "");
    Unpickler unpickler;
    const std::string text = archive.has("traced_inputs.pkl") ? archive.text("traced_inputs.pkl") : "";
    std::string_view bytes = text;
    const auto shapes_only = [](const std::string&, int64_t) { return at::Tensor(); };
    const Pickled* traced = bytes.empty() ? nullptr : unpickler.read(bytes, shapes_only).find("forward");
    const std::vector<c10::Argument>& formals = forward().getSchema().arguments();
    for (size_t i = 1; i < formals.size(); ++i) {
      const Pickled* example = traced != nullptr && i <= traced->items.size() ? traced->items[i - 1] : nullptr;
      if (!formals[i].default_value()) {
        add_inputs(formals[i].name(), formals[i].type(), example);
      } else if (c10::TensorType::get()->isSubtypeOf(*formals[i].type())) {
        inputs.push_back({.name = formals[i].name(), .is_optional = true});
      }
    }
  }

  Tensors run(Tracer& tracer, const Tensors& arguments) override {
    Stack stack = {module_._ivalue()};
    Cursor next{arguments.begin(), keys_.begin()};
    for (const c10::Argument& formal : forward().getSchema().arguments() | std::views::drop(1)) {
      const bool is_given = !formal.default_value() || std::ranges::any_of(inputs, [&](const ModelInput& input) {
        return input.is_optional && input.name == formal.name();
      });
      stack.push_back(is_given ? assemble(formal.type(), next) : *formal.default_value());
    }
    // The hooks of inner modules are part of their callers' code, but the outermost has no caller.
    Interpreter interpreter(tracer, paths_);
    const auto as_tuple = [&] { return c10::ivalue::Tuple::create(Stack(stack.begin() + 1, stack.end())); };
    for (jit::Function* hook : module_.type()->getForwardPreHooks()) {
      const c10::IValue changed = interpreter.call(*hook, {stack[0], as_tuple()});
      if (changed.isNone()) continue;
      stack.resize(1);
      std::ranges::copy(changed.isTuple() ? changed.toTupleRef().elements().vec() : Stack{changed},
                        std::back_inserter(stack));
    }
    c10::IValue result = interpreter.call(forward(), stack);
    for (jit::Function* hook : module_.type()->getForwardHooks()) {
      const c10::IValue changed = interpreter.call(*hook, {stack[0], as_tuple(), result});
      if (!changed.isNone()) result = changed;
    }
    return tensors_in(result);
  }

 private:
  void note_modules(const jit::Module& module, const std::string& path, int depth = 0) {
    if (depth > kMaxNesting) throw UserError("its modules are nested deeper than the limit of {}", kMaxNesting);
    if (!paths_.try_emplace(module._ivalue().get(), path).second) return;
    const c10::IValue weight = module.attr("weight", {});
    if (weight.isTensor() && weight.toTensor().defined() && first_layer.empty()) {
      first_layer = module.type()->name()->name();
      first_weight = weight.toTensor().sizes().vec();
    }
    for (const auto& [name, child] : module.named_children()) {
      note_modules(child, path.empty() ? name : fmt::format("{}.{}", path, name), depth + 1);
    }
  }

  [[nodiscard]] jit::Function& forward() const { return module_.get_method("forward").function(); }

  /// The tensors of nested arguments are named as torch.export names them.
  void add_inputs(const std::string& name, const c10::TypePtr& type, const Pickled* example) {
    if (c10::TensorType::get()->isSubtypeOf(*type)) {
      inputs.push_back({name});
      if (example != nullptr && example->tensor.defined())
        inputs.back() = {name, example->tensor.scalar_type(), example->tensor.sizes().vec()};
      return;
    }
    const bool is_tuple = type->cast<c10::TupleType>() != nullptr;
    if (!is_tuple && (example == nullptr || (example->items.empty() && example->entries.empty()))) {
      throw unusable_file(fmt::format("forward takes {:?} of type {}, and this file does not say what it holds", name,
                                      type->annotation_str()));
    }
    std::vector<std::string>& keys = keys_.emplace_back();
    const size_t count =
        is_tuple ? type->containedTypeSize() : std::max(example->items.size(), example->entries.size());
    for (size_t i = 0; i < count; ++i) {
      const bool is_entry = example != nullptr && i < example->entries.size();
      keys.push_back(is_entry ? example->entries[i].first->text : std::to_string(i));
      const Pickled* item = is_entry                                          ? example->entries[i].second
                            : example != nullptr && i < example->items.size() ? example->items[i]
                                                                              : nullptr;
      add_inputs(name + '_' + keys.back(), is_tuple ? type->containedType(i) : type->containedTypes().back(), item);
    }
  }

  struct Cursor {
    Tensors::const_iterator tensor;
    std::deque<std::vector<std::string>>::const_iterator keys;
  };

  static c10::IValue assemble(const c10::TypePtr& type, Cursor& next) {
    if (c10::TensorType::get()->isSubtypeOf(*type)) return *next.tensor++;
    const std::vector<std::string>& keys = *next.keys++;
    const bool is_tuple = type->cast<c10::TupleType>() != nullptr;
    Stack items;
    for (size_t i = 0; i < keys.size(); ++i)
      items.push_back(assemble(is_tuple ? type->containedType(i) : type->containedTypes().back(), next));
    if (is_tuple) return c10::ivalue::Tuple::create(items);
    if (type->cast<c10::ListType>()) return make_list(type->containedType(0), items);
    c10::impl::GenericDict dict(c10::StringType::get(), type->containedTypes().back());
    for (size_t i = 0; i < keys.size(); ++i) dict.insert(keys[i], items[i]);
    return dict;
  }

  jit::Module module_;
  Paths paths_;
  std::deque<std::vector<std::string>> keys_;  ///< Of each tuple, list and dict among the arguments, outermost first.
};

}  // namespace

std::unique_ptr<Model> open_torchscript(const std::filesystem::path& file, const Archive& archive) {
  check_torchscript(archive);
  return std::make_unique<TorchScript>(file, archive);
}

}  // namespace itc::frontend
