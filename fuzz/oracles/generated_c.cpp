#include "fuzz/oracles/generated_c.hpp"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <set>

#include "driver/device/process.hpp"
#include "driver/device/verify.hpp"
#include "driver/output_folder.hpp"
#include "ir/whole_numbers.hpp"

namespace itc::fuzz {
namespace {

/// The largest alignment that a model may ask for, and the size of the guard on each side of its arena.
constexpr int64_t kGuardBytes = 64;

/// Runs one model, and fails if it changed its guards. The sum is weighted so that two changes do not cancel.
constexpr std::string_view kGuardedRun = R"(
static uint32_t all_sum(const unsigned char *bytes) {
  uint32_t sum = 0;
  for (int i = 0; i < ALL_ARENA_ALIGNMENT; ++i) sum = 31 * sum + bytes[i];
  return sum;
}
static int all_run_one(int (*run)(void *), unsigned char *arena, int32_t bytes) {
  const uint32_t before = all_sum(arena - ALL_ARENA_ALIGNMENT), after = all_sum(arena + bytes);
  return run(arena) || before != all_sum(arena - ALL_ARENA_ALIGNMENT) || after != all_sum(arena + bytes);
}
)";

/// The `itc_` names that no include guard protects from a second definition: a model's own steps and constants.
std::set<std::string_view> private_names(std::string_view code) {
  const auto is_letter = [](char letter) { return std::isalnum(static_cast<unsigned char>(letter)) || letter == '_'; };
  std::set<std::string_view> shared;
  std::set<std::string_view> own;
  int depth = 0;
  for (const auto part : std::views::split(code, '\n')) {
    const std::string_view line(part.begin(), part.end());
    if (depth > 0 ? line.starts_with("#if") : line.starts_with("#ifndef ITC_") && line.ends_with("_H")) ++depth;
    if (depth > 0 && line.starts_with("#endif")) --depth;
    for (size_t at = line.find("itc_"); at != std::string_view::npos; at = line.find("itc_", at + 1)) {
      const std::string_view name(line.begin() + at, std::find_if_not(line.begin() + at, line.end(), is_letter));
      if (depth > 0) shared.insert(name);
      if (!shared.contains(name)) own.insert(name);
    }
  }
  return own;
}

std::string with_own_names(const GeneratedC& one) {
  std::string before;
  std::string after;
  for (const std::string_view name : private_names(one.source.code)) {
    before += fmt::format("#define {0} {1}_{0}\n", name, one.model.name);
    after += fmt::format("#undef {}\n", name);
  }
  return before + one.source.code + after;
}

void append(lir::Program& all, lir::Program one) {
  const auto renumber = [first = static_cast<lir::TensorId>(all.tensors.size())](lir::TensorId& id) { id += first; };
  std::ranges::move(one.tensors, std::back_inserter(all.tensors));
  for (lir::Node& node : one.nodes) {
    std::ranges::for_each(node.inputs, renumber);
    std::ranges::for_each(node.outputs, renumber);
    all.nodes.push_back(std::move(node));
  }
  for (const auto ports : {&lir::Program::inputs, &lir::Program::outputs}) {
    for (lir::Port& port : one.*ports) {
      renumber(port.tensor);
      if (port.length) renumber(*port.length);
      (all.*ports).push_back(std::move(port));
    }
  }
}

/// A model with the inputs and outputs of all, whose arena holds theirs side by side. Their C is unchanged.
GeneratedC joined(std::span<const GeneratedC* const> models) {
  GeneratedC all{.model = {.name = "all", .target = models.front()->model.target}};
  all.samples.resize(std::ranges::max(models | std::views::transform([](auto* one) { return one->samples.size(); })));
  lir::Program& program = all.model.program;
  std::string declarations;
  std::string definitions;
  std::string runs;
  int64_t offset = kGuardBytes;
  for (const GeneratedC* one : models) {
    const auto forward = [&](std::string_view type, const std::string& joined_port, const std::string& own_port) {
      const std::string head = fmt::format("{} all_{}(const void *arena)", type, joined_port);
      declarations += head + ";\n";
      definitions +=
          fmt::format("{} {{ return {}_{}((char *)arena + {}); }}\n", head, one->model.name, own_port, offset);
    };
    const lir::Program& own = one->model.program;
    for (size_t k = 0; k < own.inputs.size(); ++k) {
      forward("void *", fmt::format("input{}", program.inputs.size() + k), fmt::format("input{}", k));
    }
    for (size_t k = 0; k < own.outputs.size(); ++k) {
      const std::string port = fmt::format("output{}", program.outputs.size() + k);
      forward("const void *", port, fmt::format("output{}", k));
      if (own.outputs[k].length) forward("int32_t", port + "_length", fmt::format("output{}_length", k));
    }
    const int64_t bytes = one->source.cost.arena_bytes;
    runs += fmt::format(" | all_run_one({}_run, (unsigned char *)arena + {}, {})", one->model.name, offset, bytes);
    offset += round_up(bytes, kGuardBytes) + kGuardBytes;
    all.source.code += with_own_names(*one);
    append(program, own);
    for (size_t i = 0; i < all.samples.size(); ++i) {
      std::ranges::copy(one->samples[i % one->samples.size()], std::back_inserter(all.samples[i]));
    }
  }
  all.source.header = fmt::format(
      "#include <stdint.h>\n#define ALL_ARENA_BYTES {}\n#define ALL_ARENA_ALIGNMENT {}\nint all_run(void *arena);\n{}",
      offset, kGuardBytes, declarations);
  all.source.code += fmt::format("{}{}{}int all_run(void *arena) {{ return 0{}; }}\n", all.source.header, definitions,
                                 kGuardedRun, runs);
  return all;
}

std::optional<std::string> verify(const GeneratedC& one, const std::string& optimization) {
  const device::TemporaryFolder folder;
  write_file(folder.path() / (one.model.name + ".c"), one.source.code);
  write_file(folder.path() / (one.model.name + ".h"), one.source.header);
  return device::verify(one.model, folder.path(), one.samples, {.optimization = optimization, .strict = true}).mismatch;
}

}  // namespace

std::optional<std::string> find_mismatch(std::span<const GeneratedC* const> models, const std::string& optimization) {
  return models.size() == 1 ? verify(*models.front(), optimization) : verify(joined(models), optimization);
}

}  // namespace itc::fuzz
