#include "export/c/targets/cortex_m55/assembler.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <tuple>

namespace itc::c::m55 {
namespace {

constexpr uint32_t kStackPointer = 1U << 13;
constexpr int kFirstVectorBit = 16;
constexpr size_t kLookahead = 40;
constexpr int64_t kLoopReach = 4090;

/// The bit of a register, and 0 for any other word.
uint32_t register_bit(std::string_view word) {
  if (word == "sp" || word == "lr") return word == "sp" ? kStackPointer : 1U << 14;
  int number = 0;
  if (word.size() < 2 || std::from_chars(&word[1], word.data() + word.size(), number).ec != std::errc()) return 0;
  return word[0] == 'r' ? 1U << number : word[0] == 'q' ? 1U << (kFirstVectorBit + number) : 0;
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

}  // namespace

Assembler::Assembler(int64_t frame_words, bool uses_all_vectors)
    : m4::Assembler(frame_words + (uses_all_vectors ? kFirstSlot / 4 : 0)), uses_all_vectors_(uses_all_vectors) {
  // This core moves two words in a cycle.
  add_cycles(uses_all_vectors ? 2 : -14);
  if (uses_all_vectors) op("vstmia sp, {{d8-d15}}");
}

const Listing& Assembler::finish() {
  if (uses_all_vectors_) op("vldmia sp, {{d8-d15}}");
  flush();
  return *this;
}

double Assembler::cycles_so_far() {
  flush();
  return cycles();
}

Assembler::Bundle Assembler::parse(std::string_view instruction, int64_t bytes) {
  Bundle bundle{.lines = {std::string(instruction)}, .bytes = bytes, .cycles = 1};
  uint32_t first = 0;
  uint32_t last = 0;
  for (size_t at = instruction.find(' '); at < instruction.size(); ++at) {
    const size_t start = at;
    while (at < instruction.size() && std::isalnum(instruction[at]) != 0) ++at;
    if (const uint32_t bit = register_bit(instruction.substr(start, at - start)); bit != 0) last = bit;
    if (first == 0) first = last;
    bundle.reads |= last;
  }
  bundle.writes = starts_with_any(instruction, {"str", "vstr"}) ? bundle.reads & kStackPointer : first;
  const bool moves_base = instruction.find("], #") != std::string_view::npos;
  if (moves_base) bundle.writes |= last;
  if (instruction[0] == 'v') {
    bundle.cycles = 2;
    bundle.pipe = starts_with_any(instruction, {"vld", "vst"})            ? Pipe::Memory
                  : starts_with_any(instruction, {"vml", "vmul", "vqdm"}) ? Pipe::Multiply
                                                                          : Pipe::Integer;
  } else if (starts_with_any(instruction, {"ldr", "str"})) {
    bundle.pipe = Pipe::Memory;
  }
  return bundle;
}

void Assembler::accept(std::string_view instruction, int64_t bytes, double cycles) {
  const bool is_label = instruction.ends_with(':');
  if (!is_label && !starts_with_any(instruction, {"b", "le ", "vmsr", "vstm", "vldm"})) {
    return pending_.push_back(parse(instruction, bytes));
  }
  flush();
  // The estimates for branches are those of the Cortex-M4, which takes one cycle more.
  m4::Assembler::accept(instruction, bytes, instruction[0] == 'b' ? cycles - 1 : cycles);
}

void Assembler::flush() {
  std::array<int, 4> free_at{};
  std::array<int, 4> work_left{};
  const auto pipe_of = [](const Bundle& bundle) { return static_cast<size_t>(bundle.pipe); };
  for (const Bundle& bundle : pending_) work_left[pipe_of(bundle)] += bundle.cycles;
  int now = 0;
  uint32_t just_multiplied = 0;
  while (!pending_.empty()) {
    // The earliest to start wins, and then the one whose unit has most to do.
    std::tuple<int, int, size_t> best{INT32_MAX, 0, 0};
    uint32_t reads = 0;
    uint32_t writes = 0;
    for (size_t i = 0; i < std::min(pending_.size(), kLookahead); ++i) {
      const Bundle& bundle = pending_[i];
      if ((bundle.reads & writes) == 0 && (bundle.writes & reads) == 0) {
        const int ready = now + ((bundle.reads & just_multiplied) != 0 ? 1 : 0);
        best = std::min(best, {std::max(ready, free_at[pipe_of(bundle)]), -work_left[pipe_of(bundle)], i});
      }
      reads |= bundle.reads;
      writes |= bundle.writes;
    }
    const auto [start, work, index] = best;
    const Bundle& bundle = pending_[index];
    const int next = start + std::max(bundle.cycles - 1, 1);
    for (const std::string& line : bundle.lines) m4::Assembler::accept(line, bundle.bytes, 0);
    add_cycles(next - now);
    now = next;
    free_at[pipe_of(bundle)] = start + bundle.cycles;
    work_left[pipe_of(bundle)] -= bundle.cycles;
    just_multiplied = bundle.pipe == Pipe::Multiply ? bundle.writes : 0;
    pending_.erase(pending_.begin() + static_cast<ptrdiff_t>(index));
  }
}

void Assembler::predicate_on(int64_t bytes, Reg spare) {
  set(spare, (1 << bytes) - 1);
  op("vmsr p0, {}", spare);
}

void Assembler::predicated(const std::function<void()>& body) {
  const size_t first = pending_.size();
  body();
  Bundle block{.lines = {"vps" + std::string(pending_.size() - first, 't')}, .bytes = 4, .cycles = 1};
  for (size_t i = first; i < pending_.size(); ++i) {
    const Bundle& part = pending_[i];
    block.lines.push_back(part.lines[0]);
    block.pipe = part.pipe;
    block.cycles += part.cycles;
    block.reads |= part.reads;
    block.writes |= part.writes;
  }
  pending_.resize(first);
  pending_.push_back(std::move(block));
}

void Assembler::loop_on_lr(double times, const std::function<void()>& body) {
  repeat(times, [&] {
    const int top = label();
    const int64_t start = bytes();
    body();
    flush();
    if (bytes() - start <= kLoopReach) return accept(fmt::format("le lr, {}b", top), 4, 0);
    op("subs lr, lr, #1");
    accept(fmt::format("bne {}b", top), 4, 3);
  });
}

void Assembler::repeat_with(Reg counter, int64_t times, const std::function<void()>& body) {
  if (times == 1) body();
  if (times <= 1) return;
  set(counter, times);
  if (counter == Reg::Lr) return loop_on_lr(static_cast<double>(times), body);
  loop(static_cast<double>(times), body, [&] { op("subs {0}, {0}, #1", counter); });
}

std::string Cursor::at(int64_t offset, int size) {
  // The register keeps its alignment, and leaves most of its reach for the offsets that follow.
  if (std::abs(offset - position_) > 127 * size) move_to((offset + 124 * size) & -4);
  return fmt::format("[{}, #{}]", reg_, offset - position_);
}

void Cursor::move_to(int64_t offset) { assembler_->add(reg_, reg_, offset - std::exchange(position_, offset)); }

void Cursor::restart_at(int64_t offset) {
  move_to(offset);
  position_ = 0;
}

}  // namespace itc::c::m55
