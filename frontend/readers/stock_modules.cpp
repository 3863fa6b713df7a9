#include "frontend/readers/stock_modules.hpp"

#include <ATen/ATen.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include "frontend/files/file.hpp"
#include "frontend/files/limits.hpp"
#include "frontend/operator_list.hpp"
#include "frontend/readers/numbers.hpp"

namespace itc::frontend {
namespace {

using Kind = Pickled::Kind;
using Entries = std::span<const std::pair<Pickled*, Pickled*>>;

constexpr std::string_view kPruning = "torch.nn.utils.prune.";
constexpr std::string_view kWeightNorm = "torch.nn.utils.weight_norm.WeightNorm";
constexpr std::string_view kSpectralNorm = "torch.nn.utils.spectral_norm.SpectralNorm";

Entries entries_of(const Pickled& object, std::string_view dict) {
  const Pickled* found = object.find(dict);
  return found == nullptr ? Entries() : Entries(found->entries);
}

const std::map<std::string, const Forward*>& forwards() {
  static const std::array parts = {layer_forwards(), sequence_forwards()};
  static const auto by_class = index_by_name(parts | std::views::join, &Forward::classes);
  return by_class;
}

c10::IValue as_value(Tracer& tracer, const Pickled& object, bool is_item = false) {
  switch (object.kind) {
    case Kind::None: return {};
    case Kind::Bool: return object.integer != 0;
    case Kind::Int: return object.integer;
    case Kind::Float: return object.real;
    case Kind::String:
    case Kind::Global: return object.text;
    case Kind::Tensor: return tracer.parameter(object.tensor);
    default: break;
  }
  if (object.kind != Kind::List || is_item) {
    throw UserError("one of its options is an object of {:?}, where plain numbers are needed", object.text);
  }
  c10::impl::GenericList list(c10::AnyType::get());
  for (const Pickled* item : object.items) list.push_back(as_value(tracer, *item, true));
  return list;
}

}  // namespace

Entries submodules(const Pickled& module) { return entries_of(module, "_modules"); }

const Forward* find_forward(const Pickled& module) {
  const bool is_stock = module.text.starts_with("torch.nn.") ||
                        module.text.starts_with("torch.ao.nn.intrinsic.modules.") ||
                        module.text.starts_with("torch.ao.quantization.stubs.");
  const auto found = forwards().find(module.last_name());
  return is_stock && found != forwards().end() ? found->second : nullptr;
}

std::optional<std::string> unknown_hook(const Pickled& module) {
  if (module.find("forward") != nullptr) return "forward";
  if (const Entries hooks = entries_of(module, "_forward_hooks"); !hooks.empty()) return hooks[0].second->text;
  for (const Pickled* hook : entries_of(module, "_forward_pre_hooks") | std::views::values) {
    if (!hook->text.starts_with(kPruning) && hook->text != kWeightNorm && hook->text != kSpectralNorm)
      return hook->text;
  }
  return std::nullopt;
}

std::vector<std::string> stock_modules() {
  const auto names = forwards() | std::views::keys;
  return {names.begin(), names.end()};
}

StockModule::StockModule(const StockModule& parent, const std::string& name, const Pickled& object)
    : tracer_(parent.tracer_),
      object_(object),
      path_(parent.path_.empty() ? name : parent.path_ + '.' + name),
      depth_(parent.depth_ + 1) {
  if (depth_ > kMaxNesting) throw UserError("its modules are nested deeper than the limit of {}", kMaxNesting);
}

Tensors StockModule::operator()(const Tensors& arguments) const {
  const Scope outer = std::exchange(tracer_.scope, {path_, type(), tracer_.count_call(),
                                                    [self = *this](const auto& name) { return self.attribute(name); }});
  const Forward* forward = find_forward(object_);
  if (forward == nullptr || !forward->run) throw UserError("{:?} has no forward method", object_.text);
  if (!forward->arguments.empty() && forward->arguments.size() != arguments.size()) {
    throw UserError("{} takes {} tensors and is given {}", type(), forward->arguments.size(), arguments.size());
  }
  Tensors results = forward->run(*this, arguments);
  tracer_.scope = outer;
  return results;
}

at::Tensor StockModule::operator()(const at::Tensor& x) const { return (*this)(Tensors{x}).at(0); }

std::string StockModule::type() const { return object_.last_name(); }

at::Tensor StockModule::recomputed(const std::string& name) const {
  for (const Pickled* hook : entries_of(object_, "_forward_pre_hooks") | std::views::values) {
    const Pickled* target = hook->find(hook->text.starts_with(kPruning) ? "_tensor_name" : "name");
    if (target == nullptr || target->text != name) continue;
    if (hook->text.starts_with(kPruning)) return tensor(name + "_orig") * tensor(name + "_mask");
    const int64_t axis = hook->find("dim") != nullptr ? hook->find("dim")->integer : 0;
    if (hook->text == kWeightNorm) return at::_weight_norm(tensor(name + "_v"), tensor(name + "_g"), axis);
    const at::Tensor weight = tensor(name + "_orig");
    const at::Tensor matrix = weight.movedim(axis, 0).reshape({weight.size(axis), -1});
    return weight / tensor(name + "_u").dot(matrix.mv(tensor(name + "_v")));
  }
  return {};
}

c10::IValue StockModule::attribute(const std::string& name) const {
  for (const Pickled* dict : {object_.find("_parameters"), object_.find("_buffers"), &object_}) {
    const Pickled* found = dict == nullptr ? nullptr : dict->find(name);
    if (found == nullptr) continue;
    // What the hook last computed is in the file too, but may be older than the last step of training.
    const at::Tensor fresh = dict == &object_ && name.size() < kMaxNesting ? recomputed(name) : at::Tensor();
    return fresh.defined() ? fresh : as_value(tracer_, *found);
  }
  return {};
}

at::Tensor StockModule::tensor(const std::string& name) const {
  const c10::IValue value = attribute(name);
  return value.isNone() ? at::Tensor() : value.toTensor();
}

Shape StockModule::integers(const std::string& name) const {
  const c10::IValue value = attribute(name);
  if (!value.isList()) return {value.toInt()};
  Shape list;
  for (const c10::IValue& item : value.toListRef()) list.push_back(item.toInt());
  return list;
}

bool StockModule::has_child(const std::string& name) const {
  return std::ranges::any_of(submodules(object_), [&](const auto& entry) {
    return entry.first->text == name && entry.second->kind != Kind::None;
  });
}

StockModule StockModule::child(const std::string& name) const {
  if (!has_child(name)) throw DamagedFile(fmt::format("the module {:?} is missing", name));
  return {*this, name, *object_.find("_modules")->find(name)};
}

std::vector<StockModule> StockModule::children() const {
  std::vector<StockModule> all;
  for (const auto& [name, object] : submodules(object_)) all.push_back({*this, name->text, *object});
  return all;
}

Tensors StockModule::call(const std::string& op, const std::map<std::string, c10::IValue>& given) const {
  const size_t dot = std::min(op.find('.'), op.size());
  const c10::OperatorHandle handle = c10::Dispatcher::singleton().findSchemaOrThrow(
      ("aten::" + op.substr(0, dot)).c_str(), op.substr(std::min(dot + 1, op.size())).c_str());
  std::vector<c10::IValue> stack = arguments_by_name(handle.schema(), [&](const std::string& name) {
    return given.contains(name) ? given.at(name) : attribute(name);
  });
  handle.callBoxed(stack);
  return tensors_in(c10::ivalue::Tuple::create(stack));
}

}  // namespace itc::frontend
