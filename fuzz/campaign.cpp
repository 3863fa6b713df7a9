#include "fuzz/campaign.hpp"

#include <ATen/ATen.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <mutex>
#include <ranges>
#include <set>

#include "driver/device/verify.hpp"
#include "driver/output_folder.hpp"
#include "export/c/emit.hpp"
#include "frontend/sample_files.hpp"
#include "fuzz/export_archive.hpp"
#include "fuzz/judge.hpp"
#include "fuzz/shrink.hpp"
#include "ir/error.hpp"
#include "ir/parallel.hpp"
#include "ir/progress.hpp"

namespace itc::fuzz {
namespace {

/// The C of this many graphs is run at a time, in one program for each target and level of optimization.
constexpr int64_t kRound = 512;

thread_local std::string crash_notice;

/// While it lives, a crash names the graph that its thread was working on.
class CrashReporter {
 public:
  CrashReporter() {
    for (auto& [signal, previous] : signals_) previous = std::signal(signal, report);
  }
  ~CrashReporter() {
    for (const auto& [signal, previous] : signals_) std::signal(signal, previous);
  }

 private:
  static void report(int signal) {
    std::ignore = write(STDERR_FILENO, crash_notice.data(), crash_notice.size());  // NOLINT(bugprone-signal-handler)
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }

  std::array<std::pair<int, void (*)(int)>, 4> signals_{{{SIGSEGV, {}}, {SIGFPE, {}}, {SIGABRT, {}}, {SIGILL, {}}}};
};

std::set<std::string> usable_targets(const std::string& asked, std::vector<std::string>& passed_over) {
  const std::vector<std::string_view> known = c::target_names();
  if (!asked.empty() && std::ranges::count(known, asked) == 0) {
    throw UserError("there is no target {}; --target takes host, {}", asked, fmt::join(known, ", "));
  }
  std::set<std::string> targets;
  for (const std::string_view name : known) {
    const std::string target(name);
    if (!asked.empty() && target != asked) continue;
    const std::optional<std::string> obstacle = device::obstacle(target);
    if (obstacle && !asked.empty()) throw UserError("{}", *obstacle);
    if (obstacle) {
      passed_over.push_back(fmt::format("{}: {}", target, *obstacle));
    } else {
      targets.insert(target);
    }
  }
  return targets;
}

std::string replay_command(const Campaign& campaign, uint64_t seed) {
  std::string command = fmt::format("itc-quant fuzz --seed {} --count 1", seed);
  for (const auto& [name, weight] : campaign.weights) command += fmt::format(" --weight {}={}", name, weight);
  return campaign.target.empty() ? command : fmt::format("{} --target {}", command, campaign.target);
}

void watch_for_crashes(const Campaign& campaign, uint64_t seed) {
  crash_notice = fmt::format("itc-quant: a graph crashed the tool; to replay it: {}\n", replay_command(campaign, seed));
}

/// Never one that exists, so that nothing is overwritten.
std::filesystem::path new_folder(const std::filesystem::path& parent, uint64_t seed) {
  create_directories(parent);
  std::filesystem::path folder = parent / fmt::format("seed-{}", seed);
  for (int copy = 2; !create_directory(folder); ++copy) folder = parent / fmt::format("seed-{}-{}", seed, copy);
  return folder;
}

SavedFailure shrink_and_save(const Trial& trial, Failure failure, const BackEnds& back_ends, const Campaign& campaign,
                             uint64_t seed) {
  const Trial shrunk = shrink(trial, [&](const Trial& smaller) {
    const std::optional<Failure> again = judge(smaller, back_ends, failure.stage).failure;
    if (!again || again->stage != failure.stage) return false;
    failure = *again;
    return true;
  });
  SavedFailure saved{
      fmt::format("Seed {} fails in {}: {}\n\n{}\nTo replay it:\n  {}\nTo quantize the shrunk model, in its folder:\n"
                  "  itc-quant model.pt2 --calib samples.npz --format onnx,onnx-int,c {}\n",
                  seed, failure.stage, failure.message, listing(shrunk.model), replay_command(campaign, seed),
                  options_of(shrunk.settings)),
      new_folder(campaign.folder, seed)};
  std::vector<std::pair<std::string, at::Tensor>> arrays;
  for (const Ref input : shrunk.model.leaves(Value::Role::Input)) {
    arrays.emplace_back(name_of(shrunk.model, input), at::cat(shrunk.model[input].samples));
  }
  save_export_archive(shrunk.model, saved.folder / "model.pt2");
  frontend::write_npz(saved.folder / "samples.npz", arrays);
  write_file(saved.folder / "failure.txt", saved.description);
  return saved;
}

struct Outcome {
  std::set<std::string> operators;
  std::string target;
  std::string optimization;
  Verdict verdict;
};

class Round {
 public:
  Round(const Registry& registry, const Campaign& campaign, const BackEnds& back_ends, uint64_t first_seed)
      : registry_(registry), campaign_(campaign), back_ends_(back_ends), first_seed_(first_seed) {}

