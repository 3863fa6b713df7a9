#include "driver/cli/options.hpp"

#include <fmt/ranges.h>

#include <charconv>

#include "driver/text.hpp"
#include "ir/error.hpp"

namespace itc::cli {
namespace {

template <class Number>
CLI::Option* add_bounded(CLI::App& app, const std::string& name, Number low, Number high,
                         const std::function<void(Number)>& use, const std::string& help) {
  const auto read = [=](const std::string& text) {
    Number number{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || end != text.data() + text.size() || !(number >= low && number <= high)) {
      throw UserError("{} {}: expected a {}number from {} to {}", name, text,
                      std::is_integral_v<Number> ? "whole " : "", low, high);
    }
    use(number);
  };
  return add_text(app, name, read, help)->type_name("N");
}

}  // namespace

CLI::Option* add_text(CLI::App& app, const std::string& name, const Use& use, const std::string& help) {
  return app.add_option(name, CLI::callback_t{}, help)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)->each(use);
}

CLI::Option* add_name(CLI::App& app, const std::string& name, const std::vector<std::string>& names, const Use& use,
                      const std::string& help) {
  const auto read = [=](const std::string& text) {
    if (std::ranges::count(names, text) == 0) {
      throw UserError("{} {}: expected one of {}{}", name, text, fmt::join(names, ", "), suggestion(text, names));
    }
    use(text);
  };
  return add_text(app, name, read, help)->type_name(fmt::format("{}", fmt::join(names, "|")));
}

CLI::Option* add_number(CLI::App& app, const std::string& name, double low, double high,
                        const std::function<void(double)>& use, const std::string& help) {
  return add_bounded(app, name, low, high, use, help);
}

CLI::Option* add_whole_number(CLI::App& app, const std::string& name, int low, int high,
                              const std::function<void(int)>& use, const std::string& help) {
  return add_bounded(app, name, low, high, use, help);
}

bool takes_path(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  return type == "DATA" || type == "DIR" || type == "FOLDER" || type.starts_with("FILE") || type.starts_with("OUT");
}

std::vector<std::string> option_names(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group().empty()) continue;
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  return names;
}

std::vector<const CLI::App*> shown_commands(const CLI::App& app) {
  return app.get_subcommands([](const CLI::App* command) { return !command->get_group().empty(); });
}

}  // namespace itc::cli
