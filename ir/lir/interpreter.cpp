#include "ir/lir/interpreter.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <mutex>

#include "ir/error.hpp"
#include "ir/lir/kernel_call.hpp"
#include "ir/lir/simd/offer.hpp"
#include "ir/overloaded.hpp"

namespace itc::lir {
namespace {

struct alignas(64) CacheLine {
  std::byte bytes[64];
};
using Memory = std::vector<CacheLine>;

int64_t lines_for(int64_t bytes) { return (bytes + sizeof(CacheLine) - 1) / sizeof(CacheLine); }

/// Where each tensor lies in a sample's memory, in cache lines. A tensor takes the place of one that is dead.
struct Layout {
  explicit Layout(const Program& program) : start(program.tensors.size()) {
    std::vector<size_t> last_use(program.tensors.size());
    for (size_t n = 0; n < program.nodes.size(); ++n) {
      for (const TensorId id : program.nodes[n].inputs) last_use[id] = n;
      for (const TensorId id : program.nodes[n].outputs) last_use[id] = n;
    }
    constexpr size_t kNever = SIZE_MAX;
    for (const Port& port : program.outputs)
      last_use[port.tensor] = last_use[port.length.value_or(port.tensor)] = kNever;

    std::vector<int64_t> room(program.tensors.size());
    std::multimap<int64_t, int64_t> free_by_room;
    const auto place = [&](TensorId id) {
      room[id] = lines_for(program.tensors[id].bytes());
      if (const auto found = free_by_room.lower_bound(room[id]); found != free_by_room.end()) {
        std::tie(room[id], start[id]) = *found;
        free_by_room.erase(found);
      } else {
        start[id] = std::exchange(lines, lines + room[id]);
      }
    };
    for (const Port& port : program.inputs) place(port.tensor);
    for (size_t n = 0; n < program.nodes.size(); ++n) {
      const auto release = [&](TensorId id) {
        if (last_use[id] == n && room[id] != 0) free_by_room.emplace(std::exchange(room[id], 0), start[id]);
      };
      std::ranges::for_each(program.nodes[n].outputs, place);
      std::ranges::for_each(program.nodes[n].inputs, release);
      std::ranges::for_each(program.nodes[n].outputs, release);
    }
  }

  std::vector<int64_t> start;
  int64_t lines = 0;
};

/// A kernel call whose arrays have moved to aligned memory.
struct Step {
  explicit Step(KernelCall kernel_call) : call(std::move(kernel_call)), arrays(call.arguments.size()) {
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (auto* array = std::get_if<KernelCall::Array>(&call.arguments[i])) {
        const Bytes data = std::move(array->data);
        arrays[i].resize(lines_for(std::ssize(data)));
        std::memcpy(arrays[i].data(), data.data(), data.size());
      }
    }
  }

  KernelCall call;
  std::vector<Memory> arrays;
};

std::vector<KernelCall> fastest_calls(const Program& program, const Node& node, Isa isa) {
  const std::optional<simd::Offer> offer = simd::offer(program, node, {isa});
  if (!offer) return portable_calls(program, node);
  std::vector<KernelCall> calls;
  calls.push_back(offer->bind());
  return calls;
}

}  // namespace

struct Interpreter::Plan {
  Plan(const Program& program, Isa isa) : program(program), layout(program), steps(program.nodes.size()) {
    for (size_t n = 0; n < steps.size(); ++n) {
      for (KernelCall& call : fastest_calls(program, program.nodes[n], isa)) {
        scratch_lines = std::max(scratch_lines, lines_for(call.scratch_bytes));
        steps[n].emplace_back(std::move(call));
      }
    }
  }

  /// Fresh pages cost more than a small model's arithmetic, so finished runs leave their memory to later ones.
  Memory borrow() {
    const std::scoped_lock lock(mutex);
    if (spare.empty()) return Memory(layout.lines + scratch_lines);
    Memory memory = std::move(spare.back());
    spare.pop_back();
    return memory;
  }

  void give_back(Memory memory) {
    const std::scoped_lock lock(mutex);
    spare.push_back(std::move(memory));
  }

  [[nodiscard]] std::span<std::byte> tensor(Memory& memory, TensorId id) const {
    const Tensor& tensor = program.tensors[id];
    const void* data = tensor.is_constant() ? tensor.data.data() : static_cast<void*>(&memory[layout.start[id]]);
    return {static_cast<std::byte*>(const_cast<void*>(data)), static_cast<size_t>(tensor.bytes())};
  }

  [[nodiscard]] int call(Step& step, Memory& memory) const {
    std::array<void*, KernelCall::kMaxArguments> pointers{};
    for (size_t i = 0; i < step.arrays.size(); ++i) {
      std::visit(
          Overloaded{[&](const KernelCall::Input& input) { pointers[i] = tensor(memory, input.tensor).data(); },
                     [&](const KernelCall::Output& output) { pointers[i] = tensor(memory, output.tensor).data(); },
                     [&](const KernelCall::Array&) { pointers[i] = step.arrays[i].data(); },
                     [&](KernelCall::Scratch) { pointers[i] = memory.data() + layout.lines; }, [](KernelCall::Null) {}},
          step.call.arguments[i]);
    }
    return step.call.invoke(pointers.data());
  }

  const Program& program;
  Layout layout;
  std::vector<std::vector<Step>> steps;  ///< Per node.
  int64_t scratch_lines = 0;
  std::mutex mutex;
  std::vector<Memory> spare;
};

Interpreter::Interpreter(const Program& program, Isa isa) : plan_(std::make_unique<Plan>(program, isa)) {}

Interpreter::~Interpreter() = default;

std::vector<Result> Interpreter::run(const std::vector<Bytes>& inputs, const Observer& observer) const {
  const Program& program = plan_->program;
  ensure(inputs.size() == program.inputs.size(), "the model takes {} inputs, not {}", program.inputs.size(),
         inputs.size());
  Memory memory = plan_->borrow();
  const auto tensor = [&](TensorId id) { return plan_->tensor(memory, id); };
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorId id = program.inputs[i].tensor;
    ensure(inputs[i].size() == tensor(id).size(), "input {} takes {} bytes, not {}", i, tensor(id).size(),
           inputs[i].size());
    std::ranges::copy(inputs[i], tensor(id).begin());
    if (observer) observer(id, tensor(id));
  }
  for (size_t n = 0; n < program.nodes.size(); ++n) {
    const Node& node = program.nodes[n];
    for (Step& step : plan_->steps[n]) {
      if (plan_->call(step, memory) == 0) continue;
      throw UserError("layer {}: an index is out of range for an axis of {} entries; check the integer inputs",
                      node.layer, std::get<Gather>(node.op).axis.length);
    }
    if (!observer) continue;
    for (const TensorId id : node.outputs) observer(id, tensor(id));
  }
  std::vector<Result> results;
  for (const Port& port : program.outputs) {
    Result result{{tensor(port.tensor).begin(), tensor(port.tensor).end()}, port.shape.empty() ? 1 : port.shape[0]};
    if (port.length) {
      int32_t rows = 0;
      std::memcpy(&rows, tensor(*port.length).data(), sizeof rows);
      result.rows = std::clamp<int64_t>(rows, 0, result.rows);
    }
    results.push_back(std::move(result));
  }
  plan_->give_back(std::move(memory));
  return results;
}

}  // namespace itc::lir
