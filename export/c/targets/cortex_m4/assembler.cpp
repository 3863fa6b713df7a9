#include "export/c/targets/cortex_m4/assembler.hpp"

#include <algorithm>
#include <bit>

#include "ir/error.hpp"

namespace itc::c::m4 {
namespace {

int64_t access_bytes(Reg data, Reg base, int64_t offset, int size) {
  const int64_t limit = base == Reg::Sp && size == 4 ? 1024 : base <= Reg::R7 ? 32 * size : 0;
  return data <= Reg::R7 && offset % size == 0 && offset >= 0 && offset < limit ? 2 : 4;
}

}  // namespace

std::string format_as(Reg reg) {
  return reg == Reg::Sp ? "sp" : reg == Reg::Lr ? "lr" : fmt::format("r{}", static_cast<int>(reg));
}

std::vector<Reg> registers(int first, int count) {
  std::vector<Reg> list;
  for (int i = first; i < first + count; ++i) list.push_back(static_cast<Reg>(i));
  return list;
}

Assembler::Assembler(int64_t frame_words) : Listing(36 + 4 * frame_words) {
  // This counts the call and the return too.
  emit("push {r4-r11, lr}", 4, 28);
  add(Reg::Sp, Reg::Sp, -4 * frame_words);
  at_end([&] {
    add(Reg::Sp, Reg::Sp, 4 * frame_words);
    op("pop {{r4-r11, pc}}");
  });
}

void Assembler::emit(std::string_view instruction, int64_t bytes, double cycles) {
  Listing::emit(instruction, bytes, cycles);
  just_loaded_.reset();
}

void Assembler::load(Reg to, Reg base, int64_t offset, int size) {
  ensure(offset >= 0 && offset <= kLargestOffset, "a load's offset of {} is out of reach", offset);
  const std::string_view suffix = size == 1 ? "sb" : size == 2 ? "sh" : "";
  emit(fmt::format("ldr{} {}, [{}, #{}]", suffix, to, base, offset), size == 4 ? access_bytes(to, base, offset, 4) : 4,
       just_loaded_ && just_loaded_ != base ? 1 : 2);
  just_loaded_ = to;
}

void Assembler::store(Reg from, Reg base, int64_t offset, int size) {
  ensure(offset >= 0 && offset <= kLargestOffset, "a store's offset of {} is out of reach", offset);
  const std::string_view suffix = size == 1 ? "b" : size == 2 ? "h" : "";
  emit(fmt::format("str{} {}, [{}, #{}]", suffix, from, base, offset), access_bytes(from, base, offset, size), 1);
}

void Assembler::add(Reg to, Reg from, int64_t value) {
  if (value == 0 && to != from) emit(fmt::format("mov {}, {}", to, from), 2, 1);
  const std::string_view mnemonic = value < 0 ? "sub" : "add";
  // An immediate is any 12 bits, or 8 bits anywhere.
  for (auto left = static_cast<uint32_t>(std::abs(value)); left != 0; from = to) {
    const bool is_last = left <= kLargestOffset;
    const uint32_t part = is_last ? left : left & (0xFFU << (std::bit_width(left) - 8));
    op("{}{} {}, {}, #{}", mnemonic, is_last ? "w" : "", to, from, part);
    left -= part;
  }
}

void Assembler::set(Reg to, int64_t value) {
  const auto word = static_cast<uint32_t>(value);
  op("movw {}, #{}", to, word & 0xFFFF);
  if (word >> 16 != 0) op("movt {}, #{}", to, word >> 16);
}

void Assembler::add_in_frame(int64_t frame_offset, int64_t value, Reg spare) {
  load(spare, Reg::Sp, frame_offset);
  add(spare, spare, value);
  store(spare, Reg::Sp, frame_offset);
}

void Assembler::count_down(int64_t frame_offset, Reg spare) {
  load(spare, Reg::Sp, frame_offset);
  op("subs {0}, {0}, #1", spare);
  store(spare, Reg::Sp, frame_offset);
}

void Assembler::loop(double times, const std::function<void()>& body, const std::function<void()>& test) {
  just_loaded_.reset();
  repeat(times, [&] {
    const int top = label();
    body();
    test();
    emit(fmt::format("bne {}b", top), 4, 3);
  });
  add_cycles(-2);
}

void Assembler::counted_loop(int64_t times, int64_t frame_offset, Reg spare, const std::function<void()>& body) {
  if (times == 1) body();
  if (times <= 1) return;
  set(spare, times);
  store(spare, Reg::Sp, frame_offset);
  loop(static_cast<double>(times), body, [&] { count_down(frame_offset, spare); });
}

void Assembler::while_not_zero(double times, Reg flag, const std::function<void()>& fetch,
                               const std::function<void()>& body) {
  just_loaded_.reset();
  const int top = label();
  const int end = new_label();
  fetch();
  emit(fmt::format("cbz {}, {}f", flag, end), 2, 3);
  repeat(times, [&] {
    body();
    emit(fmt::format("b {}b", top), 2, 6);
  });
  place(end);
}

LoadQueue::Id LoadQueue::queue(Reg base, int64_t offset, int size) {
  loads_.push_back({base, offset, size});
  return loads_.size() - 1;
}

LoadQueue::Id LoadQueue::queue_through(Id pointer, int64_t offset, int size) {
  loads_.push_back({Reg::Sp, offset, size, pointer});
  return loads_.size() - 1;
}

Reg LoadQueue::get(Id id) {
  const bool must_load = id >= issued_;
  for (; must_load && issued_ < loads_.size() && !free_.empty(); ++issued_) {
    Load& load = loads_[issued_];
    if (load.pointer && !loads_[*load.pointer].used) break;
    const auto lowest = std::ranges::min_element(free_);
    load.reg = *lowest;
    free_.erase(lowest);
    assembler_.load(load.reg, load.pointer ? loads_[*load.pointer].reg : load.base, load.offset, load.size);
  }
  ensure(id < issued_, "a kernel ran out of registers");
  loads_[id].used = true;
  return loads_[id].reg;
}

Reg LoadQueue::take() {
  ensure(!free_.empty(), "a kernel ran out of registers");
  const Reg reg = free_.back();
  free_.pop_back();
  return reg;
}

void LoadQueue::release(Id id) { free_.push_back(loads_[id].reg); }

}  // namespace itc::c::m4
