#include "lowering/rewrites.hpp"

#include <algorithm>
#include <array>

#include "ir/error.hpp"
#include "lowering/rewrites/rules.hpp"

namespace itc::lowering {
namespace {

/// A stage starts only when those before it have nothing left to do, since it would hide their patterns.
enum class Stage : uint8_t { Simplify, Recognize, Unmask, FoldBack, FoldForward, Fuse, Finish, AfterLowering };

struct Rewrite {
  Stage stage;
  RewriteInfo info;
  Rule rule;
};

constexpr auto kRewrites = std::to_array<Rewrite>({
    {Stage::Simplify, {"drop_identity", "Drops what changes nothing, such as x * 1"}, drop_identity},
    {Stage::Simplify, {"merge_views", "Merges consecutive reshapes, permutations or slices"}, merge_views},
    {Stage::Simplify, {"expand_late", "Computes before broadcasting, and not after"}, expand_late},
    {Stage::Simplify,
     {"constant_arithmetic", "Turns arithmetic with a constant into a scale and a shift"},
     constant_arithmetic},
    {Stage::Simplify, {"merge_duplicates", "Computes once what the model computes twice"}, merge_duplicates},
    {Stage::Recognize, {"softmax_mask", "Turns huge negative masks into a boolean input of softmax"}, softmax_mask},
    {Stage::Recognize, {"fuse_formula", "Fuses elementwise operators of one value into one table"}, fuse_formula},
    {Stage::Recognize, {"recognize_norm", "Finds spelled-out layer, RMS and L2 normalization"}, recognize_norm},
    {Stage::Recognize, {"recognize_softmax", "Finds spelled-out softmax"}, recognize_softmax},
    {Stage::Recognize, {"tensor_index", "Turns indexing by a 1-D boolean mask into masked_select"}, tensor_index},
    {Stage::Recognize,
     {"batch_matmul", "Turns batches of matrix times column into a matrix-vector product"},
     batch_matmul},
    {Stage::Recognize,
     {"constant_matmul", "Turns a product with a constant matrix into a linear layer"},
     constant_matmul},
    {Stage::Unmask,
     {"finite_fill", "Keeps huge fill values out of extremes, activations and comparisons"},
     finite_fill},
    {Stage::FoldBack, {"merge_affines", "Merges consecutive scales and shifts"}, merge_affines},
    {Stage::FoldBack,
     {"fold_affine_back", "Folds BatchNorm, scales and shifts into the layer before"},
     fold_affine_back},
    {Stage::FoldBack, {"fold_pad", "Folds padding into a convolution or a pool"}, fold_pad},
    {Stage::FoldForward,
     {"fold_affine_forward", "Folds BatchNorm, scales and shifts into the layer after"},
     fold_affine_forward},
    {Stage::FoldForward, {"slice_early", "Computes only the rows that a later slice keeps"}, slice_early},
    {Stage::Fuse, {"fuse_clamp", "Fuses ReLU and clamp into the operator before"}, fuse_clamp},
    {Stage::Finish, {"fuse_into_table", "Fuses a leftover scale or clamp with the function after it"}, fuse_into_table},
    {Stage::Finish, {"name_formula", "Finds spelled-out GELU, SiLU, Mish, hardswish and the like"}, name_formula},
    {Stage::Finish,
     {"saturate_fill", "Lets a huge fill value in an output saturate, and not set its scale"},
     saturate_fill},
    {Stage::AfterLowering, {kConstantChannels, "Removes channels that are provably constant or unread"}, nullptr},
});

}  // namespace

std::vector<RewriteInfo> list_rewrites() {
  std::vector<RewriteInfo> infos;
  std::ranges::transform(kRewrites, std::back_inserter(infos), &Rewrite::info);
  return infos;
}

RewriteCounts apply_rewrites(hir::Graph& graph, const RewriteNames& switched_off) {
  for (const std::string& name : switched_off) {
    if (std::ranges::none_of(kRewrites, [&](const Rewrite& rewrite) { return rewrite.info.name == name; })) {
      throw UserError("there is no rewrite named '{}'; --list-rewrites shows them all", name);
    }
  }
  RewriteCounts counts;
  Editor editor(graph);
  bool has_fired = false;
  for (auto rewrite = kRewrites.begin(); rewrite->stage != Stage::AfterLowering;) {
    if (const int fired = switched_off.contains(rewrite->info.name) ? 0 : editor.sweep(rewrite->rule)) {
      counts[std::string(rewrite->info.name)] += fired;
      has_fired = true;
    }
    const bool ends_stage = rewrite[1].stage != rewrite->stage;
    rewrite = ends_stage && std::exchange(has_fired, false) ? kRewrites.begin() : rewrite + 1;
  }
  editor.finish();
  return counts;
}

}  // namespace itc::lowering
