#include "driver/cli/usage.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "driver/cli/options.hpp"
#include "driver/text.hpp"

namespace itc::cli {
namespace {

constexpr size_t kIndent = 29;
constexpr size_t kWidth = 100;

std::string row(const std::string& term, const std::string& meaning) {
  std::string text = fmt::format("  {:<{}}", term + " ", kIndent - 2);
  size_t column = text.size();
  for (const std::string& word : CLI::detail::split(meaning, ' ')) {
    if (column + 1 + word.size() > kWidth) text += fmt::format("\n{:{}}", "", column = kIndent);
    text += " " + word;
    column += 1 + word.size();
  }
  return text + "\n";
}

std::string term_of(const CLI::Option& option) {
  if (option.get_positional()) return option.get_name();
  std::string term = option.get_snames().empty() ? "" : "-" + option.get_snames()[0];
  if (!option.get_lnames().empty()) term += (term.empty() ? "--" : ", --") + option.get_lnames()[0];
  if (option.get_items_expected_max() == 0) return term;
  return term + " " + (option.get_option_text().empty() ? option.get_type_name() : option.get_option_text());
}

std::string usage_of(const CLI::App& app) {
  std::string usage = app.get_parent() == nullptr ? app.get_name() : "itc-quant " + app.get_name();
  usage += " [OPTIONS]";
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_positional() || option->get_required())
      usage += " " + term_of(*option).substr(option->get_snames().empty() ? 0 : 4);
  }
  return usage;
}

}  // namespace

std::string help_for(const CLI::App& app) {
  const bool is_program = app.get_parent() == nullptr;
  std::string text = fmt::format("{}\n\nUsage: {}{}\n", app.get_description(), usage_of(app),
                                 is_program ? ", or itc-quant COMMAND ..." : "");
  if (!app.get_footer().empty()) text += "\nExamples:\n" + app.get_footer();
  if (is_program) text += "\nCommands:\n";
  for (const CLI::App* command : shown_commands(app)) text += row(command->get_name(), command->get_description());

  std::vector<std::string> groups = app.get_groups();
  std::ranges::stable_partition(groups, [](const std::string& group) { return group != "General"; });
  for (const std::string& group : groups) {
    if (group.empty()) continue;
    text += fmt::format("\n{}:\n", group);
    for (const CLI::Option* option : app.get_options()) {
      if (option->get_group() == group) text += row(term_of(*option), option->get_description());
    }
  }
  if (is_program) text += "\nExit status: 0 done, 1 a check failed, 2 bad usage or input, 3 a bug of itc-quant.\n";
  return text;
}

std::string explain(const CLI::App& program, const CLI::ParseError& error) {
  const CLI::App& app = program.get_subcommands().empty() ? program : *program.get_subcommands()[0];
  const std::vector<std::string> extras = program.remaining(true);
  std::string message = error.what();
  const auto unknown =
      std::ranges::find_if(extras, [](const std::string& word) { return word.starts_with('-') && word != "--"; });
  if (unknown != extras.end()) {
    const std::string typed = unknown->substr(0, unknown->find('='));
    message = fmt::format("there is no option {}{}", typed, suggestion(typed, option_names(app)));
  } else if (!extras.empty()) {
    message = fmt::format("{} is one argument too many", extras.back());
  }
  // A mistyped command passes for the model, and then its arguments are the ones that do not fit.
  if (const std::vector<std::string>& model = program.get_option("MODEL")->results();
      !extras.empty() && !model.empty() && !std::filesystem::exists(model[0])) {
    std::vector<std::string> commands;
    for (const CLI::App* command : shown_commands(program)) commands.push_back(command->get_name());
    if (const std::string hint = suggestion(model[0], commands); !hint.empty()) {
      message = fmt::format("there is no command {}{}", model[0], hint);
    } else if (model[0] == "quantize") {
      message = "quantizing takes no command; give the model alone";
    }
  }
  return fmt::format("{}\nUsage: {}\nSee --help for more.", message, usage_of(app));
}

}  // namespace itc::cli
