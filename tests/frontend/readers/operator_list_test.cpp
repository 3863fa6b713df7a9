#include "frontend/operator_list.hpp"

#include <ATen/core/dispatch/Dispatcher.h>
#include <fmt/ranges.h>

#include <boost/test/unit_test.hpp>
#include <fstream>
#include <set>

#include "frontend/files/file.hpp"

namespace itc::frontend {
namespace {

std::string quoted_list(const std::vector<std::string>& names) { return fmt::format("`{}`", fmt::join(names, "`, `")); }

/// The page with the paragraph under a heading replaced.
std::string with_section(std::string page, const std::string& heading, const std::string& paragraph) {
  const size_t found = page.find("\n## " + heading + "\n\n");
  BOOST_TEST_REQUIRE(found != std::string::npos);
  const size_t start = page.find("\n\n", found + 1) + 2;
  return page.replace(start, page.find("\n\n", start) - start, paragraph);
}

BOOST_AUTO_TEST_CASE(the_manual_lists_the_registry) {
  const std::filesystem::path path = std::filesystem::path(ITC_SOURCE_DIR) / "docs" / "operators.md";
  std::string table = "| Group | ATen operators |\n|---|---|";
  for (const auto& [title, names] : supported_operators())
    table += fmt::format("\n| {} | {} |", title, quoted_list(names));
  std::string page = with_section(read_file(path), "PyTorch operators", table);
  page = with_section(page, "Modules in a pickle", quoted_list(stock_modules()));
  page = with_section(page, "ONNX operators", quoted_list(onnx_operators()));
  if (std::getenv("ITC_UPDATE_DOCS") != nullptr) std::ofstream(path) << page;
  BOOST_TEST((page == read_file(path)), "docs/operators.md is out of date; run this test with ITC_UPDATE_DOCS=1");
}

BOOST_AUTO_TEST_CASE(every_rule_names_an_operator_of_libtorch) {
  std::set<std::string> known;
  for (const c10::OperatorName& op : c10::Dispatcher::singleton().getAllOpNames()) known.insert(op.name);
  for (const OperatorGroup& group : supported_operators()) {
    for (const std::string& name : group.names)
      BOOST_TEST(known.contains("aten::" + name.substr(0, name.find("(complex)"))), name << " is unknown");
  }
}

}  // namespace
}  // namespace itc::frontend
