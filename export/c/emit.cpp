#include "export/c/emit.hpp"

#include <fmt/format.h>

#include <cmath>

#include "export/c/interface.hpp"
#include "export/c/steps.hpp"
#include "export/c/text.hpp"

namespace itc::c {
namespace {

/// What kernels may draw from the compiler's libraries: memcpy, memset, and 64-bit division and multiplication.
constexpr double kLibraryBytes = 1600;
/// So that a tiny model may still unroll its loops.
constexpr int64_t kFreeFlashBytes = 4096;
/// The percent of cycles that one percent of flash may be worth.
constexpr double kLeastFlashWeight = 0.02;
constexpr double kMostFlashWeight = 8;

Source write_files(const lir::Program& program, const Storage& storage, const Options& options, const Target& target,
                   const Plan& plan) {
  Source source{.cost = {.arena_bytes = plan.arena.bytes,
                         .stack_bytes = plan.stack_bytes,
                         .nodes = std::vector<NodeCost>(program.nodes.size())}};
  Unit unit(target.alignment);
  unit.include("kernels/steps.h", std::llround(kLibraryBytes * target.code_size));
  const std::string steps = write_steps(unit, program, plan, target, source.cost.nodes);
  source.cost.flash_bytes = unit.flash_bytes();
  describe_arena(program, storage, plan.groups, plan.arena, source.cost);

  const Interface interface = write_interface(program, options, plan.arena.tensors);
  const std::string name = symbol_prefix(options.name);
  const std::string macro = macro_prefix(options.name);
  const std::string declarations = fill_template("declarations", {{"name", name},
                                                                  {"NAME", macro},
                                                                  {"arena_bytes", fmt::to_string(plan.arena.bytes)},
                                                                  {"alignment", fmt::to_string(target.alignment)},
                                                                  {"ports", interface.declarations}});
  source.header = fill_template("header", {{"name", name},
                                           {"NAME", macro},
                                           {"target", std::string(target.name)},
                                           {"declarations", declarations},
                                           {"helpers", interface.helpers}});
  source.code = fill_template("code", {{"name", name},
                                       {"NAME", macro},
                                       {"target", std::string(target.name)},
                                       {"declarations", declarations},
                                       {"kernels", unit.text()},
                                       {"steps", indented(steps)},
                                       {"ports", interface.definitions}});
  return source;
}

/// Makes flash dearer until the model fits. If it never does, this is the smallest.
Source fastest_within(int64_t flash_bytes, double least_weight, const std::function<Source(double)>& attempt) {
  Source fastest = attempt(least_weight);
  if (fastest.cost.flash_bytes <= flash_bytes) return fastest;
  Source kept = attempt(kMostFlashWeight);
  // Layers that share their code can make a faster plan the smaller one.
  if (fastest.cost.flash_bytes <= kept.cost.flash_bytes) return fastest;
  if (kept.cost.flash_bytes > flash_bytes) return kept;
  for (double cheap = least_weight, dear = kMostFlashWeight; dear > 1.02 * cheap;) {
    const double middle = std::sqrt(cheap * dear);
    Source source = attempt(middle);
    const bool fits = source.cost.flash_bytes <= flash_bytes;
    (fits ? dear : cheap) = middle;
    if (fits) kept = std::move(source);
  }
  return kept;
}

}  // namespace

Source emit(const lir::Program& program, const Options& options) {
  const Target& target = find_target(options.target);
  const Storage storage = assign_storage(program);
  const std::vector<std::vector<Way>> ways = list_ways(program, storage, target);
  const Extremes best = extremes_of(ways);
  const auto attempt = [&](double flash_weight) {
    const Goal goal{.flash_price = flash_weight * best.cycles / best.flash_bytes, .ram_budget = options.ram_budget};
    return write_files(program, storage, options, target, make_plan(program, storage, ways, target, goal));
  };
  if (options.flash_budget) return fastest_within(*options.flash_budget, kLeastFlashWeight, attempt);
  if (!target.flash_growth) return attempt(target.flash_weight);
  return fastest_within(std::llround(best.flash_bytes * (1 + *target.flash_growth)) + kFreeFlashBytes,
                        target.flash_weight, attempt);
}

std::vector<int> stored_weight_bits(std::string_view target) {
  std::vector<int> widths = find_target(target).packed_bits;
  widths.push_back(8);
  return widths;
}

}  // namespace itc::c
