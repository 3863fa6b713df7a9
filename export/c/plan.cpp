#include "export/c/plan.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>

namespace itc::c {
namespace {

constexpr int kLongestChain = 16;
constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();
/// So that a tiny model may still have scratch.
constexpr int64_t kFreeRamBytes = 4096;
/// The frame of the run function, and of a chain without its counters.
constexpr int64_t kRunStackBytes = 96;

struct Candidate {
  Group group;
  double cost = 0;
  int64_t live_bytes = 0;
};

/// Lists every sensible group, then finds the cheapest sequence of groups under a limit on the live bytes.
class Planner {
 public:
  Planner(const lir::Program& program, const Storage& storage, const std::vector<std::vector<Way>>& ways,
          double flash_price)
      : program_(program), storage_(storage), ways_(ways), flash_price_(flash_price), starting_at_(ways.size()) {
    born_before_.resize(ways.size() + 2);
    dead_before_.resize(ways.size() + 2);
    for (size_t id = 0; id < storage.homes.size(); ++id) {
      const Home& home = storage.homes[id];
      if (!home.in_arena()) continue;
      born_before_[home.first + 1] += program.tensors[id].bytes();
      dead_before_[std::max(home.last, 0) + 1] += program.tensors[id].bytes();
    }
    std::partial_sum(born_before_.begin(), born_before_.end(), born_before_.begin());
    std::partial_sum(dead_before_.begin(), dead_before_.end(), dead_before_.begin());
    for (int time = 0; time < std::ssize(ways); ++time) {
      for (const Way& way : ways[time]) add(*form_group(program, storage, time, {&way}));
      add_chains(time);
    }
  }

  [[nodiscard]] int64_t lowest_limit() const {
    std::vector<int64_t> peak(ways_.size() + 1, kUnlimited);
    peak[0] = 0;
    for (size_t time = 0; time < ways_.size(); ++time) {
      for (const Candidate& candidate : starting_at_[time]) {
        int64_t& reached = peak[candidate.group.end()];
        reached = std::min(reached, std::max(peak[time], candidate.live_bytes));
      }
    }
    return peak.back();
  }

  /// The limit is at least `lowest_limit()`.
  [[nodiscard]] std::vector<const Candidate*> cheapest(int64_t limit) const {
    std::vector<double> cost(ways_.size() + 1, std::numeric_limits<double>::infinity());
    std::vector<const Candidate*> last(cost.size());
    cost[0] = 0;
    for (size_t time = 0; time < ways_.size(); ++time) {
      for (const Candidate& candidate : starting_at_[time]) {
        const int end = candidate.group.end();
        if (candidate.live_bytes > limit || cost[time] + candidate.cost >= cost[end]) continue;
        cost[end] = cost[time] + candidate.cost;
        last[end] = &candidate;
      }
    }
    std::vector<const Candidate*> chosen;
    for (size_t end = ways_.size(); end > 0; end = last[end]->group.first) chosen.push_back(last[end]);
    std::ranges::reverse(chosen);
    return chosen;
  }

 private:
  [[nodiscard]] double cost_of(const Way& way) const {
    // Later layers pay a little more, so that a rising price turns equal layers to smaller kernels one at a time.
    const double lateness =
        static_cast<double>(way.node - program_.nodes.data()) / static_cast<double>(program_.nodes.size());
    return static_cast<double>(way.cycles) + flash_price_ * (1 + lateness / 4) * static_cast<double>(way.flash_bytes);
  }

  /// The cheapest way that can join a chain with at most `cap` bytes of scratch and extra rows; else the leanest.
  [[nodiscard]] const Way* link_for(int time, int64_t cap) const {
    const auto rank = [&](const Way& way) {
      const int64_t row_bytes = program_.tensors[way.node->outputs[0]].bytes() / way.output_rows;
      return std::pair(std::max(way.kernel.scratch_bytes + 2 * (way.rows_per_call - 1) * row_bytes, cap), cost_of(way));
    };
    const Way* best = nullptr;
    for (const Way& way : ways_[time]) {
      if (way.can_chain() && (best == nullptr || rank(way) < rank(*best))) best = &way;
    }
    return best;
  }

  void add_chains(int first) {
    std::set<std::vector<const Way*>> tried;
    for (const int64_t cap : {kUnlimited, int64_t{65536}, int64_t{16384}, int64_t{10240}, int64_t{6144}, int64_t{4096},
                              int64_t{2048}, int64_t{1024}, int64_t{0}}) {
      std::vector<const Way*> members;
      for (int time = first; time < std::min<int64_t>(first + kLongestChain, std::ssize(ways_)); ++time) {
        members.push_back(link_for(time, cap));
        if (members.back() == nullptr) break;
        if (members.size() == 1 || !tried.insert(members).second) continue;
        std::optional<Group> group = form_group(program_, storage_, first, members);
        if (!group) break;
        add(std::move(*group));
      }
    }
  }

