#pragma once

#include <CLI/CLI.hpp>
#include <string>

namespace itc::cli {

/// The text of --help for the program or one of its commands.
[[nodiscard]] std::string help_for(const CLI::App& app);

/// What is wrong with a command line that did not parse, with a guess at what was meant.
[[nodiscard]] std::string explain(const CLI::App& program, const CLI::ParseError& error);

}  // namespace itc::cli
