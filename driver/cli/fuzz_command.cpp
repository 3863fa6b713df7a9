#include <fmt/format.h>

#include <memory>

#include "driver/cli/commands.hpp"
#include "export/c/emit.hpp"
#include "fuzz/campaign.hpp"
#include "ir/error.hpp"

namespace itc::cli {
namespace {

std::pair<std::string, double> parse_weight(const std::string& text) {
  const size_t sign = text.find('=');
  double weight = 0;
  if (sign == std::string::npos || !CLI::detail::lexical_cast(text.substr(sign + 1), weight)) {
    throw UserError("--weight {} is not an operator, `=` and a number, such as add=2.5", text);
  }
  return {text.substr(0, sign), weight};
}

void print_registry(const fuzz::Registry& registry) {
  fmt::print("{:34}{:8}PyTorch's name\n", "Operator", "Weight");
  for (const fuzz::Operator& op : registry.list()) fmt::print("{:34}{:<7g} {}\n", op.name, op.weight, op.torch_name);
}

void print_counts(std::string_view title, const std::map<std::string, int64_t>& counts) {
  fmt::print("{:34}{:>8}\n", title, "Graphs");
  for (const auto& [name, count] : counts) fmt::print("{:34}{:>8}\n", name, count);
  fmt::print("\n");
}

Status run(const fuzz::Registry& registry, const fuzz::Campaign& campaign) {
  const fuzz::Tally tally = fuzz::run_campaign(registry, campaign, [](const fuzz::SavedFailure& failure) {
    fmt::print(stderr, "itc-quant: {}Saved in {}\n\n", failure.description, failure.folder.string());
  });
  print_counts("Operator", tally.operators);
  print_counts("Back end", tally.back_ends);
  for (const std::string& reason : tally.passed_over) fmt::print("Passed over {}\n", reason);
  fmt::print("{} graphs from seed {}, {} failed.\n", tally.graphs, campaign.seed, tally.failures);
  return tally.failures == 0 ? kDone : kCheckFailed;
}

}  // namespace

Action declare_fuzz(CLI::App& app) {
  struct Arguments {
    fuzz::Campaign campaign;
    std::vector<std::string> weights;
    bool lists = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  fuzz::Campaign& campaign = arguments->campaign;
  const auto positive = CLI::Range(int64_t{1}, int64_t{1} << 40).description("");
  app.add_option("--seed", campaign.seed, "The first graph's seed; each further graph has the next (1)")
      ->type_name("N");
  app.add_option("--count", campaign.count, "How many graphs (100)")->type_name("N")->check(positive);
  app.add_option("--weight", arguments->weights, "How often an operator is chosen, such as add=5 or torch.matmul=0.5")
      ->type_name("OP=W");
  app.add_option("--target", campaign.target, "One target for all graphs (a random one for each)")->type_name("T");
  app.add_option("--max-failures", campaign.failure_limit, "Stop after this many (10)")
      ->type_name("N")
      ->check(positive);
  app.add_option("-o", campaign.folder, "Where failures are saved (fuzz-failures)")->type_name("DIR");
  app.add_flag("--list", arguments->lists, "Show the operators and their weights");
  return [arguments] {
    fuzz::Campaign asked = arguments->campaign;
    if (asked.target == "host") asked.target = c::host_target();
    for (const std::string& text : arguments->weights) asked.weights.push_back(parse_weight(text));
    fuzz::Registry registry = fuzz::Registry::standard();
    if (!arguments->lists) return run(registry, asked);
    registry.set_weights(asked.weights);
    print_registry(registry);
    return kDone;
  };
}

}  // namespace itc::cli
