#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

namespace itc::frontend {

/// Gathers a model's operators that cannot be imported, so that one message names them all.
class UnsupportedOperators {
 public:
  /// The reason may be empty.
  void add(const std::string& op, const std::string& module_path, const std::string& reason);
  /// Throws UserError if any has been added.
  void refuse_if_any() const;

 private:
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> layers_;
};

/// A module's path as messages show it.
[[nodiscard]] std::string layer_name(const std::string& module_path);

}  // namespace itc::frontend
