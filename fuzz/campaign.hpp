#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "fuzz/registry.hpp"

namespace itc::fuzz {

struct Campaign {
  uint64_t seed = 1;  ///< Of the first graph; each further one has the next.
  int64_t count = 100;
  Weights weights;     ///< Changes to the registry's.
  std::string target;  ///< For all graphs. If empty, each has a random one.
  std::filesystem::path folder = "fuzz-failures";
  int64_t failure_limit = 10;  ///< The campaign ends early with this many failures.
};

struct SavedFailure {
  std::string description;  ///< What went wrong, the shrunk model, and the commands that replay it.
  std::filesystem::path folder;
};

struct Tally {
  int64_t graphs = 0;
  std::map<std::string, int64_t> operators;  ///< In how many graphs each of the registry's operators ran.
  std::map<std::string, int64_t> back_ends;  ///< How many graphs each one was given.
  std::vector<std::string> passed_over;      ///< The back ends that cannot run here, and why.
  int64_t failures = 0;
};

/// Grows, judges and, where they fail, shrinks and saves graphs, on all cores. The result does not depend on their
/// number. Throws UserError for weights or a target that it cannot use.
[[nodiscard]] Tally run_campaign(Registry registry, const Campaign& campaign,
                                 const std::function<void(const SavedFailure&)>& report);

}  // namespace itc::fuzz