  void add(Group group) {
    Candidate candidate{.live_bytes = born_before_[group.end()] - dead_before_[group.first] + group.scratch_bytes()};
    for (size_t m = 0; m < group.members.size(); ++m) {
      const Way& way = *group.members[m];
      candidate.cost += cost_of(way);
      candidate.live_bytes -= program_.tensors[way.node->outputs[0]].bytes() - output_buffer_bytes(program_, group, m);
    }
    if (group.members.size() > 1) candidate.cost += static_cast<double>(group.turns.size()) * (12 + flash_price_);
    candidate.group = std::move(group);
    std::vector<Candidate>& candidates = starting_at_[candidate.group.first];
    if (const std::optional<Overlap> overlap = candidate.group.overlap) {
      Candidate& overlapping = candidates.emplace_back(candidate);
      const int64_t output = program_.tensors[overlap->output].bytes();
      const int64_t input = program_.tensors[overlap->input].bytes();
      overlapping.live_bytes -= std::min(output - std::max<int64_t>(overlap->lead, 0), input);
      // Each overlap in a run moves the buffers before it up, so one is used only where it is needed.
      overlapping.cost += 1;
      candidate.group.overlap.reset();
    }
    candidates.push_back(std::move(candidate));
  }

  const lir::Program& program_;
  const Storage& storage_;
  const std::vector<std::vector<Way>>& ways_;
  double flash_price_;
  std::vector<int64_t> born_before_;  ///< Bytes of the tensors first written before a time.
  std::vector<int64_t> dead_before_;
  std::vector<std::vector<Candidate>> starting_at_;
};

/// A plan whose arena is yet to be laid out.
struct Draft {
  Plan plan;
  double cost = 0;
  int64_t peak_bytes = 0;
};

Draft draft_of(const std::vector<const Candidate*>& chosen) {
  Draft draft{.plan = {.stack_bytes = kRunStackBytes}};
  for (const Candidate* candidate : chosen) {
    draft.plan.groups.push_back(candidate->group);
    draft.plan.live_bytes.push_back(candidate->live_bytes);
    draft.cost += candidate->cost;
    draft.peak_bytes = std::max(draft.peak_bytes, candidate->live_bytes);
    for (const Way* way : candidate->group.members) {
      const int64_t counters = 4 * std::ssize(candidate->group.members);
      draft.plan.stack_bytes = std::max(draft.plan.stack_bytes, kRunStackBytes + counters + way->stack_bytes);
    }
  }
  return draft;
}

/// From the cheapest plan to the smallest, each at least a little smaller than the one before.
std::vector<Draft> list_drafts(const Planner& planner, std::optional<double> growth) {
  const int64_t lowest = planner.lowest_limit();
  const int64_t highest =
      growth ? std::max<int64_t>(std::llround(static_cast<double>(lowest) * (1 + *growth)), kFreeRamBytes) : kUnlimited;
  std::vector<Draft> drafts = {draft_of(planner.cheapest(highest))};
  while (drafts.back().peak_bytes > lowest) {
    const int64_t peak = drafts.back().peak_bytes;
    drafts.push_back(draft_of(planner.cheapest(std::max(peak - 1 - peak / 100, lowest))));
  }
  return drafts;
}

}  // namespace

Plan make_plan(const lir::Program& program, const Storage& storage, const std::vector<std::vector<Way>>& ways,
               const Target& target, const Goal& goal) {
  const Planner planner(program, storage, ways, goal.flash_price);
  const auto rank = [&](const Draft& draft, int64_t arena_bytes) {
    const int64_t ram = arena_bytes + draft.plan.stack_bytes;
    return goal.ram_budget ? std::tuple(std::max(ram, *goal.ram_budget), draft.cost, ram)
                           : std::tuple(int64_t{0}, draft.cost * std::pow(ram, target.ram_weight), ram);
  };
  const auto hoped_rank = [&](const Draft& draft) { return rank(draft, draft.peak_bytes); };
  const auto real_rank = [&](const Draft& draft) { return rank(draft, draft.plan.arena.bytes); };
  std::vector<Draft> drafts = list_drafts(planner, goal.ram_budget ? std::nullopt : target.ram_growth);
  // Packing takes time, so it stops at the first draft that could not win even without gaps.
  std::ranges::stable_sort(drafts, {}, hoped_rank);
  Draft* best = nullptr;
  for (Draft& draft : drafts) {
    if (best != nullptr && hoped_rank(draft) >= real_rank(*best)) break;
    const int64_t enough = draft.peak_bytes + draft.peak_bytes / 200 + 4 * target.alignment;
    draft.plan.arena = lay_out_arena(program, storage, draft.plan.groups, target.alignment, enough);
    if (best == nullptr || real_rank(draft) < real_rank(*best)) best = &draft;
  }
  return std::move(best->plan);
}

Extremes extremes_of(const std::vector<std::vector<Way>>& ways) {
  Extremes sum;
  for (const std::vector<Way>& options : ways) {
    sum.cycles += static_cast<double>(std::ranges::min_element(options, {}, &Way::cycles)->cycles);
    sum.flash_bytes += static_cast<double>(std::ranges::min_element(options, {}, &Way::flash_bytes)->flash_bytes);
  }
  return sum;
}

}  // namespace itc::c
