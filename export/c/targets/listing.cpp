#include "export/c/targets/listing.hpp"

#include <fmt/ranges.h>

#include <utility>

#include "export/c/text.hpp"

namespace itc::c {

void Listing::accept(std::string_view instruction, int64_t bytes, double cycles) {
  lines_.append("    \"").append(instruction).append("\\n\"\n");
  bytes_ += bytes;
  add_cycles(cycles);
}

void Listing::place(int label) { emit(fmt::format("{}:", label), 0, 0); }

int Listing::label() {
  place(new_label());
  return labels_;
}

void Listing::at_end(const std::function<void()>& body) {
  std::swap(lines_, last_lines_);
  body();
  std::swap(lines_, last_lines_);
}

void Listing::repeat(double times, const std::function<void()>& body) {
  flush();
  const double outer = std::exchange(repeats_, repeats_ * times);
  body();
  flush();
  repeats_ = outer;
}

std::string Listing::define(Unit& unit, std::string_view stem, const std::vector<std::string>& parameters) const {
  std::vector<std::string> named;
  named.reserve(parameters.size());
  for (const std::string& type : parameters) {
    named.push_back(fmt::format("{} r{} __attribute__((unused))", type, named.size()));
  }
  const std::string list = fmt::to_string(fmt::join(named, ", "));
  return unit.define(stem, fill_template("naked", {{"parameters", list}, {"lines", lines_ + last_lines_}}), bytes_);
}

}  // namespace itc::c
