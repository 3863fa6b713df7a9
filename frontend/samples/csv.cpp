// A table with one sample in each row.

#include <ATen/ATen.h>

#include <boost/algorithm/string/predicate.hpp>
#include <fstream>

#include "frontend/files/file.hpp"
#include "frontend/samples/csv_layout.hpp"
#include "frontend/samples/limits.hpp"

namespace itc::frontend {
namespace {

using csv::Row;

/// 1,234 is a thousand and more to some and a little over one to others; the rest of the file has to tell which.
class DecimalMarks {
 public:
  explicit DecimalMarks(char separator) : separator_(separator) {}

  void see(std::string_view cell, int64_t line) {
    const size_t place = cell.find_first_of(".,");
    if (place == std::string_view::npos) return;
    if (example_.empty()) {
      mark_ = cell[place];
      example_ = fmt::format("{:?} in line {}", cell, line);
    }
    if (cell[place] != mark_) {
      throw UserError("line {}: {:?} has another decimal mark than {}; {}", line, cell, example_, kRemedy);
    }
    if (is_certain_) return;
    const size_t start = cell.find_first_of("0123456789");
    is_certain_ = start >= place || place - start > 3 || cell[start] == '0' || cell.size() - place != 4;
  }

  void check() const {
    if (is_certain_ || example_.empty() || (mark_ == '.' && separator_ != ';')) return;
    throw UserError("{} may have a decimal mark or a thousands separator; {}", example_, kRemedy);
  }

 private:
  static constexpr std::string_view kRemedy =
      "save the file with commas between cells, decimal points and no thousands separators";

  char separator_;
  char mark_ = 0;
  std::string example_;
  bool is_certain_ = false;
};

/// Parses every row once, and keeps its numbers in binary.
class Table {
 public:
  Table(csv::Layout layout, char separator)
      : layout_(std::move(layout)), marks_(separator), values_(layout_.inputs.size()) {}

  void add(const Row& row) {
    if (row.is_comment || row.line < layout_.first_line || row.cells == layout_.header) return;
    if (row.cells.size() > layout_.width) {
      throw UserError("line {} has {} cells, and the lines above have {}", row.line, row.cells.size(), layout_.width);
    }
    for (size_t input = 0; input < values_.size(); ++input) {
      numbers_.clear();
      for (const size_t column : layout_.inputs[input]) numbers_.push_back(number(row, column));
      values_[input].append(numbers_.data(), numbers_.size() * sizeof(double));
    }
    if (layout_.label) add_label(row, *layout_.label);
    last_ = {row.line, {layout_.text.empty() ? "" : std::string(row.cell(layout_.text[0]))}};
    ++rows_;
  }

  Columns finish(Request& request) && {
    if (rows_ == 0) throw UserError("every row of numbers repeats the header, so it has no samples");
    marks_.check();
    for (const char* word : {"total", "grand total", "sum", "mean", "average"}) {
      if (boost::iequals(last_.cells[0], word))
        throw UserError("line {} is a {:?} row and no sample; delete it", last_.line, word);
    }
    Columns columns;
    for (size_t input = 0; input < values_.size(); ++input) {
      const Shape shape{rows_, std::ssize(layout_.inputs[input])};
      Column& column = columns.emplace_back(
          column_at(request.inputs[input].name, {at::kDouble, shape}, std::move(values_[input]).finish(), 0));
      column.is_flat = true;
      // To a model that does not tell its types, short integers may be measurements or indices.
      if (are_whole_) column.header.type = at::kShort;
    }
    if (!layout_.label) return columns;
    if (!classes_.empty()) {
      request.notes.emplace_back("the labels are the places of their names in alphabetical order");
      std::vector<double> places(classes_.size());
      for (double place = 0; const auto& [name, number] : classes_) places[number] = place++;
      for (double& label : labels_) label = places[static_cast<size_t>(label)];
    }
    columns.push_back(column_of("label", at::tensor(labels_)));
    return columns;
  }

 private:
  [[noreturn]] void refuse(const Row& row, size_t column, std::string_view fault) const {
    const std::string name = column < layout_.header.size() ? fmt::format(" ({:?})", layout_.header[column]) : "";
    throw UserError(
        "line {}, column {}{}: {}; mend or delete that line", row.line, column + 1, name,
        row.cell(column).empty() ? "the cell is empty" : fmt::format("{:?} {}", row.cell(column).substr(0, 80), fault));
  }

  double number(const Row& row, size_t column) {
    const std::optional<double> value = csv::number_in(row.cell(column));
    if (!value) refuse(row, column, "is no plain number, without units or thousands separators");
    if (!std::isfinite(*value)) refuse(row, column, std::isnan(*value) ? "is NaN" : "is infinity");
    marks_.see(row.cell(column), row.line);
    are_whole_ = are_whole_ && *value == std::floor(*value);
    return *value;
  }

  void add_label(const Row& row, size_t column) {
    if (!std::ranges::binary_search(layout_.text, column)) return labels_.push_back(number(row, column));
    if (row.cell(column).empty() || csv::number_in(row.cell(column))) refuse(row, column, "is a number among names");
    labels_.push_back(classes_.emplace(row.cell(column), classes_.size()).first->second);
  }

  csv::Layout layout_;
  DecimalMarks marks_;
  std::vector<Spool> values_;
  std::vector<double> numbers_;
  std::vector<double> labels_;
  std::map<std::string, size_t> classes_;  ///< Names as labels, numbered as they are met.
  Row last_;                               ///< With only its first cell of text.
  int64_t rows_ = 0;
  bool are_whole_ = true;
};

}  // namespace

Columns open_csv(const std::filesystem::path& file, Request& request) {
  const std::string start = read_file(file, 1 << 18);
  if (start.find('\0') != std::string::npos) {
    throw UserError(
        "this is no .npy, .npz, saved tensor, PNG, JPEG or plain text; if it is CSV in UTF-16, save it as UTF-8");
  }
  const char separator = csv::find_separator(start);
  std::ifstream stream(file, std::ios::binary);
  csv::RowReader reader(*stream.rdbuf(), separator);
  std::vector<Row> head;
  Row row;
  for (int64_t cells = 0;
       std::ssize(head) < kMaxTitleRows * 4 && (cells < kMaxItems / 4 || head.size() < 4) && reader.next(row);
       cells += std::ssize(row.cells)) {
    head.push_back(row);
  }
  Table table(csv::find_layout(head, request), separator);
  for (const Row& each : head) table.add(each);
  while (reader.next(row)) table.add(row);
  return std::move(table).finish(request);
}

}  // namespace itc::frontend
