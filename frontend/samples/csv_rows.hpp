#pragma once

// The rows and cells of CSV text: RFC 4180's quoting, with any separator and any line ending.

#include <cstdint>
#include <optional>
#include <streambuf>
#include <string>
#include <string_view>
#include <vector>

namespace itc::frontend::csv {

struct Row {
  int64_t line = 0;
  std::vector<std::string> cells;  ///< Without the spaces around them, and without empty ones at the end.
  bool is_comment = false;         ///< It starts with #, which its first cell leaves out.

  [[nodiscard]] std::string_view cell(size_t column) const {
    return column < cells.size() ? std::string_view(cells[column]) : std::string_view();
  }
};

class RowReader {
 public:
  /// Starts at the front of the text. A space as the separator stands for any run of blanks.
  RowReader(std::streambuf& text, char separator);

  /// Passes over empty rows and ruled lines, and returns false at the end. Throws UserError beyond the limits.
  bool next(Row& row);

 private:
  int read_cell(std::string& cell, bool is_comment);
  void read_quoted(std::string& cell);
  void append(std::string& cell, int letter) const;

  std::streambuf& text_;
  char separator_;
  int64_t line_ = 1;
};

/// A number with a point or a comma as its decimal mark, `nan`, `inf`, `true` or `false`.
[[nodiscard]] std::optional<double> number_in(std::string_view cell);

/// The separator that makes numbers of the most cells.
[[nodiscard]] char find_separator(std::string_view start);

}  // namespace itc::frontend::csv
