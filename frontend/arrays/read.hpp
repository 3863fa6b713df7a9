#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace itc::frontend::arrays {

constexpr int64_t kMaxCArrays = 100'000;
constexpr int64_t kMaxUnstatedBytes = 1 << 28;  ///< The zeros that the initializers of one file leave out.

struct ElementType {
  enum class Kind : uint8_t { Signed, Unsigned, Real };
  Kind kind = Kind::Signed;
  int bytes = 1;
  bool is_plain_char = false;  ///< Signed on some machines and not on others.

  /// As C spells it, such as `int8_t` or `float`.
  [[nodiscard]] std::string name() const;
};

/// Calls `use` with a zero of the type.
template <class Use>
auto with_element_type(ElementType type, const Use& use) {
  const bool is_signed = type.kind == ElementType::Kind::Signed;
  const bool is_real = type.kind == ElementType::Kind::Real;
  switch (type.bytes) {
    case 1: return is_signed ? use(int8_t{}) : use(uint8_t{});
    case 2: return is_real ? use(_Float16{}) : is_signed ? use(int16_t{}) : use(uint16_t{});
    case 4: return is_real ? use(float{}) : is_signed ? use(int32_t{}) : use(uint32_t{});
    default: return is_real ? use(double{}) : is_signed ? use(int64_t{}) : use(uint64_t{});
  }
}

struct Array {
  std::string name;
  ElementType type;
  std::vector<std::byte> data;  ///< Little-endian.
  int64_t offset = 0;           ///< In its struct, in bytes.
};

struct Found {
  std::vector<Array> arrays;  ///< At least one, each with a name of its own.
  std::vector<std::string> notes;
};

/// The initialized arrays of numbers outside the functions of a C file, alone or as members of a struct. Throws
/// UserError, with the line, for text that it cannot read.
[[nodiscard]] Found read(std::string_view source);

}  // namespace itc::frontend::arrays
