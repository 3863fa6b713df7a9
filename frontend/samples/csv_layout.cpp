#include "frontend/samples/csv_layout.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <cmath>
#include <map>

#include "ir/error.hpp"

namespace itc::frontend::csv {
namespace {

using Places = std::vector<size_t>;

std::string lower(std::string_view text) { return boost::to_lower_copy(std::string(text)); }

bool is_one_of(std::string_view cell, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, lower(cell)) != words.end();
}

bool has_label(const Row& row) {
  return std::ranges::any_of(row.cells, [](const std::string& cell) { return is_label(lower(cell)); });
}

Places numbers_of(const Row& row) {
  Places places;
  for (size_t column = 0; column < row.cells.size(); ++column) {
    if (number_in(row.cells[column])) places.push_back(column);
  }
  return places;
}

/// The columns that hold numbers in the typical row.
Places numeric_columns(const std::vector<Row>& rows) {
  std::map<Places, size_t> cells;
  for (const Row& row : rows) {
    if (const Places places = numbers_of(row); !row.is_comment && !places.empty()) cells[places] += places.size();
  }
  if (cells.empty()) {
    throw UserError(
        "it holds no samples: no row has a number. Samples are .npy, .npz, saved tensors, images, or CSV of plain "
        "numbers");
  }
  return std::ranges::max_element(cells, {}, [](const auto& entry) { return entry.second; })->first;
}

/// pandas heads columns that have no names 0, 1, 2... A short row of integers may be so by chance.
bool counts_columns(const Row& row, const Places& numeric, const std::vector<Row>& rows) {
  const Places places = numbers_of(row);
  for (size_t i = 0; i < places.size(); ++i) {
    if (row.cells[places[i]] != std::to_string(i)) return false;
  }
  if (places.size() < numeric.size() || places.size() >= 16) return true;
  return places.size() > 1 && std::ranges::any_of(rows, [&](const Row& other) {
           return other.line > row.line && other.cell(numeric.back()).find_first_of(".,") != std::string::npos;
         });
}

/// A sample with a few faulty cells counts, so that it is reported and not taken for a title.
bool is_sample(const Row& row, const Places& numeric, const std::vector<Row>& rows) {
  const size_t values = std::ranges::count_if(numeric, [&](size_t column) {
    return number_in(row.cell(column)) || is_one_of(row.cell(column), {"na", "n/a", "null", "none", "?"});
  });
  const bool is_short = row.cells.size() <= 2 && numeric.back() >= 2 && !number_in(row.cells[0]);
  return !row.is_comment && !is_short && 2 * values >= numeric.size() && !has_label(row) &&
         (numbers_of(row).empty() || !counts_columns(row, numeric, rows));
}

/// Of the rows above the samples, the one that names the columns, and not their groups or units.
const Row* find_header(std::span<const Row> rows, const Places& numeric) {
  const Row* header = nullptr;
  for (const Row& row : rows) {
    const bool is_full =
        std::ranges::all_of(numeric | std::views::drop(1), [&](size_t column) { return !row.cell(column).empty(); });
    if (has_label(row) && row.cells.size() > numeric.back()) return &row;
    if (is_full && !row.is_comment && header == nullptr && row.cells.size() > numeric.back()) header = &row;
  }
  return header;
}

/// Columns that were sorted as text, such as x1, x10, x2, may or may not be in the model's order.
void check_order(const Places& columns, const Row& header) {
  const auto stem_of = [&](size_t column) {
    return header.cell(column).substr(0, header.cell(column).find_last_not_of("0123456789") + 1);
  };
  const auto number_of = [&](size_t column) { return number_in(header.cell(column).substr(stem_of(column).size())); };
  const auto is_numbered = [&](size_t column) { return stem_of(column) == stem_of(columns[0]) && number_of(column); };
  if (!std::ranges::all_of(columns, is_numbered)) return;
  if (const auto late = std::ranges::is_sorted_until(columns, {}, number_of); late != columns.end()) {
    throw UserError(
        "line {}: column {:?} comes after {:?}. Sort the columns, or delete the header if the model takes them so",
        header.line, header.cell(*late), header.cell(late[-1]));
  }
}

/// By name, such as x, x0 or x_left for the input x, if the header names every input; otherwise in order.
std::vector<Places> share_out(const Places& columns, const Row& header, const Request& request) {
  const std::vector<InputSpec>& inputs = request.inputs;
  if (inputs.size() == 1) return {columns};
  std::vector<Places> shares(inputs.size());
  for (const size_t column : columns) {
    const std::string name = lower(header.cell(column));
    const auto fit = [&](const InputSpec& input) {
      const bool is_named = name.starts_with(lower(input.name)) && std::isalpha(uint8_t(name[input.name.size()])) == 0;
      return is_named ? input.name.size() : 0;
    };
    if (const auto best = std::ranges::max_element(inputs, {}, fit); fit(*best) > 0)
      shares[best - inputs.begin()].push_back(column);
  }
  if (std::ranges::none_of(shares, &Places::empty)) return shares;
  auto next = columns.begin();
  for (size_t i = 0; i < inputs.size() && request.has_shapes; ++i) {
    const int64_t size = element_count(inputs[i].shape) / rows_of(inputs[i]);
    if (size > columns.end() - next) break;
    shares[i].assign(next, next + size);
    next += size;
    if (i + 1 == inputs.size() && next == columns.end()) return shares;
  }
  throw UserError("its {} columns of numbers do not share out among the inputs {}; head each with its input's name",
                  columns.size(), fmt::join(inputs | std::views::transform(&InputSpec::name), ", "));
}

bool names_input(std::string_view name, const Request& request) {
  return std::ranges::count(request.inputs, name, &InputSpec::name) > 0;
}

std::optional<size_t> find_label(const Row& header, const Request& request) {
  for (const std::string_view name : {"label", "labels", "class", "target"}) {
    const auto cell = std::ranges::find(header.cells, name, lower);
    if (cell != header.cells.end() && !names_input(*cell, request)) return cell - header.cells.begin();
  }
  return std::nullopt;
}

int64_t values_in_row(const Request& request) {
  int64_t count = 0;
  for (const InputSpec& input : request.inputs) count += element_count(input.shape) / rows_of(input);
  return count;
}

/// The columns that bear the names of those that calibrated the model, if all are there.
Places known_columns(const Row& header, const Request& request) {
  std::map<std::string, size_t> places;
  for (size_t column = 0; column < header.cells.size(); ++column) {
    if (!header.cells[column].empty() && !places.emplace(lower(header.cells[column]), column).second) return {};
  }
  Places columns;
  for (const std::string& name : request.column_names) {
    const auto place = places.extract(lower(name));
    if (place.empty()) return {};
    columns.push_back(place.mapped());
  }
  return columns;
}

/// Leaves out the columns that only describe a row.
Places features_among(Places columns, const Row& header, const Layout& layout, const Request& request) {
  if (!header.cells.empty() && columns.size() > 1 && is_one_of(header.cell(columns[0]), {"", "unnamed: 0"})) {
    columns.erase(columns.begin());
  }
  const auto drop = [&](std::initializer_list<std::string_view> names) {
    std::erase_if(columns, [&](size_t column) {
      return column == layout.label ||
             (is_one_of(header.cell(column), names) && !names_input(header.cell(column), request));
    });
  };
  drop({"id", "index"});
  if (request.has_shapes && std::ssize(columns) > values_in_row(request)) drop({"time", "timestamp"});
  if (columns.empty()) throw UserError("it has labels and no samples");
  return columns;
}

/// A row is a sample, a batch, or one step of a sequence.
void check_count(const Places& columns, const Row& first, const Layout& layout, const Request& request) {
  const int64_t count = std::ssize(columns);
  const int64_t needed = values_in_row(request);
  const Shape& shape = request.inputs[0].shape;
  if (!request.has_shapes || request.inputs.size() > 1 || count == needed || count == element_count(shape) ||
      (shape.size() > 2 && count == shape.back()) || (count == 1 && layout.width == 1)) {
    return;
  }
  std::string remedy =
      count == needed + 1 && !layout.label ? "If one holds the classes, head it `label`" : "Put one sample in each row";
  for (size_t column = first.cells.size(); column-- > 0 && count < needed;) {
    if (column == layout.label || std::ranges::binary_search(columns, column)) continue;
    remedy = fmt::format(
        "Column {} ({:?} in line {}) is left out, as an index or as no plain number without units or thousands "
        "separators",
        column + 1, first.cell(column).substr(0, 80), first.line);
    break;
  }
  throw UserError("it has {} columns of values, and the model takes {}. {}", count, needed, remedy);
}

}  // namespace

