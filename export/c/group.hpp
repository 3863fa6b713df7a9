#pragma once

#include <optional>
#include <vector>

#include "export/c/ways.hpp"

namespace itc::c {

/// The output may share memory with the input, if it starts at least `lead` bytes below it.
struct Overlap {
  lir::TensorId output = 0;
  lir::TensorId input = 0;
  int64_t lead = 0;
};

/// Adjacent nodes that run together: a single one, or a chain whose members take turns to write rows.
struct Group {
  int first = 0;  ///< The time of the first member.
  std::vector<const Way*> members;
  std::vector<uint8_t> turns;      ///< In a chain, the member that makes each call.
  std::vector<int64_t> ring_rows;  ///< For each member, the rows kept of an output that never exists whole, or 0.
  std::optional<Overlap> overlap;

  [[nodiscard]] int end() const { return first + static_cast<int>(members.size()); }
  [[nodiscard]] int64_t scratch_bytes() const;
};

/// Schedules the members' calls so that each row is written as late as can be. Nothing if they cannot run together.
[[nodiscard]] std::optional<Group> form_group(const lir::Program& program, const Storage& storage, int first,
                                              std::vector<const Way*> members);

/// The memory of a member's first output.
[[nodiscard]] int64_t output_buffer_bytes(const lir::Program& program, const Group& group, size_t member);

}  // namespace itc::c
