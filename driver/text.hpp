#pragma once

// Putting a user's words into messages.

#include <string>
#include <string_view>
#include <vector>

namespace itc {

/// Text from a user's file with its control characters replaced, so that it cannot steer a terminal.
[[nodiscard]] std::string printable(std::string text);

/// The text as one word of a shell's command, quoted if it has to be.
[[nodiscard]] std::string shell_word(std::string_view text);

/// "; did you mean NAME?" for the name that a few slips turn into `typed`; empty if there is none.
[[nodiscard]] std::string suggestion(std::string_view typed, const std::vector<std::string>& names);

}  // namespace itc
