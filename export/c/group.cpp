#include "export/c/group.hpp"

#include <algorithm>
#include <limits>

#include "export/c/cut.hpp"
#include "export/c/whole_numbers.hpp"

namespace itc::c {
namespace {

/// Plays a group's calls through, to learn their order and how many rows must be kept.
class Rehearsal {
 public:
  Rehearsal(const lir::Program& program, const Storage& storage, Group& group)
      : program_(program), storage_(storage), group_(group), members_(group.members.size()) {}

  /// False if a member reads another's output other than row by row.
  bool connect() {
    for (size_t m = 0; m < members_.size(); ++m) {
      for (size_t i = 0; i < way(m).feeds.size(); ++i) {
        const std::optional<lir::Window>& rows = way(m).feeds[i].rows;
        for (size_t source = 0; source < m; ++source) {
          if (output(source) != way(m).node->inputs[i]) continue;
          if (!rows || rows->input != way(source).output_rows) return false;
          members_[m].sources.push_back({source, *rows});
          members_[source].readers.push_back({m, *rows});
        }
      }
    }
    for (size_t m = 0; m < members_.size(); ++m) {
      members_[m].is_sink = members_[m].readers.empty() || !ends_here(output(m));
    }
    choose_overlap();
    return true;
  }

  void run() {
    group_.ring_rows.assign(members_.size(), 0);
    while (const std::optional<size_t> sink = furthest_behind()) call(*sink);
    for (size_t m = 0; m < members_.size(); ++m) {
      // A member of which only padding is read still has a buffer.
      const int64_t kept = round_up(std::max<int64_t>(group_.ring_rows[m], 1), way(m).rows_per_call);
      group_.ring_rows[m] = members_[m].is_sink ? 0 : std::min(kept, way(m).output_rows);
    }
  }

 private:
  struct Link {
    size_t member = 0;
    lir::Window rows;
  };
  struct Member {
    std::vector<Link> sources;
    std::vector<Link> readers;
    bool is_sink = true;  ///< Its output is written whole.
    int64_t rows_done = 0;
  };

  [[nodiscard]] const Way& way(size_t member) const { return *group_.members[member]; }
  [[nodiscard]] lir::TensorId output(size_t member) const { return way(member).node->outputs[0]; }
  [[nodiscard]] int64_t bytes(lir::TensorId id) const { return program_.tensors[id].bytes(); }

  [[nodiscard]] bool ends_here(lir::TensorId id) const {
    const Home& home = storage_.homes[id];
    return !home.shared && home.in_arena() && home.last < group_.end();
  }

  /// The members that read the tensor, or none unless all of them do so in rows of one size.
  [[nodiscard]] std::vector<Link> readers_by_row(lir::TensorId id) const {
    std::vector<Link> readers;
    for (size_t m = 0; m < members_.size(); ++m) {
      for (size_t i = 0; i < way(m).feeds.size(); ++i) {
        if (way(m).node->inputs[i] != id) continue;
        const std::optional<lir::Window>& rows = way(m).feeds[i].rows;
        if (!rows || (!readers.empty() && readers[0].rows.input != rows->input)) return {};
        readers.push_back({m, *rows});
      }
    }
    return readers;
  }

  /// Pairs the largest output that is written whole with the largest input that is not needed afterwards.
  void choose_overlap() {
    std::optional<lir::TensorId> result;
    std::optional<lir::TensorId> source;
    for (size_t m = 0; m < members_.size(); ++m) {
      const bool is_free = members_[m].is_sink && !storage_.homes[output(m)].shared;
      if (is_free && (!result || bytes(output(m)) > bytes(*result))) result = output(m);
      for (const lir::TensorId id : way(m).node->inputs) {
        if (!ends_here(id) || storage_.homes[id].first >= group_.first) continue;
        if (source && bytes(id) <= bytes(*source)) continue;
        if (std::vector<Link> readers = readers_by_row(id); !readers.empty()) {
          source = id;
          overlapped_readers_ = std::move(readers);
        }
      }
    }
    if (result && source) group_.overlap = Overlap{*result, *source, -bytes(*source)};
  }