  /// Judges graphs up to the count, or up to the last failure that is wanted.
  const std::vector<Outcome>& run(int64_t count, int64_t failures_wanted, Progress& progress) {
    outcomes_.resize(count);
    failures_wanted_ = failures_wanted;
    parallel_for(count, [&](int64_t k) {
      if (is_wanted(k)) run_graph(k);
      progress.advance();
    });
    std::map<std::pair<std::string, std::string>, std::vector<int64_t>> groups;
    for (int64_t k = 0; k < count && is_wanted(k); ++k) {
      if (outcomes_[k].verdict.c) groups[{outcomes_[k].target, outcomes_[k].optimization}].push_back(k);
    }
    parallel_for(std::ssize(groups), [&](int64_t k) { run_c(std::next(groups.begin(), k)->second); });
    while (!is_wanted(std::ssize(outcomes_) - 1)) outcomes_.pop_back();
    return outcomes_;
  }

 private:
  /// It depends only on earlier graphs, so the order in which threads finish changes no result.
  bool is_wanted(int64_t k) {
    const std::scoped_lock lock(mutex_);
    return std::distance(failed_.begin(), failed_.lower_bound(k)) < failures_wanted_;
  }

  void fail(int64_t k, Failure failure) {
    const std::scoped_lock lock(mutex_);
    failed_.insert(k);
    outcomes_[k].verdict.failure = std::move(failure);
  }

  void run_graph(int64_t k) {
    watch_for_crashes(campaign_, first_seed_ + k);
    const Trial trial = make_trial(registry_, first_seed_ + k, campaign_.target);
    Outcome& outcome = outcomes_[k];
    outcome = {{"arg"}, trial.settings.target, trial.optimization, judge(trial, back_ends_)};
    if (!trial.model.leaves(Value::Role::Constant).empty()) outcome.operators.insert("constant");
    for (const Call& call : trial.model.calls) outcome.operators.insert(call.op);
    if (outcome.verdict.failure) fail(k, *outcome.verdict.failure);
  }

  /// Halves a group that fails until the graphs to blame are alone. Returns false if all is well.
  bool run_c(std::span<const int64_t> group) {
    if (!is_wanted(group.front())) return true;
    std::vector<const GeneratedC*> models;
    for (const int64_t k : group) models.push_back(&*outcomes_[k].verdict.c);
    const std::optional<std::string> mismatch = find_mismatch(models, outcomes_[group.front()].optimization);
    if (!mismatch) return false;
    if (group.size() == 1) {
      fail(group.front(), {kStageOfC, *mismatch});
    } else if (const bool first_fails = run_c(group.first(group.size() / 2));
               !run_c(group.subspan(group.size() / 2)) && !first_fails) {
      fail(group.front(), {"C in one program with that of later graphs", *mismatch});
    }
    return true;
  }

  const Registry& registry_;
  const Campaign& campaign_;
  const BackEnds& back_ends_;
  uint64_t first_seed_;
  int64_t failures_wanted_ = 0;
  std::vector<Outcome> outcomes_;
  std::mutex mutex_;
  std::set<int64_t> failed_;
};

}  // namespace

Tally run_campaign(Registry registry, const Campaign& campaign,
                   const std::function<void(const SavedFailure&)>& report) {
  registry.set_weights(campaign.weights);
  Tally tally;
  for (const Operator& op : registry.list()) tally.operators[op.name] = 0;
  BackEnds back_ends{usable_targets(campaign.target, tally.passed_over)};
  OnnxRuntime onnx;
  if (onnx.obstacle()) {
    tally.passed_over.push_back("ONNX Runtime: " + *onnx.obstacle());
  } else {
    back_ends.onnx = &onnx;
  }
  const CrashReporter reporter;
  Progress progress("fuzzing", campaign.count);
  while (tally.graphs < campaign.count && tally.failures < campaign.failure_limit) {
    Round round(registry, campaign, back_ends, campaign.seed + tally.graphs);
    for (const Outcome& outcome : round.run(std::min(kRound, campaign.count - tally.graphs),
                                            campaign.failure_limit - tally.failures, progress)) {
      const uint64_t seed = campaign.seed + tally.graphs++;
      for (const std::string& name : outcome.operators) ++tally.operators[name];
      if (back_ends.targets.contains(outcome.target)) ++tally.back_ends[outcome.target];
      if (back_ends.onnx != nullptr) ++tally.back_ends["ONNX Runtime"];
      if (!outcome.verdict.failure) continue;
      ++tally.failures;
      watch_for_crashes(campaign, seed);
      report(shrink_and_save(make_trial(registry, seed, campaign.target), *outcome.verdict.failure, back_ends, campaign,
                             seed));
    }
  }
  return tally;
}

}  // namespace itc::fuzz
