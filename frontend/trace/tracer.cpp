#include "frontend/trace/tracer.hpp"

#include <ATen/ATen.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <utility>

#include "frontend/files/file.hpp"
#include "frontend/files/limits.hpp"
#include "frontend/operators/table.hpp"
#include "frontend/trace/agreement.hpp"
#include "frontend/trace/arithmetic.hpp"
#include "frontend/trace/layout.hpp"
#include "frontend/trace/unsupported.hpp"

namespace itc::frontend {
namespace {

/// LibTorch sets this key aside for modes defined outside it. It comes before operators are decomposed.
constexpr c10::DispatchKey kTracingKey = c10::DispatchKey::DeferredInit;
constexpr c10::DispatchKey kDecomposition = c10::DispatchKey::CompositeImplicitAutograd;
constexpr double kRounding = 2e-3;

thread_local Tracer* active_tracer = nullptr;

/// While it lives, this thread's calls go to `tracer`, or straight to LibTorch if that is null.
class Intercepting {
 public:
  explicit Intercepting(Tracer* tracer) : outer_(active_tracer) { activate(tracer); }
  ~Intercepting() { activate(outer_); }
  Intercepting(const Intercepting&) = delete;
  Intercepting& operator=(const Intercepting&) = delete;

 private:
  static void activate(Tracer* tracer) {
    active_tracer = tracer;
    c10::impl::tls_set_dispatch_key_included(kTracingKey, tracer != nullptr);
  }
  Tracer* outer_;
};

void hand_to_tracer(const c10::OperatorHandle& op, std::vector<c10::IValue>* stack) {
  active_tracer->intercept(op, *stack);
}

void register_fallback() {
  // It stays for good: taking it out at exit would only cost time.
  [[maybe_unused]] static const torch::Library* const library = [] {
    auto* made = new torch::Library(torch::Library::IMPL, "_", kTracingKey, __FILE__, __LINE__);
    made->fallback(torch::CppFunction::makeFromBoxedFunction<&hand_to_tracer>());
    return made;
  }();
}

/// The tensor that the call overwrites, if any.
at::Tensor target_of(const Call& call) {
  const std::vector<c10::Argument>& formals = call.op().schema().arguments();
  if (call.op().hasTag(at::Tag::inplace_view)) return {};
  for (size_t i = 0; i < formals.size(); ++i) {
    const bool is_written = formals[i].alias_info() != nullptr && formals[i].alias_info()->isWrite();
    if (is_written && (i == 0 || formals[i].is_out()) && call.arguments[i].isTensor())
      return call.arguments[i].toTensor();
  }
  return {};
}

bool is_random(const Call& call) {
  return call.op().hasTag(at::Tag::nondeterministic_seeded) && !call.has("train") && !call.has("training") &&
         !call.has("dropout_p");
}

/// Whether the results may be empty for the example and yet not for other inputs.
bool may_select_nothing(const Call& call) {
  if (call.name() != "index") return call.name() == "nonzero" || call.name() == "masked_select";
  return !std::ranges::all_of(call.values("indices"), &Value::is_constant);
}

bool has_length(const Call& call) {
  return std::ranges::any_of(call.operands | std::views::join, [](const Value& x) { return x.length != nullptr; });
}

bool matches(const Call& call, const at::Tensor& result, const Value& value) {
  // Rows beyond a length hold anything, and LibTorch has been given them too.
  if (has_length(call)) return value.length || result.sizes() == value.shape();
  const at::Tensor example =
      value.length ? value.example.slice(0, 0, value.length->example.item<int64_t>()) : value.example;
  if (agree(result, example, kRounding, call.tolerance)) return true;
  // A result that has cancelled is only as exact as the operands were large.
  double largest = 0;
  for (const Value& operand : call.operands | std::views::join) {
    if (!operand.defined() || operand.count() == 0 || operand.type() != at::kFloat) continue;
    largest = std::max(largest, operand.example.nan_to_num(0, 0, 0).abs().amax().item<double>());
  }
  return agree(result, example, kRounding, call.tolerance + 1e-4 * largest);
}

}  // namespace

Untraced::Untraced() : guard_(kTracingKey) {}

UserError keeps_state() {
  return UserError(
      "it changes one of its own buffers, and a quantized model keeps no state; call model.eval() before "
      "saving, or pass the state in and out of forward");
}

UserError branches_on_data() {
  return UserError(
      "what it does next depends on a value computed from the input, and a graph cannot branch; use "
      "torch.where, or move the decision out of the model");
}

void Tracer::add_input(const std::string& name, at::ScalarType declared_type, const at::Tensor& example) {
  Value value = example;
  value.id = builder_.graph.add_input(name, declared_type, value.shape());
  memory_.assign(example, value);
}

Tensors Tracer::run(const std::function<Tensors()>& model) {
  register_fallback();
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  try {
    const Intercepting intercepting(this);
    Tensors outputs = model();
    std::erase_if(outputs, [](const at::Tensor& output) { return !output.defined(); });
    return outputs;
  } catch (const InternalError&) {
    throw;
  } catch (const std::exception& error) {
    check_refusals(false);
    const std::string message = fmt::format("in {}: {}", layer_name(scope.path), brief_message(error));
    if (dynamic_cast<const UserError*>(&error) != nullptr && dynamic_cast<const RunFailure*>(&error) == nullptr)
      throw UserError("{}", message);
    const auto is_said = [&](const char* words) { return message.find(words) != std::string::npos; };
    if (is_said("out of range") || is_said("out of bounds") || is_said("out of DATA bounds"))
      throw IndexOutOfRange("{}", message);
    throw RunFailure("{}", message);
  }
}

hir::Graph Tracer::finish(const Tensors& outputs) {
  hir::Graph& graph = builder_.graph;
  if (outputs.empty()) throw UserError("the model returns no tensor");
  builder_.layer = layers_.open_output();
  for (const at::Tensor& output : outputs) {
    if (output.numel() == 0) throw UserError("output {} of the model is empty", graph.outputs.size());
    const Value value = memory_.read(output);
    graph.outputs.push_back({builder_.id_of(value)});
    if (value.length) graph.outputs.back().length = builder_.id_of(*value.length);
  }
  graph.tidy();
  check_refusals(true);
  layers_.finish();
  return std::move(graph);
}

at::Tensor Tracer::parameter(const at::Tensor& stored) {
  const Intercepting paused(nullptr);
  if (!stored.defined()) return stored;
  if (stored.is_quantized() || stored.is_complex() || stored.layout() != at::kStrided) {
    throw UserError("it has quantized, complex or sparse weights; save the model with dense float weights");
  }
  at::Tensor tensor = stored.requires_grad() ? stored.variable_data() : stored;
  // Traced arithmetic on sizes has its numbers as float64 without axes.
  const bool is_number = stored.dim() == 0 && stored.scalar_type() == at::kDouble;
  if (stored.is_floating_point() && stored.scalar_type() != at::kFloat && !is_number) {
    auto& [original, converted] = converted_[stored.unsafeGetTensorImpl()];
    if (!original.defined()) std::tie(original, converted) = std::pair(stored, tensor.to(at::kFloat));
    tensor = converted;
  }
  memory_.add_parameter(tensor);
  return tensor;
}

bool Tracer::depends_on_input(const c10::IValue& value) const {
  return std::ranges::any_of(tensors_in(value), [&](const at::Tensor& tensor) { return memory_.is_live(tensor); });
}

at::Tensor Tracer::run_time_length(const at::Tensor& tensor) {
  const Intercepting paused(nullptr);
  const std::shared_ptr<const Value> length = memory_.length_of(tensor);
  if (!length) return {};
  const Value number = reshape(*length, {});
  const at::Tensor result = number.example.clone();
  memory_.assign(result, number);
  bounds_[result.unsafeGetTensorImpl()] = {result, tensor.size(0)};
  return result;
}

std::optional<int64_t> Tracer::bound_of(const at::Tensor& length) const {
  const auto found = bounds_.find(length.unsafeGetTensorImpl());
  return found == bounds_.end() ? std::nullopt : std::optional(found->second.second);
}

void Tracer::add_unknown(const std::string& name, const Tensors& results) {
  const Intercepting paused(nullptr);
  for (const at::Tensor& result : results) memory_.assign(result, refuse(name, "", result));
  if (results.empty()) throw UserError("the operator {} is not supported", name);
}

int64_t Tracer::count_call() {
  if (++calls_ > kMaxCalls) throw UserError("it calls more than the limit of {} operators and modules", kMaxCalls);
  return calls_;
}

void Tracer::set_grid(const at::Tensor& constant, const TrainedGrid& grid) {
  const Intercepting paused(nullptr);
  memory_.set_grid(constant, grid);
}

void Tracer::intercept(const c10::OperatorHandle& op, Stack& stack) {
  const Intercepting paused(nullptr);
  count_call();
  const auto first = stack.end() - std::ssize(op.schema().arguments());
  Call call(op, {std::make_move_iterator(first), std::make_move_iterator(stack.end())});
  stack.erase(first, stack.end());

  const bool is_outer = outer_call_.empty();
  if (is_outer && batch_ != nullptr) batch_->adjust(call);
  use_eval_mode(call);
  use_float32(call);
  check_harmless(call);
  if (needs_copy_to_view(call)) {
    const Intercepting resumed(this);
    call.arguments[0] = call.arguments[0].toTensor().contiguous();
  }
  if (is_fake_quantize(call.name())) freeze_observer(call);
  if (call.name() == "embedding_renorm") {
    // PyTorch limits the rows as they are looked up, and any of them may be.
    layers_.note_renorm(call);
    call.set("indices", at::arange(call.arguments[0].toTensor().size(0)));
  }

  const auto is_live = [&](const c10::IValue& argument) { return depends_on_input(argument); };
  const bool is_traced = std::ranges::any_of(call.arguments, is_live) || is_random(call);
  if (is_traced && is_outer) {
    layers_.open(call, scope);
    outer_call_ = call.name();
  }
  std::ranges::move(is_traced ? run_live(call) : run_constant(call), std::back_inserter(stack));
  if (is_traced && is_outer) {
    layers_.close(call, scope);
    outer_call_.clear();
  }
}

Tracer::Stack Tracer::run_constant(Call& call) {
  const at::Tensor target = target_of(call);
  if (memory_.is_parameter(target)) {
    if (target.dim() == 0 && scope.type.find("BatchNorm") != std::string::npos) return {target};
    // A write that changes nothing the second time, such as applying a pruning mask, is no state.
    const at::Tensor once = call.run().at(0).toTensor().clone();
    if (!agree(once, call.run().at(0).toTensor(), 1e-6)) throw keeps_state();
    return {target};
  }
  Stack results = call.run();
  if (target.defined() && target.has_storage()) memory_.forget(target);
  if (call.name().find("empty") != std::string::npos) results.at(0).toTensor().zero_();
  if (is_fake_quantize(call.name())) {
    for (const c10::IValue& argument : call.arguments) {
      const Tensors tensors = tensors_in(argument);
      call.operands.emplace_back(tensors.begin(), tensors.end());
    }
    if (const std::optional<TrainedGrid> grid = trained_grid(call)) memory_.set_grid(results[0].toTensor(), *grid);
  }
  return results;
}

Tracer::Stack Tracer::decompose(const Call& call) {
  const Intercepting resumed(this);
  Stack stack = call.arguments;
  call.op().callBoxedForDispatchKey(kDecomposition, stack);
  return stack;
}

Tracer::Stack Tracer::run_live(Call& call) {
  if (reads_elements_as_numbers(call.name())) throw branches_on_data();
  if (only_checks(call.name())) return {};
  if (call.op().hasTag(at::Tag::inplace_view)) return call.run();
  const bool reads_complex = std::ranges::any_of(call.arguments, is_complex);
  const Rule* rule = reads_complex ? nullptr : find_rule(call.name());
  if (rule == nullptr) rule = find_complex_rule(call.name());
  if ((rule == nullptr || (rule->applies && !rule->applies(call))) &&
      call.op().hasKernelForDispatchKey(kDecomposition)) {
    return decompose(call);
  }

  const at::Tensor target = target_of(call);
  if (memory_.is_parameter(target)) throw keeps_state();
  if (reads_complex && target.defined()) throw UserError("it changes complex numbers in place; make new ones instead");
  // Examples have to outlast the write.
  const auto kept = [&](Value value) {
    if (target.defined() && !value.is_constant()) value.example = value.example.clone();
    return value;
  };
  for (const c10::IValue& argument : call.arguments) {
    Values& values = call.operands.emplace_back();
    for (const at::Tensor& tensor : tensors_in(argument)) values.push_back(kept(memory_.read(as_pairs(tensor))));
  }
  const bool writes_part = target.defined() && target.numel() > 0 && !fills_storage(target);
  const Value storage = writes_part ? kept(memory_.read_storage(target)) : Value();

  Stack stack = call.run();
  for (const c10::IValue& result : stack) {
    if (result.isScalar()) throw branches_on_data();
    std::ranges::transform(tensors_in(result), std::back_inserter(call.results), as_pairs);
  }
  if (reads_complex || std::ranges::any_of(stack, is_complex)) rule = find_complex_rule(call.name());
  if (call.name().find("empty") != std::string::npos) call.results.at(0).zero_();
  const Values values = apply_rule(call, rule);
  if (target.defined()) {
    if (!values.empty()) write(call, target, storage, values[0]);
    return stack;
  }
  size_t next = 0;
  const auto record_next = [&](const at::Tensor& result) {
    const at::Tensor recorded = record(call, as_pairs(result), values.at(next++));
    return is_complex(result) ? at::view_as_complex(recorded) : recorded;
  };
  for (c10::IValue& result : stack) {
    if (result.isTensor()) result = record_next(result.toTensor());
    if (!result.isTensorList()) continue;
    Tensors list = result.toTensorVector();
    std::ranges::transform(list, list.begin(), record_next);
    result = list;
  }
  return stack;
}

Values Tracer::apply_rule(Call& call, const Rule* rule) {
  const auto is_view = [&](const at::Tensor& result) { return memory_.is_live(result) && !target_of(call).defined(); };
  const auto is_empty = [](const at::Tensor& result) { return !result.defined() || result.numel() == 0; };
  Values values;
  std::string reason = "only its first result can be used";
  try {
    if (std::ranges::all_of(call.results, is_empty) && !may_select_nothing(call)) {
      values.assign(call.results.begin(), call.results.end());
    } else if (rule != nullptr) {
      values = rule->emit(call);
    } else {
      supported_if(!is_random(call), "it draws random numbers; call model.eval() before saving");
      supported_if(std::ranges::all_of(call.results, is_view), "");
      for (const at::Tensor& view : call.results) values.push_back(memory_.read(view));
    }
  } catch (const Unsupported& unsupported) {
    reason = unsupported.what();
    values.clear();
  } catch (const c10::Error& error) {
    reason = brief_message(error);
    values.clear();
  }
  const bool is_partial = !values.empty();
  values.resize(call.results.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const at::Tensor& result = call.results[i];
    if (!values[i].defined()) {
      if (!is_empty(result) || !is_partial) values[i] = refuse(outer_call_, reason, result, is_partial);
      continue;
    }
    values[i] = cast(values[i], result.scalar_type());
    if (!matches(call, result, values[i])) {
      ensure(!result.is_floating_point(), "the import of {} in {} differs from LibTorch's result", call.name(),
             layer_name(scope.path));
      values[i] =
          refuse(outer_call_, "its integers wrap around or round as ours do not; convert them to float first", result);
    }
  }
  return values;
}

at::Tensor Tracer::record(const Call& call, at::Tensor result, const Value& value) {
  if (!value.defined() || value.count() == 0) return result;
  // From here on, a result whose size depends on the data has the size of its bound.
  if (result.sizes() != value.shape()) result = value.example.to(result.scalar_type(), false, true);
  if (memory_.is_live(result)) {
    result = result.alias();
    memory_.bind(result, value);
    return result;
  }
  if (value.is_constant()) return result;
  const auto shares_storage = [&](const c10::IValue& argument) {
    return argument.isTensor() && argument.toTensor().defined() && argument.toTensor().is_alias_of(result);
  };
  if (!fills_storage(result) || std::ranges::any_of(call.arguments, shares_storage)) result = result.clone();
  memory_.assign(result, value);
  return result;
}

void Tracer::write(const Call& call, const at::Tensor& target, const Value& storage, const Value& value) {
  if (!value.defined() || target.numel() == 0) return;
  if (!storage.defined()) return memory_.assign(target, value);
  const at::Tensor whole = whole_storage(target);
  const Value written = put(storage, storage_positions(target), value);
  ensure(matches(call, whole, written), "the write of {} in {} differs from LibTorch's", call.name(),
         layer_name(scope.path));
  memory_.assign(whole, written);
  if (!written.is_constant()) memory_.bind(target, value);
}

Value Tracer::refuse(const std::string& op, const std::string& reason, const at::Tensor& result, bool is_partial) {
  if (!result.defined()) return {};
  Value stand_in = as_pairs(result);
  stand_in.id = static_cast<hir::ValueId>(builder_.graph.values.size());
  builder_.graph.values.push_back({.type = stand_in.type(), .shape = stand_in.shape()});
  refusals_.push_back({op, scope.path, reason, stand_in.id, is_partial});
  return stand_in;
}

void Tracer::check_refusals(bool only_if_needed) const {
  if (refusals_.empty()) return;
  const hir::Edges edges(builder_.graph);
  const auto is_needed = [&](const Refusal& refusal) {
    return !edges.readers[refusal.result].empty() || edges.is_output[refusal.result];
  };
  if (only_if_needed && std::ranges::none_of(refusals_, is_needed)) return;
  UnsupportedOperators unsupported;
  for (const Refusal& refusal : refusals_) {
    if (!refusal.is_partial || is_needed(refusal)) unsupported.add(refusal.op, refusal.module_path, refusal.reason);
  }
  unsupported.refuse_if_any();
}

}  // namespace itc::frontend
