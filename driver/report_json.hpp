#pragma once

#include <nlohmann/json.hpp>

#include "driver/report.hpp"

namespace itc {

using Json = nlohmann::ordered_json;

[[nodiscard]] Json json_of(const Accuracy& accuracy);

/// The settings by the names of their options.
[[nodiscard]] Json options_of(const Settings& settings);

/// Bytes of a user's text that are no UTF-8 are replaced.
[[nodiscard]] inline std::string text_of(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace itc
