#pragma once

#include <CLI/CLI.hpp>
#include <filesystem>

namespace itc::cli {

/// Gives the options of a TOML file to the parsed `app`, apart from those that the command line gave. Paths count from
/// the file's folder. Throws UserError, naming the line.
void apply_config_file(const std::filesystem::path& file, CLI::App& app);

}  // namespace itc::cli