  [[nodiscard]] std::optional<size_t> furthest_behind() const {
    std::optional<size_t> found;
    for (size_t m = 0; m < members_.size(); ++m) {
      const int64_t done = members_[m].rows_done;
      if (!members_[m].is_sink || done == way(m).output_rows) continue;
      if (!found || done * way(*found).output_rows < members_[*found].rows_done * way(m).output_rows) found = m;
    }
    return found;
  }

  [[nodiscard]] int64_t first_row_needed(const std::vector<Link>& readers) const {
    int64_t first = std::numeric_limits<int32_t>::max();
    for (const auto& [member, rows] : readers) {
      const int64_t next = members_[member].rows_done;
      if (next < rows.output) first = std::min(first, std::max<int64_t>(next * rows.stride - rows.pad_before, 0));
    }
    return first;
  }

  void call(size_t m) {
    Member& member = members_[m];
    const int64_t end = std::min(member.rows_done + way(m).rows_per_call, way(m).output_rows);
    for (const auto& [source, rows] : member.sources) {
      const int64_t last = (end - 1) * rows.stride - rows.pad_before + (rows.kernel - 1) * rows.dilation;
      while (members_[source].rows_done <= std::min(last, rows.input - 1)) call(source);
    }
    const int64_t oldest = std::min(member.rows_done, first_row_needed(member.readers));
    group_.ring_rows[m] = std::max(group_.ring_rows[m], end - oldest);
    if (group_.overlap && group_.overlap->output == output(m)) {
      const int64_t written = end * (bytes(output(m)) / way(m).output_rows);
      const int64_t row_bytes = bytes(group_.overlap->input) / overlapped_readers_[0].rows.input;
      group_.overlap->lead =
          std::max(group_.overlap->lead, written - first_row_needed(overlapped_readers_) * row_bytes);
    }
    member.rows_done = end;
    group_.turns.push_back(static_cast<uint8_t>(m));
  }

  const lir::Program& program_;
  const Storage& storage_;
  Group& group_;
  std::vector<Member> members_;
  std::vector<Link> overlapped_readers_;
};

std::optional<Overlap> overlap_of_whole(const lir::Program& program, const Storage& storage, int time, const Way& way) {
  const lir::Node& node = *way.node;
  const lir::TensorId output = node.outputs[0];
  if (!way.kernel.lead || storage.homes[output].shared) return {};
  const auto allows = [&](size_t i) {
    if (row_window(node.op) != nullptr) return i == 0;
    return reads_in_order(program, node, i) &&
           program.tensors[node.inputs[i]].bytes() >= program.tensors[output].bytes();
  };
  for (const lir::TensorId input : node.inputs) {
    bool usable = !storage.homes[input].shared && storage.homes[input].last == time;
    for (size_t i = 0; usable && i < node.inputs.size(); ++i) usable = node.inputs[i] != input || allows(i);
    if (usable) return Overlap{output, input, *way.kernel.lead};
  }
  return {};
}

}  // namespace

int64_t Group::scratch_bytes() const {
  int64_t bytes = 0;
  for (const Way* way : members) bytes = std::max(bytes, way->kernel.scratch_bytes);
  return bytes;
}

std::optional<Group> form_group(const lir::Program& program, const Storage& storage, int first,
                                std::vector<const Way*> members) {
  Group group{.first = first, .members = std::move(members), .ring_rows = {0}};
  if (group.members.size() == 1 && !group.members[0]->can_chain()) {
    group.overlap = overlap_of_whole(program, storage, first, *group.members[0]);
    return group;
  }
  Rehearsal rehearsal(program, storage, group);
  if (!rehearsal.connect()) return {};
  rehearsal.run();
  return group;
}

int64_t output_buffer_bytes(const lir::Program& program, const Group& group, size_t member) {
  const Way& way = *group.members[member];
  const int64_t whole = program.tensors[way.node->outputs[0]].bytes();
  return group.ring_rows[member] == 0 ? whole : whole / way.output_rows * group.ring_rows[member];
}

}  // namespace itc::c
