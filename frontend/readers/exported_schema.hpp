#pragma once

// The pieces of torch.export's JSON schema that do not depend on a run.

#include <ATen/core/ivalue.h>

#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>

#include "frontend/files/archive.hpp"
#include "frontend/trace/layers.hpp"

namespace itc::frontend::exported {

using Json = nlohmann::json;

[[nodiscard]] Json parse(const Archive& archive, const std::string& name);

/// The one field of a union, as its tag and its content.
[[nodiscard]] std::pair<std::string_view, const Json&> field_of(const Json& tagged);

[[nodiscard]] at::ScalarType scalar_type(const Json& code);

/// Sizes or strides. A symbolic one gives the value that it had during the export, or 1.
[[nodiscard]] Shape sizes_of(const Json& list);

/// An argument that names no other value. Throws UserError for a kind that is not supported.
[[nodiscard]] c10::IValue literal(std::string_view tag, const Json& content);

/// The parameters, buffers and constants of the model with that name.
[[nodiscard]] std::map<std::string, at::Tensor> load_tensors(const Archive& archive, const std::string& model);

/// The innermost module that made a node. `paths` holds every module's path.
[[nodiscard]] Scope scope_of(const Json& node, const std::set<std::string, std::less<>>& paths);

}  // namespace itc::frontend::exported
