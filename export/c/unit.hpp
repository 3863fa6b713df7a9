#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/lir/program.hpp"

namespace itc::c {

/// The C file under construction. It holds each source, constant and function once, and counts their bytes of flash.
class Unit {
 public:
  explicit Unit(int64_t alignment) : alignment_(alignment) {}

  /// Embeds a file such as "kernels/portable/conv.h", after the files of ours that it includes. Its functions must be
  /// ITC_KERNEL or ITC_INLINE. `code_bytes` bounds those that are shared, and not inlined into a definition.
  void include(std::string_view path, int64_t code_bytes = 0);

  /// Adds aligned, read-only bytes. Returns a `const void *` to them.
  std::string constant(lir::Bytes bytes);

  template <class T>
  std::string constant(const std::vector<T>& values) {
    const auto bytes = std::as_bytes(std::span(values));
    return constant(lir::Bytes(bytes.begin(), bytes.end()));
  }

  /// Adds a static function or object whose text has `$name` for its name, and returns that name, which starts with
  /// `stem`. Equal texts share one definition. `bytes` bounds its size.
  std::string define(std::string_view stem, std::string text, int64_t bytes);

  /// Adds text that is never shared.
  void append(std::string_view text, int64_t bytes);

  [[nodiscard]] int64_t flash_bytes() const { return flash_bytes_; }
  [[nodiscard]] std::string text() const;

 private:
  int64_t alignment_;
  int64_t flash_bytes_ = 0;
  std::set<std::string, std::less<>> included_;
  std::string sources_;
  std::vector<lir::Bytes> constants_;
  std::unordered_multimap<size_t, size_t> constants_by_hash_;
  std::map<std::string, std::string> names_by_text_;
  std::string definitions_;
};

}  // namespace itc::c
