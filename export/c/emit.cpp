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

}  // namespace

Source emit(const lir::Program& program, const Options& options) {
  const Target& target = find_target(options.target);
  const Storage storage = assign_storage(program);
  const std::vector<std::vector<Way>> ways = list_ways(program, storage, target);
  const double even_price = even_flash_price(ways);
  const auto attempt = [&](double flash_weight) {
    const Goal goal{.flash_price = flash_weight * even_price, .ram_budget = options.ram_budget};
    return write_files(program, storage, options, target, make_plan(program, storage, ways, target, goal));
  };
  if (!options.flash_budget) return attempt(target.flash_weight);

  // Flash grows dearer until the model fits.
  std::optional<Source> smallest;
  for (const double flash_weight : {0.02, 0.1, 0.2, 0.4, 0.8, 2.0, 8.0, 100.0}) {
    Source source = attempt(flash_weight);
    if (source.cost.flash_bytes <= *options.flash_budget) return source;
    if (!smallest || source.cost.flash_bytes < smallest->cost.flash_bytes) smallest = std::move(source);
  }
  return std::move(*smallest);
}

}  // namespace itc::c
