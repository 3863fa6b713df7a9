#pragma once

// Kinds of option. An option's type name tells completion what it takes: choices with | between them, or a path.

#include <CLI/CLI.hpp>
#include <functional>
#include <string>
#include <vector>

#include "driver/choices.hpp"

namespace itc::cli {

using Use = std::function<void(const std::string&)>;

/// An option that hands each value that it is given to `use`.
CLI::Option* add_text(CLI::App& app, const std::string& name, const Use& use, const std::string& help);

/// The same, for values from a list.
CLI::Option* add_name(CLI::App& app, const std::string& name, const std::vector<std::string>& names, const Use& use,
                      const std::string& help);

/// The same, for numbers from `low` to `high`.
CLI::Option* add_number(CLI::App& app, const std::string& name, double low, double high,
                        const std::function<void(double)>& use, const std::string& help);
CLI::Option* add_whole_number(CLI::App& app, const std::string& name, int low, int high,
                              const std::function<void(int)>& use, const std::string& help);

/// `target` is a variable to set, or a set to add to from a list with commas.
template <class Value, size_t Count, class Target>
CLI::Option* add_choice(CLI::App& app, const std::string& name, const Choices<Value, Count>& choices, Target& target,
                        const std::string& help) {
  std::vector<std::string> names;
  for (const auto& choice : choices) names.emplace_back(choice.first);
  const auto use = [&choices, &target](const std::string& text) {
    const Value value = std::ranges::find(choices, text, &Choices<Value, Count>::value_type::first)->second;
    if constexpr (std::is_same_v<Target, Value>) {
      target = value;
    } else {
      target.insert(value);
    }
  };
  CLI::Option* option = add_name(app, name, names, use, help);
  return std::is_same_v<Target, Value> ? option : option->delimiter(',');
}

/// Whether the option's value is a file or a folder.
[[nodiscard]] bool takes_path(const CLI::Option& option);

/// The long names, with their dashes, of the options that a command shows.
[[nodiscard]] std::vector<std::string> option_names(const CLI::App& app);

/// The commands that --help shows.
[[nodiscard]] std::vector<const CLI::App*> shown_commands(const CLI::App& app);

}  // namespace itc::cli
