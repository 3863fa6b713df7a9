#include <fmt/format.h>
#include <fmt/ranges.h>

#include <memory>

#include "driver/cli/commands.hpp"
#include "driver/cli/options.hpp"

namespace itc::cli {
namespace {

constexpr const char* kBash = R"bash(_itc_quant() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD-1]}} words=
  case $before in
{values}  *) case ${{COMP_WORDS[1]}} in
{options}     esac
     [[ $word == -* ]] || words= ;;
  esac
  COMPREPLY=($(compgen -W "$words" -- "$word"))
  if [[ $COMP_CWORD == 1 && $word != -* ]]; then
    local IFS=$'\n'
    COMPREPLY=($(IFS=' '; compgen -W "{commands}" -- "$word") $(compgen -f -- "$word"))
  fi
}}
complete -o default -o filenames -F _itc_quant itc-quant
)bash";

/// With spaces between them; empty if the option takes any value.
std::string choices_of(const CLI::Option& option) {
  std::string choices = option.get_type_name();
  if (option.get_positional() || choices.find('|') == std::string::npos) return "";
  std::ranges::replace(choices, '|', ' ');
  return choices;
}

std::string command_names(const CLI::App& program) {
  std::vector<std::string> names;
  for (const CLI::App* command : shown_commands(program)) names.push_back(command->get_name());
  return fmt::format("{}", fmt::join(names, " "));
}

/// The program comes last, as it is what is left when no command matches.
std::vector<const CLI::App*> commands_and(const CLI::App& program) {
  std::vector<const CLI::App*> apps = shown_commands(program);
  apps.push_back(&program);
  return apps;
}

std::string for_bash(const CLI::App& program) {
  std::string values;
  std::string options;
  for (const CLI::App* app : commands_and(program)) {
    options += fmt::format("     {}) words=\"{}\" ;;\n", app == &program ? "*" : app->get_name(),
                           fmt::join(option_names(*app), " "));
    for (const CLI::Option* option : app->get_options()) {
      if (const std::string choices = choices_of(*option); !choices.empty()) {
        values += fmt::format("  {}) words=\"{}\" ;;\n", option->get_name(), choices);
      }
    }
  }
  return fmt::format(kBash, fmt::arg("values", values), fmt::arg("options", options),
                     fmt::arg("commands", command_names(program)));
}

std::string for_fish(const CLI::App& program) {
  const std::string commands = command_names(program);
  std::string script = fmt::format("complete -c itc-quant -n __fish_use_subcommand -a '{}'\n", commands);
  for (const CLI::App* app : commands_and(program)) {
    const std::string condition = app == &program ? "not __fish_seen_subcommand_from " + commands
                                                  : "__fish_seen_subcommand_from " + app->get_name();
    for (const CLI::Option* option : app->get_options()) {
      if (option->get_lnames().empty()) continue;
      const std::string value = option->get_items_expected_max() == 0 ? ""
                                : takes_path(*option)                 ? " -r"
                                                                      : fmt::format(" -x -a '{}'", choices_of(*option));
      script += fmt::format("complete -c itc-quant -n '{}' -l {}{}\n", condition, option->get_lnames()[0], value);
    }
  }
  return script;
}

}  // namespace

Action declare_completion(CLI::App& app) {
  const auto shell = std::make_shared<std::string>("bash");
  add_name(
      app, "SHELL", {"bash", "zsh", "fish"}, [shell](const std::string& name) { *shell = name; },
      "bash, zsh or fish (bash)");
  app.footer("  source <(itc-quant completion bash)\n");
  return [shell, &program = *app.get_parent()] {
    if (*shell == "zsh") fmt::print("autoload -U bashcompinit && bashcompinit\n");
    fmt::print("{}", *shell == "fish" ? for_fish(program) : for_bash(program));
    return kDone;
  };
}

}  // namespace itc::cli
