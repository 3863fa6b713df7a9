#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace itc {

/// Bad usage or input (status 2). The message names the file or layer, the cause and the remedy.
class UserError : public std::runtime_error {
 public:
  template <class... Args>
  explicit UserError(fmt::format_string<Args...> text, Args&&... args)
      : std::runtime_error(fmt::format(text, std::forward<Args>(args)...)) {}
};

/// A bug of ours (status 3).
class InternalError : public std::logic_error {
 public:
  template <class... Args>
  explicit InternalError(fmt::format_string<Args...> text, Args&&... args)
      : std::logic_error(fmt::format(text, std::forward<Args>(args)...)) {}
};

/// Throws InternalError unless `holds`.
template <class... Args>
void ensure(bool holds, fmt::format_string<Args...> text, Args&&... args) {
  if (!holds) throw InternalError(text, std::forward<Args>(args)...);
}

}  // namespace itc
