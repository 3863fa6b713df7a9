#include "export/c/ways.hpp"

#include <algorithm>
#include <ranges>

#include "export/c/cut.hpp"
#include "export/c/portable.hpp"

namespace itc::c {
namespace {

/// The rows that each node's output has in a chain: those of a sliding window before it, or else after it.
std::vector<int64_t> count_rows(const lir::Program& program) {
  std::vector<int64_t> rows(program.tensors.size());
  for (const lir::Node& node : program.nodes) {
    const lir::Window* window = row_window(node.op);
    int64_t& count = rows[node.outputs[0]];
    if (window != nullptr) {
      count = window->output;
    } else if (!std::holds_alternative<lir::Copy>(node.op)) {
      for (const lir::TensorId input : node.inputs) count = std::max(count, rows[input]);
    }
  }
  for (const lir::Node& node : program.nodes | std::views::reverse) {
    const lir::Window* window = row_window(node.op);
    for (const lir::TensorId input : node.inputs) {
      if (rows[input] == 0) rows[input] = window != nullptr ? window->input : rows[node.outputs[0]];
    }
  }
  return rows;
}

std::vector<Kernel> kernels_for(const Site& site, const Target& target) {
  std::vector<Kernel> kernels = target.kernels ? target.kernels(site) : std::vector<Kernel>{};
  kernels.push_back(portable_kernel(site, target));
  return kernels;
}

Way finish(Way way, int64_t kernel_cycles) {
  const int64_t pointers = way.form == Way::Form::Rows ? way.rows_per_call * way.feeds[0].rows->kernel : 0;
  way.cycles = kernel_cycles + way.images * way.calls_per_image() * (30 + 14 * pointers);
  way.flash_bytes = way.kernel.flash_bytes + step_code_bytes(way);
  way.stack_bytes = way.kernel.stack_bytes + 64 + 8 * pointers;
  return way;
}

Way uncut_way(const lir::Node& node, Kernel kernel) {
  Way way{.node = &node, .kernel = std::move(kernel), .feeds = std::vector<Feed>(node.inputs.size())};
  if (way.kernel.rows > 0) {
    way.form = Way::Form::Rows;
    way.feeds[0].rows = *row_window(node.op);
    way.images = image_count(node.op);
    way.output_rows = way.feeds[0].rows->output;
    way.rows_per_call = way.kernel.rows;
  }
  return finish(way, way.kernel.cycles);
}

Way cut_way(const lir::Node& node, const std::shared_ptr<const Cut>& cut, int64_t rows, Kernel kernel) {
  Way way{.form = Way::Form::Cut, .node = &node, .kernel = std::move(kernel), .output_rows = rows, .cut = cut};
  for (const Cut::Input& input : cut->inputs) {
    way.feeds.push_back(input.by_row ? Feed{.rows = lir::Window{.input = rows, .output = rows}}
                                     : Feed{.advance = input.advance});
  }
  return finish(way, way.kernel.cycles * rows);
}

}  // namespace

std::vector<std::vector<Way>> list_ways(const lir::Program& program, const Storage& storage, const Target& target) {
  const std::vector<int64_t> rows = count_rows(program);
  std::vector<std::vector<Way>> all(storage.order.size());
  for (size_t time = 0; time < all.size(); ++time) {
    const lir::Node& node = program.nodes[storage.order[time]];
    std::vector<Way>& ways = all[time];
    if (storage.is_view[time]) {
      ways.push_back({.form = Way::Form::View, .node = &node, .feeds = std::vector<Feed>(node.inputs.size())});
      continue;
    }
    for (Kernel& kernel : kernels_for({program, node}, target)) ways.push_back(uncut_way(node, std::move(kernel)));
    if (std::optional<Cut> found = cut_into_rows(program, node, rows[node.outputs[0]])) {
      const auto cut = std::make_shared<const Cut>(std::move(*found));
      for (Kernel& kernel : kernels_for({cut->program, cut->program.nodes[0]}, target)) {
        ways.push_back(cut_way(node, cut, rows[node.outputs[0]], std::move(kernel)));
      }
    }
  }
  return all;
}

int64_t step_code_bytes(const Way& way) {
  const int64_t operands = std::ssize(way.node->inputs) + std::ssize(way.node->outputs);
  if (way.form == Way::Form::Rows) return (way.rows_per_call > 1 ? 200 : 152) + (way.images > 1 ? 40 : 0);
  return way.form == Way::Form::Cut ? 40 + 20 * operands : 20 + 14 * operands;
}

}  // namespace itc::c
