#include "export/c/arena.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <ranges>

#include "export/c/whole_numbers.hpp"

namespace itc::c {
namespace {

/// Buffers placed in the search for one layout.
constexpr int64_t kSearchWork = 20000;

struct Buffer {
  int64_t bytes = 0;
  size_t first = 0;  ///< Group.
  size_t last = 0;
  std::optional<size_t> overwritten_by;  ///< May overlap this buffer, from `lead` bytes below it.
  int64_t lead = 0;
  int64_t family_bytes = 0;  ///< The largest in a run of buffers that overwrite one another.
};

/// Tensors first, by their ids; then each group's scratch.
std::vector<Buffer> list_buffers(const lir::Program& program, const Storage& storage,
                                 const std::vector<Group>& groups) {
  std::vector<size_t> group_at = {0};
  for (size_t g = 0; g < groups.size(); ++g) group_at.resize(groups[g].end() + 1, g);
  group_at.push_back(group_at.back());
  std::vector<Buffer> buffers(program.tensors.size());
  for (size_t id = 0; id < buffers.size(); ++id) {
    const Home& home = storage.homes[id];
    if (home.in_arena()) buffers[id] = {program.tensors[id].bytes(), group_at[home.first + 1], group_at[home.last + 1]};
  }
  for (size_t g = 0; g < groups.size(); ++g) {
    const Group& group = groups[g];
    for (size_t m = 0; m < group.members.size(); ++m) {
      if (group.ring_rows[m] > 0)
        buffers[group.members[m]->node->outputs[0]].bytes = output_buffer_bytes(program, group, m);
    }
    buffers.push_back({group.scratch_bytes(), g, g});
  }
  for (Buffer& buffer : buffers) buffer.family_bytes = buffer.bytes;
  for (const Group& group : groups) {
    if (!group.overlap) continue;
    Buffer& input = buffers[group.overlap->input];
    input.overwritten_by = group.overlap->output;
    input.lead = group.overlap->lead;
    int64_t& family = buffers[group.overlap->output].family_bytes;
    family = std::max(family, input.family_bytes);
  }
  for (const Group& group : groups | std::views::reverse) {
    if (group.overlap) buffers[group.overlap->input].family_bytes = buffers[group.overlap->output].family_bytes;
  }
  return buffers;
}

/// Gives each buffer, in the given order, the lowest offset at which it harms none placed before it.
std::vector<int64_t> first_fit(const std::vector<Buffer>& buffers, const std::vector<size_t>& order, size_t groups,
                               int64_t alignment) {
  std::vector<int64_t> offsets(buffers.size());
  std::vector<std::vector<size_t>> placed_at(groups + 1);
  std::vector<size_t> seen_by(buffers.size(), buffers.size());
  std::vector<std::pair<int64_t, int64_t>> forbidden;  // Open intervals.
  for (const size_t b : order) {
    const Buffer& buffer = buffers[b];
    forbidden.clear();
    for (size_t g = buffer.first; g <= buffer.last; ++g) {
      for (const size_t o : placed_at[g]) {
        if (std::exchange(seen_by[o], b) == b) continue;
        const Buffer& other = buffers[o];
        const int64_t below = other.overwritten_by == b ? std::min(other.lead, buffer.bytes) : buffer.bytes;
        const int64_t above = buffer.overwritten_by == o ? std::min(buffer.lead, other.bytes) : other.bytes;
        forbidden.emplace_back(offsets[o] - below, offsets[o] + above);
      }
      placed_at[g].push_back(b);
      seen_by[b] = b;
    }
    std::ranges::sort(forbidden);
    for (const auto& [low, high] : forbidden) {
      if (low < offsets[b] && offsets[b] < high) offsets[b] = round_up(high, alignment);
    }
  }
  return offsets;
}

}  // namespace

Arena lay_out_arena(const lir::Program& program, const Storage& storage, const std::vector<Group>& groups,
                    int64_t alignment, int64_t enough_bytes) {
  const std::vector<Buffer> buffers = list_buffers(program, storage, groups);
  std::vector<size_t> order;
  for (size_t b = 0; b < buffers.size(); ++b) {
    if (buffers[b].bytes > 0) order.push_back(b);
  }
  std::vector<size_t> best_order;
  std::vector<int64_t> best;
  Arena arena;
  const auto try_order = [&] {
    std::vector<int64_t> offsets = first_fit(buffers, order, groups.size(), alignment);
    int64_t bytes = alignment;
    for (const size_t b : order) bytes = std::max(bytes, round_up(offsets[b] + buffers[b].bytes, alignment));
    if (!best.empty() && bytes > arena.bytes) return;
    best_order = order;
    best = std::move(offsets);
    arena.bytes = bytes;
  };
  // No one order packs every model well. Later buffers go first, since an output lies below the input it overwrites.
  const auto try_descending = [&](auto key) {
    std::ranges::stable_sort(order, std::greater<>(), [&](size_t b) { return key(buffers[b]); });
    try_order();
  };
  try_descending([](const Buffer& b) { return std::tuple(b.family_bytes, b.last, b.first); });
  try_descending([](const Buffer& b) { return std::tuple(b.last - b.first > 1, b.family_bytes, b.last, b.first); });
  try_descending([](const Buffer& b) { return std::tuple(b.last, b.first < b.last, b.bytes); });
  try_descending([](const Buffer& b) { return std::tuple(b.first < b.last, b.last, b.first, b.bytes); });

  // Then a buffer that is live with the highest one takes another place in the order, as long as that does no harm.
  std::minstd_rand random(1);  // NOLINT(cert-msc*,bugprone-random-generator-seed): the same model gives the same C.
  const int64_t tries = std::min<int64_t>(400, kSearchWork / (std::ssize(order) + 1));
  for (int64_t i = 0; i < tries && arena.bytes > enough_bytes && order.size() > 1; ++i) {
    order = best_order;
    const Buffer& highest = buffers[std::ranges::max(order, {}, [&](size_t b) { return best[b] + buffers[b].bytes; })];
    std::vector<int64_t> rivals;
    for (int64_t k = 0; k < std::ssize(order); ++k) {
      const Buffer& other = buffers[order[k]];
      if (other.first <= highest.last + 1 && highest.first <= other.last + 1) rivals.push_back(k);
    }
    const auto from = order.begin() + rivals[random() % rivals.size()];
    const size_t moved = *from;
    order.erase(from);
    order.insert(order.begin() + static_cast<int64_t>(random() % (order.size() + 1)), moved);
    try_order();
  }

  for (const Home& home : storage.homes) arena.tensors.push_back(best[home.root] + home.offset);
  arena.scratch.assign(best.begin() + std::ssize(program.tensors), best.end());
  return arena;
}

void describe_arena(const lir::Program& program, const Storage& storage, const std::vector<Group>& groups,
                    const Arena& arena, Cost& cost) {
  for (const Group& group : groups) {
    std::vector<std::string_view> layers;
    for (const Way* way : group.members) {
      if (layers.empty() || layers.back() != way->node->layer) layers.emplace_back(way->node->layer);
    }
    cost.steps.push_back(fmt::to_string(fmt::join(layers, " + ")));
  }
  const std::vector<Buffer> buffers = list_buffers(program, storage, groups);
  for (size_t b = 0; b < buffers.size() && !groups.empty(); ++b) {
    const Buffer& buffer = buffers[b];
    if (buffer.bytes == 0) continue;
    const bool is_scratch = b >= program.tensors.size();
    cost.blocks.push_back({.name = is_scratch ? cost.steps[buffer.first] : program.tensors[b].name,
                           .offset = is_scratch ? arena.scratch[buffer.first] : arena.tensors[b],
                           .bytes = buffer.bytes,
                           .first_step = static_cast<int>(buffer.first),
                           .last_step = static_cast<int>(buffer.last),
                           .is_scratch = is_scratch});
  }
}

}  // namespace itc::c
