#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ir/hir/graph.hpp"

namespace itc::lowering {

struct RewriteInfo {
  std::string_view name;
  std::string_view summary;
};

/// The one rewrite that works on the integer program: see constant_channels.hpp.
inline constexpr std::string_view kConstantChannels = "constant_channels";

using RewriteNames = std::set<std::string, std::less<>>;
using RewriteCounts = std::map<std::string, int>;

[[nodiscard]] std::vector<RewriteInfo> list_rewrites();

/// Applies the rewrites that are not switched off to a tidy graph without quantizers until none fires, and counts those
/// that fired. The graph keeps its results and stays tidy. Throws UserError for an unknown name.
RewriteCounts apply_rewrites(hir::Graph& graph, const RewriteNames& switched_off = {});

}  // namespace itc::lowering
