// What torch.save wrote: a model of stock modules, which is run from its data alone, or something to be named.

#include <fmt/ranges.h>

#include <set>

#include "frontend/files/limits.hpp"
#include "frontend/readers/model.hpp"
#include "frontend/readers/stock_modules.hpp"

namespace itc::frontend {
namespace {

using Kind = Pickled::Kind;

constexpr size_t kNamesShown = 8;

bool is_module(const Pickled& object) { return object.kind == Kind::Object && object.find("_modules") != nullptr; }

/// Each distinct module, in the order of named_modules.
std::vector<const Pickled*> modules_in(const Pickled& model) {
  std::vector<const Pickled*> found;
  std::set<const Pickled*> seen;
  for (std::vector<const Pickled*> waiting = {&model}; !waiting.empty();) {
    const Pickled* module = waiting.back();
    waiting.pop_back();
    if (module->kind == Kind::None || !seen.insert(module).second) continue;
    found.push_back(module);
    for (const auto& entry : submodules(*module) | std::views::reverse) waiting.push_back(entry.second);
  }
  return found;
}

std::string listed(const std::set<std::string>& names) {
  return fmt::format("{:?}{}", fmt::join(names | std::views::take(kNamesShown), ", "),
                     names.size() > kNamesShown ? " and more" : "");
}

UserError not_a_model(const Pickled& saved) {
  if (saved.kind == Kind::Tensor) return unusable_file("this is one saved tensor, and no model");
  if (saved.kind == Kind::Object)
    return unusable_file(fmt::format("this is a pickle of {:?}, and no model", saved.text));
  if (saved.kind != Kind::Dict) return unusable_file("this is a pickle of plain data, and no model");
  std::set<std::string> keys;
  size_t tensors = 0;
  for (const auto& [key, value] : saved.entries) {
    keys.insert(key->text);
    tensors += value->kind == Kind::Tensor ? 1 : 0;
  }
  // A few modules put extra state that is no tensor beside their weights.
  const bool has_nested_weights = std::ranges::any_of(saved.entries, [](const auto& entry) {
    return entry.second->kind == Kind::Dict && !entry.first->text.ends_with("_extra_state");
  });
  if (2 * tensors >= saved.entries.size() && !has_nested_weights) {
    return unusable_file(
        "this is a state_dict: weights without the graph that uses them. Build the model in Python and give it them "
        "with model.load_state_dict");
  }
  return unusable_file(fmt::format(
      "this is a training checkpoint, with the keys {}. Take the model from it in Python, or build the model and give "
      "it the state_dict that is in there",
      listed(keys)));
}

/// Throws UserError unless the object is a model that can be run without its code.
void check_stock(const Pickled& saved) {
  if (!is_module(saved)) throw not_a_model(saved);
  std::set<std::string> classes;
  std::set<std::string> hooks;
  for (const Pickled* module : modules_in(saved)) {
    if (find_forward(*module) == nullptr) classes.insert(module->text);
    if (const std::optional<std::string> hook = unknown_hook(*module)) hooks.insert(*hook);
  }
  if (!classes.empty()) {
    throw unusable_file(fmt::format(
        "this is a pickled model that needs the Python code of {}, and a pickle holds no code", listed(classes)));
  }
  if (!hooks.empty()) {
    throw unusable_file(
        fmt::format("this is a pickled model with the hooks {}, and a pickle does not hold their code", listed(hooks)));
  }
}

class PickledModule : public Model {
 public:
  explicit PickledModule(const std::filesystem::path& file) : model_(unpickler_.read_saved(file)) {
    check_stock(model_);
    const std::vector<const Pickled*> modules = modules_in(model_);
    // A container hands its arguments to its first module.
    const auto arguments = [](const Pickled* module) { return find_forward(*module)->arguments; };
    const auto first = std::ranges::find_if(modules, [&](const Pickled* module) { return !arguments(module).empty(); });
    const bool is_single = first == modules.end() || model_.last_name() == "Sequential";
    for (const std::string& name : is_single ? std::vector<std::string>{"input"} : arguments(*first)) {
      inputs.push_back({name});
    }
    for (const Pickled* module : modules) {
      const Pickled* parameters = module->find("_parameters");
      if (parameters == nullptr || parameters->entries.empty()) continue;
      first_layer = module->last_name();
      const Pickled* weight =
          parameters->find("weight") != nullptr ? parameters->find("weight") : module->find("weight");
      if (weight != nullptr && weight->tensor.defined()) first_weight = weight->tensor.sizes().vec();
      break;
    }
  }

  Tensors run(Tracer& tracer, const Tensors& arguments) override { return StockModule(tracer, model_)(arguments); }

 private:
  Unpickler unpickler_;
  const Pickled& model_;
};

}  // namespace

std::unique_ptr<Model> open_pickled_module(const std::filesystem::path& file) {
  // A checkpoint may be larger than memory, and its weights do not tell what it is.
  check_stock(Unpickler().read_saved(file, Unpickler::Load::Shapes));
  return std::make_unique<PickledModule>(file);
}

}  // namespace itc::frontend
