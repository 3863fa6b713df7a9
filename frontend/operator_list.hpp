#pragma once

#include <map>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "ir/error.hpp"

namespace itc::frontend {

struct OperatorGroup {
  std::string title;
  std::vector<std::string> names;  ///< ATen's, sorted.
};

/// The operators that have a rule of their own.
[[nodiscard]] std::vector<OperatorGroup> supported_operators();
/// The ONNX operators that are read, sorted.
[[nodiscard]] std::vector<std::string> onnx_operators();
/// The classes of torch.nn that are read from a pickle, sorted.
[[nodiscard]] std::vector<std::string> stock_modules();

/// A table's entries by each of their `names`, which are separated by spaces.
template <class Entries, class Entry>
[[nodiscard]] std::map<std::string, const Entry*> index_by_name(Entries&& entries, std::string_view Entry::* names) {
  std::map<std::string, const Entry*> index;
  for (const Entry& entry : entries) {
    for (const auto word : std::views::split(entry.*names, ' ')) {
      const std::string name(word.begin(), word.end());
      ensure(index.emplace(name, &entry).second, "a table has {} twice", name);
    }
  }
  return index;
}

}  // namespace itc::frontend
