#include "driver/cli/config_file.hpp"

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <set>

#include "driver/cli/options.hpp"
#include "driver/text.hpp"
#include "frontend/files/file.hpp"

namespace itc::cli {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kLargestFile = 1 << 20;

/// An error that has its line already.
struct LineError : UserError {
  LineError(const toml::source_region& where, std::string_view message)
      : UserError("line {}: {}", where.begin.line, message) {}
};

std::string with_dashes(std::string_view key) {
  std::string name(key);
  std::ranges::replace(name, '_', '-');
  return name;
}

/// A table's entries as the file has them; the library sorts them by key.
std::vector<std::pair<std::string, const toml::node*>> in_file_order(const toml::table& table) {
  std::vector<std::pair<std::string, const toml::node*>> entries;
  for (const auto& [key, node] : table) entries.emplace_back(key.str(), &node);
  std::ranges::sort(entries,
                    [](const auto& a, const auto& b) { return a.second->source().begin < b.second->source().begin; });
  return entries;
}

/// A value as the command line spells it. A list of numbers, such as a shape, is one value.
std::string word_for(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return fmt::to_string(integer->get());
  if (const auto* real = node.as_floating_point()) return fmt::to_string(real->get());
  const toml::array* list = node.as_array();
  if (list == nullptr || !std::ranges::all_of(*list, &toml::node::is_number)) {
    throw LineError(node.source(), "expected a number, a text in quotes or a list of them");
  }
  std::vector<std::string> numbers;
  for (const toml::node& number : *list) numbers.push_back(word_for(number));
  return fmt::format("{}", fmt::join(numbers, ","));
}

std::vector<std::string> words_for(const toml::node& node) {
  const toml::array* list = node.as_array();
  if (list == nullptr || (!list->empty() && list->front().is_number())) return {word_for(node)};
  std::vector<std::string> words;
  for (const toml::node& item : *list) words.push_back(word_for(item));
  return words;
}

class Reader {
 public:
  Reader(fs::path folder, CLI::App& app) : folder_(std::move(folder)), app_(app) {
    for (const CLI::Option* option : app.get_options()) {
      if (option->count() > 0 && !option->get_name().starts_with("--layer-")) overridden_.insert(option->get_name());
    }
    if (overridden_.contains("--bits")) overridden_.insert({"--weight-bits", "--act-bits"});
    if (overridden_.contains("--calibrator")) overridden_.insert("--percentile");
  }

  void read(const toml::table& table) {
    for (const auto& [key, node] : in_file_order(table)) {
      if (key == "layers") {
        read_layers(*node, "");
      } else {
        read_option(key, *node);
      }
    }
  }

 private:
  void read_option(const std::string& key, const toml::node& node) {
    const std::string name = with_dashes(key);
    CLI::Option* option = app_.get_option_no_throw(name == "model" ? "MODEL" : "--" + name);
    if (node.is_table()) {
      throw LineError(
          node.source(),
          fmt::format(
              "[{}] is no table of itc-quant; options stand at the top of the file, and widths by layer under [layers]",
              key));
    }
    if (option == nullptr || name == "config" || name == "help" || name == "version") {
      std::vector<std::string> keys{"model", "layers"};
      for (const std::string& known : option_names(app_)) keys.push_back(known.substr(2));
      std::erase(keys, name);
      throw LineError(node.source(), fmt::format("there is no setting {}{}", key, suggestion(name, keys)));
    }
    if (!keys_.insert(name).second) throw LineError(node.source(), fmt::format("{} is set twice", name));
    if (option->get_items_expected_max() == 0) {
      if (!node.is_boolean()) throw LineError(node.source(), fmt::format("{} is true or false, without quotes", key));
      give(*option, {node.as_boolean()->get() ? "true" : "false"}, node);
      return;
    }
    std::vector<std::string> words = words_for(node);
    if (takes_path(*option)) {
      if (!node.is_string()) throw LineError(node.source(), fmt::format("{} is one path, in quotes", key));
      // The usual cause is a Windows path in double quotes, where \n or \t is an escape.
      if (words[0] != printable(words[0]))
        throw LineError(node.source(), "the path holds a control character; write it with / or in single quotes");
      if (!words[0].empty()) words[0] = folder_ / words[0];
    }
    give(*option, words, node);
  }

  /// Takes [[layers]] with a `pattern`, [layers."PATTERN"], and "PATTERN" = BITS under [layers].
  void read_layers(const toml::node& node, std::string pattern) {
    if (const toml::array* rules = node.as_array(); rules != nullptr && pattern.empty()) {
      for (const toml::node& rule : *rules) read_layers(rule, "");
      return;
    }
    const toml::table* table = node.as_table();
    if (table == nullptr && pattern.empty())
      throw LineError(node.source(), "layers is a table, as in [layers.\"conv*\"]");
    if (table == nullptr) {
      give_rule("bits", pattern, node);
      return;
    }
    const std::optional<std::string> named = (*table)["pattern"].value<std::string>();
    if (named) pattern = *named;
    if (!pattern.empty() && table->size() == (named ? 1 : 0)) {
      throw LineError(node.source(), fmt::format("'{}' sets none of bits, weight-bits and act-bits", pattern));
    }
    for (const auto& [key, value] : in_file_order(*table)) {
      if (named && key == "pattern") continue;
      if (!pattern.empty() && app_.get_option_no_throw("--layer-" + with_dashes(key)) != nullptr) {
        give_rule(with_dashes(key), pattern, *value);
      } else if (!value->is_table() &&
                 (!pattern.empty() || app_.get_option_no_throw("--" + with_dashes(key)) != nullptr)) {
        throw LineError(value->source(),
                        fmt::format("{} is no setting of a layer, which has a pattern in quotes and bits, weight-bits "
                                    "or act-bits; other options stand above the first table",
                                    key));
      } else {
        read_layers(*value, pattern.empty() ? key : fmt::format("{}.{}", pattern, key));
      }
    }
  }

  void give_rule(const std::string& key, const std::string& pattern, const toml::node& bits) {
    give(*app_.get_option("--layer-" + key), {pattern + "=" + word_for(bits)}, bits);
  }

  void give(CLI::Option& option, const std::vector<std::string>& words, const toml::node& node) const {
    if (overridden_.contains(option.get_name()) || words.empty()) return;
    try {
      option.clear();
      option.add_result(words)->run_callback();
    } catch (const std::runtime_error& error) {
      throw LineError(node.source(), error.what());
    }
  }

  fs::path folder_;
  CLI::App& app_;
  std::set<std::string> overridden_;
  std::set<std::string> keys_;
};

toml::table parse(const std::string& text) {
  if (std::ssize(text) > kLargestFile) throw UserError("a file of settings has at most {} bytes", kLargestFile);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw LineError(
        error.source(),
        fmt::format(
            "this is no TOML in UTF-8 ({}). Text takes straight quotes, a number a decimal point and a comment a #",
            error.description()));
  }
}

}  // namespace

void apply_config_file(const fs::path& file, CLI::App& app) {
  try {
    Reader(file.parent_path(), app).read(parse(frontend::read_file(file, kLargestFile + 1)));
  } catch (const UserError& error) {
    throw UserError("{}: {}", file.string(), error.what());
  }
}

}  // namespace itc::cli
