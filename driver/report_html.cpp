#include <c10/util/StringUtil.h>
#include <fmt/format.h>

#include "driver/report.hpp"

namespace itc {
namespace {

constexpr std::string_view kPage =
#include "report_page/page.html.inc"
    ;
constexpr std::string_view kStyle =
#include "report_page/page.css.inc"
    ;
constexpr std::string_view kScript =
#include "report_page/charts.js.inc"
#include "report_page/elements.js.inc"
#include "report_page/layer_table.js.inc"
#include "report_page/sections.js.inc"
    ;

std::string escaped(std::string text) {
  c10::ReplaceAll(text, "&", "&amp;");
  c10::ReplaceAll(text, "<", "&lt;");
  return text;
}

}  // namespace

std::string html_of(const Report& report) {
  // In JSON a < stands only inside strings, where its escape cannot end the script element.
  std::string data = json_of(report);
  c10::ReplaceAll(data, "<", "\\u003c");
  return fmt::format(kPage, fmt::arg("name", escaped(report.settings.name)), fmt::arg("style", kStyle),
                     fmt::arg("state", !report.failures.empty()                     ? "failed"
                                       : report.accuracy && report.warnings.empty() ? "passed"
                                                                                    : "partial"),
                     fmt::arg("verdict", escaped(verdict_of(report))), fmt::arg("summary", escaped(summary_of(report))),
                     fmt::arg("data", data), fmt::arg("script", kScript));
}

}  // namespace itc
