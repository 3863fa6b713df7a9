#pragma once

// The rules behind the registry in rewrites.cpp, which says what each one does.

#include "lowering/rewrites/editor.hpp"

namespace itc::lowering {

// simplify.cpp
bool drop_identity(Editor& editor, Node& node);
bool merge_views(Editor& editor, Node& node);
bool expand_late(Editor& editor, Node& node);
bool slice_early(Editor& editor, Node& node);
bool constant_arithmetic(Editor& editor, Node& node);

// duplicates.cpp
bool merge_duplicates(Editor& editor, Node& node);

// fold_back.cpp
bool merge_affines(Editor& editor, Node& node);
bool fold_affine_back(Editor& editor, Node& node);

// fold_forward.cpp
bool fold_affine_forward(Editor& editor, Node& node);
bool fold_pad(Editor& editor, Node& node);

// fusion.cpp
bool fuse_formula(Editor& editor, Node& node);
bool fuse_into_table(Editor& editor, Node& node);
bool name_formula(Editor& editor, Node& node);
bool fuse_clamp(Editor& editor, Node& node);

// spelled_out.cpp
bool recognize_norm(Editor& editor, Node& node);
bool recognize_softmax(Editor& editor, Node& node);

// masks.cpp
bool softmax_mask(Editor& editor, Node& node);
bool finite_fill(Editor& editor, Node& node);
bool saturate_fill(Editor& editor, Node& node);

// matrices.cpp
bool tensor_index(Editor& editor, Node& node);
bool batch_matmul(Editor& editor, Node& node);
bool constant_matmul(Editor& editor, Node& node);

}  // namespace itc::lowering
