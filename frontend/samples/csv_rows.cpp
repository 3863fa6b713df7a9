#include "frontend/samples/csv_rows.hpp"

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <charconv>
#include <sstream>

#include "frontend/samples/limits.hpp"

namespace itc::frontend::csv {
namespace {

constexpr int kEnd = std::char_traits<char>::eof();

void trim(std::string& cell) {
  constexpr std::string_view kNoBreakSpace = "\u00a0";
  for (size_t before = 0; before != cell.size();) {
    before = cell.size();
    cell.erase(cell.find_last_not_of(" \t") + 1).erase(0, cell.find_first_not_of(" \t"));
    if (cell.ends_with(kNoBreakSpace)) cell.resize(cell.size() - kNoBreakSpace.size());
    if (cell.starts_with(kNoBreakSpace)) cell.erase(0, kNoBreakSpace.size());
  }
}

bool is_rule(const std::string& cell) {
  return cell.empty() || (cell.size() > 2 && cell.find_first_not_of("-=_*`") == std::string::npos);
}

std::optional<double> plain_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace

RowReader::RowReader(std::streambuf& text, char separator) : text_(text), separator_(separator) {
  std::string start(3, '\0');
  text.pubseekpos(0);
  text.sgetn(start.data(), std::ssize(start));
  if (start != "\ufeff") text.pubseekpos(0);
}

void RowReader::append(std::string& cell, int letter) const {
  if (std::ssize(cell) == kMaxCellBytes) {
    throw UserError("line {}: a cell is over the limit of {} bytes; is a quote left open?", line_, kMaxCellBytes);
  }
  cell += static_cast<char>(letter);
}

void RowReader::read_quoted(std::string& cell) {
  const int64_t first_line = line_;
  for (int letter = text_.sbumpc(); letter != '"' || text_.sgetc() == '"'; letter = text_.sbumpc()) {
    if (letter == kEnd) throw UserError("line {}: a quote is never closed", first_line);
    if (letter == '"') text_.sbumpc();
    if (letter == '\n') ++line_;
    append(cell, letter);
  }
}

/// Returns what ended the cell.
int RowReader::read_cell(std::string& cell, bool is_comment) {
  while (true) {
    const int letter = text_.sbumpc();
    const bool is_blank = letter == ' ' || letter == '\t';
    if (is_blank && cell.empty() && (letter != separator_ || separator_ == ' ')) continue;
    if (is_blank && separator_ == ' ') return ' ';
    if (letter == separator_ || letter == '\n' || letter == '\r' || letter == kEnd) return letter;
    letter == '"' && cell.empty() && !is_comment ? read_quoted(cell) : append(cell, letter);
  }
}

bool RowReader::next(Row& row) {
  while (text_.sgetc() != kEnd) {
    row.line = line_;
    row.cells.clear();
    // A spreadsheet's errors, such as #N/A, start with # too.
    row.is_comment = text_.sgetc() == '#' && std::isupper(text_.snextc()) == 0;
    int end = 0;
    do {
      if (std::ssize(row.cells) == kMaxItems) throw UserError("line {}: over the limit of {} cells", line_, kMaxItems);
      end = read_cell(row.cells.emplace_back(), row.is_comment);
      trim(row.cells.back());
    } while (end == separator_);
    if (end == '\r' && text_.sgetc() == '\n') text_.sbumpc();
    ++line_;
    if (std::ranges::all_of(row.cells, is_rule)) continue;
    while (row.cells.back().empty()) row.cells.pop_back();
    return true;
  }
  return false;
}

std::optional<double> number_in(std::string_view cell) {
  if (const std::optional<double> value = plain_number(cell)) return value;
  if (boost::iequals(cell, "true")) return 1;
  if (boost::iequals(cell, "false")) return 0;
  constexpr std::string_view kMinus = "\u2212";
  std::string text(cell);
  if (text.starts_with(kMinus)) text.replace(0, kMinus.size(), "-");
  if (text.starts_with('+')) text.erase(0, 1);
  if (!text.ends_with(',')) std::ranges::replace(text, ',', '.');
  return plain_number(text);
}

char find_separator(std::string_view start) {
  std::stringbuf text{std::string(start)};
  const auto score = [&](char separator) {
    int64_t total = 0;
    try {
      Row row;
      for (RowReader reader(text, separator); reader.next(row);) {
        const int64_t numbers =
            std::ranges::count_if(row.cells, [](const auto& cell) { return number_in(cell).has_value(); });
        // Split at its decimal commas, 1,5;2,5 leaves a cell that is digits around another separator.
        const int64_t torn = std::ranges::count_if(row.cells, [](std::string_view cell) {
          return cell.find_first_of(";\t| ") != std::string::npos &&
                 cell.find_first_not_of("0123456789+-eE;\t| ") == std::string::npos;
        });
        total += numbers - (separator == ',' ? 2 * torn : 0);
      }
    } catch (const UserError&) {
      // The start may end inside a quote. A real fault is met again when the file is read.
      return total;
    }
    return total;
  };
  constexpr std::string_view kSeparators = "\t;|, ";
  std::vector<int64_t> scores;
  for (const char separator : kSeparators)
    scores.push_back(start.find(separator) == std::string::npos ? -1 : score(separator));
  return kSeparators[std::ranges::max_element(scores) - scores.begin()];
}

}  // namespace itc::frontend::csv