Layout find_layout(const std::vector<Row>& rows, Request& request) {
  const Places numeric = numeric_columns(rows);
  const auto first = std::ranges::find_if(rows, [&](const Row& row) { return is_sample(row, numeric, rows); });
  if (first == rows.end()) throw UserError("it has a header and no samples");
  const Row* found = find_header({rows.begin(), first}, numeric);
  const Row header = found != nullptr ? *found : Row();
  Layout layout{first->line, header.cells, std::max({header.cells.size(), first->cells.size(), numeric.back() + 1})};
  for (size_t column = 0; column < first->cells.size(); ++column) {
    if (!first->cells[column].empty() && !std::ranges::binary_search(numeric, column)) layout.text.push_back(column);
  }
  layout.label = find_label(header, request);
  if (layout.label &&
      std::ranges::all_of(first, rows.end(), [&](const Row& row) { return row.cell(*layout.label).empty(); })) {
    layout.label.reset();
  }
  Places columns = known_columns(header, request);
  const bool are_known = !columns.empty();
  if (!are_known) {
    columns = features_among(numeric, header, layout, request);
    check_count(columns, *first, layout, request);
  }
  layout.inputs = share_out(columns, header, request);
  request.column_names.clear();
  std::vector<bool> is_used(layout.width);
  for (const Places& share : layout.inputs) {
    if (!are_known) check_order(share, header);
    for (const size_t column : share) {
      is_used[column] = true;
      if (found != nullptr) request.column_names.emplace_back(header.cell(column));
    }
  }
  std::vector<std::string> unused;
  for (size_t column = 0; column < first->cells.size(); ++column) {
    if (is_used[column] || column == layout.label || first->cells[column].empty()) continue;
    unused.push_back(header.cell(column).empty() ? fmt::to_string(column + 1)
                                                 : fmt::format("{:?}", header.cell(column)));
  }
  if (!unused.empty())
    request.notes.push_back(fmt::format("passed over column {}", fmt::join(unused | std::views::take(10), ", ")));
  return layout;
}

}  // namespace itc::frontend::csv
