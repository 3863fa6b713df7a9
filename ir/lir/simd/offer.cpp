#include "ir/lir/simd/offer.hpp"

#include "ir/lir/simd/vectors.hpp"

namespace itc::lir::simd {
namespace {

/// Makes the offer for one node. These kernels have so few constants that they are bound at once.
class Binder {
 public:
  Binder(const Operands& operands, const Request& request)
      : t_(operands), request_(request), v_(Vectors::of(request.isa)) {}

  std::optional<Offer> operator()(const auto&) const { return std::nullopt; }
  std::optional<Offer> operator()(const Conv& op) const { return offer_conv(op, t_, request_); }
  std::optional<Offer> operator()(const MatMul& op) const { return offer_matmul(op, t_, v_); }

  std::optional<Offer> operator()(const Add& op) const {
    const Interval sum = Interval::of_type(t_.x(0)) * op.multiplier_a + Interval::of_type(t_.x(1)) * op.multiplier_b;
    if (!fits_lane(sum + Interval::of(op.offset), op.shift)) return std::nullopt;
    const Walk walk(op.shape, {op.a, op.b});
    const bool has_bytes = element_size(t_.x(0)) + element_size(t_.x(1)) + element_size(t_.y()) == 3;
    const bool is_short = has_bytes && op.shift < 32 && std::in_range<int32_t>(op.offset) &&
                          walk.views[0].strides.back() == 1 && walk.views[1].strides.back() == 1;
    CallBuilder<itc_simd_binary_params> call;
    ITC_SET(call, is_short, is_short);
    ITC_SET(call, multiplier_a, op.multiplier_a);
    ITC_SET(call, multiplier_b, op.multiplier_b);
    ITC_SET(call, offset, op.offset);
    return binary(call, walk, op.shift, is_short ? 3 : 6);
  }

  std::optional<Offer> operator()(const Multiply& op) const {
    const Interval product = Interval::centered(t_.x(0)) * Interval::centered(t_.x(1));
    if (!product.fits(34) || !fits_lane(product * op.multiplier, op.shift, zero_point())) return std::nullopt;
    if (t_.x(0).type() == Type::Int32 || t_.x(1).type() == Type::Int32) return std::nullopt;
    CallBuilder<itc_simd_binary_params> call;
    ITC_SET(call, multiplies, 1);
    ITC_SET(call, multiplier_a, op.multiplier);
    return binary(call, Walk(op.shape, {op.a, op.b}), op.shift, 6);
  }

  std::optional<Offer> operator()(const Rescale& op) const {
    const Axis axis = op.axis.length == 1 ? Axis{1, 1, t_.y().count()} : op.axis;
    if (!lines_fit(Interval::of_type(t_.x()), op)) return std::nullopt;
    const int64_t repeats = axis.inner == 1 ? 1 : v_.lanes();
    CallBuilder<itc_simd_rescale_params> call;
    ITC_SET(call, axis, axis);
    ITC_SET(call, x_size, element_size(t_.x()));
    ITC_SET(call, shift, op.shift);
    ITC_SET(call, y, t_.y());
    return ready(call.finish(ITC_SIMD(v_, rescale), 0, t_.in(), lines(op, axis.length * repeats, repeats), t_.out()),
                 axis.inner == 1 ? axis.length : axis.inner, 4);
  }

  std::optional<Offer> operator()(const Table& op) const {
    const bool has_bytes = t_.x().type() == Type::Int8;
    const int y_size = element_size(t_.y());
    if (!has_bytes && (y_size > 2 || op.step_bits > 14 || int64_t{op.last} - op.first > INT32_MAX)) return std::nullopt;
    std::vector<int64_t> entries = values_of(t_.x(1));
    if (has_bytes) {
      const std::vector<int64_t> listed = std::exchange(entries, std::vector<int64_t>(256));
      for (int32_t x = INT8_MIN; x <= INT8_MAX; ++x)
        entries[x & 255] = listed[int64_t{std::clamp(x, op.first, op.last)} - op.first];
    } else {
      entries.push_back(0);
    }
    CallBuilder<itc_simd_table_params> call;
    ITC_SET(call, count, t_.y().count());
    ITC_SET(call, x_size, element_size(t_.x()));
    ITC_SET(call, y_size, y_size);
    if (!has_bytes) {
      ITC_SET(call, first, op.first);
      ITC_SET(call, last, op.last);
      ITC_SET(call, step_bits, op.step_bits);
    }
    const auto table = make_array("table", entries, !has_bytes ? 2 : y_size == 1 ? 1 : 4);
    return ready(call.finish(ITC_SIMD(v_, table), 0, t_.in(), table, t_.out()), t_.y().count(),
                 has_bytes && y_size == 1 ? 2 : 12);
  }

  std::optional<Offer> operator()(const Pool& op) const {
    const int64_t taps = std::min(op.rows.kernel, op.rows.input) * std::min(op.columns.kernel, op.columns.input);
    const Interval sum = Interval::centered(t_.x()).or_zero() * taps;
    const Interval partial = (Interval::of_type(t_.x()) + Interval::of(-t_.x().quantizer.zero_point).or_zero()) * taps;
    if (op.kind == Pool::Kind::Sum && !(partial.fits(32) && fits_lane(sum * op.multiplier, op.shift, zero_point()))) {
      return std::nullopt;
    }
    CallBuilder<itc_simd_pool_params> call;
    ITC_SET(call, is_max, op.kind == Pool::Kind::Max);
    ITC_SET(call, batch, op.batch);
    ITC_SET(call, rows, op.rows);
    ITC_SET(call, columns, op.columns);
    ITC_SET(call, channels, op.channels);
    ITC_SET(call, multiplier, op.multiplier);
    ITC_SET(call, shift, op.shift);
    ITC_SET(call, x, t_.x());
    ITC_SET(call, y, t_.y());
    return ready(call.finish(ITC_SIMD(v_, pool), 0, t_.in(), t_.out()), op.channels, 4 + taps);
  }

  /// A pool with one window along the axis.
  std::optional<Offer> operator()(const Reduce& op) const {
    if (op.axis.inner == 1 || (op.kind != Reduce::Kind::Sum && op.kind != Reduce::Kind::Max)) return std::nullopt;
    return (*this)(Pool{.kind = op.kind == Reduce::Kind::Sum ? Pool::Kind::Sum : Pool::Kind::Max,
                        .batch = op.axis.outer,
                        .columns = {.input = op.axis.length, .kernel = op.axis.length},
                        .channels = op.axis.inner,
                        .multiplier = op.multiplier,
                        .shift = op.shift});
  }

  std::optional<Offer> operator()(const Softmax& op) const {
    const bool masked = t_.input_count() == 4;
    const int64_t length = op.shape.back();
    if ((masked && op.mask.strides.back() != 1) || !fits_lane({0, op.numerator}, op.shift, zero_point()) ||
        length > INT32_MAX / 8) {
      return std::nullopt;
    }
    const Walk walk(op.shape, {masked ? op.mask : View{0, Shape(op.shape.size())}}, 1);
    CallBuilder<itc_simd_softmax_params> call;
    ITC_SET(call, walk, walk.shape);
    if (masked) ITC_SET(call, mask, t_.x(3), walk.views[0]);
    ITC_SET(call, x_size, element_size(t_.x()));
    ITC_SET(call, exp_bits, op.exp_bits);
    ITC_SET(call, shift, op.shift);
    ITC_SET(call, numerator, op.numerator);
    ITC_SET(call, y, t_.y());
    const KernelCall::Argument high = t_.x().type() == Type::Int8 ? KernelCall::Null{} : t_.in(2);
    return ready(call.finish(ITC_SIMD(v_, softmax), v_.count(length) * v_.bytes, walk.axes(), t_.in(0), t_.in(1), high,
                             t_.in(3), t_.out(), KernelCall::Scratch{}),
                 length, 16);
  }

  std::optional<Offer> operator()(const Normalize& op) const {
    if (op.length > UINT16_MAX || !lines_fit(Interval::of_bits(Normalize::kFractionBits + 2), op)) return std::nullopt;
    CallBuilder<itc_simd_normalize_params> call;
    ITC_SET(call, rows, op.rows);
    ITC_SET(call, length, op.length);
    ITC_SET(call, centered, op.centered);
    ITC_SET(call, shift, op.shift);
    ITC_SET(call, epsilon, op.epsilon);
    ITC_SET(call, multiplier_step, op.multiplier.size() > 1 || op.offset.size() > 1);
    ITC_SET(call, x, t_.x());
    ITC_SET(call, y, t_.y());
    const auto constants = lines(op, call.params.multiplier_step != 0 ? op.length : v_.lanes(), 1);
    return ready(call.finish(ITC_SIMD(v_, normalize), 0, t_.in(), constants, t_.out()), op.length, 14);
  }

 private:
  [[nodiscard]] int64_t zero_point() const { return t_.y().quantizer.zero_point; }

  /// For a kernel that takes the output in runs of `run` elements.
  [[nodiscard]] Offer ready(const KernelCall& call, int64_t run, int64_t cycles_per_vector) const {
    Offer result{.cycles = t_.y().count() / run * (2 + v_.count(run) * cycles_per_vector),
                 .scratch_bytes = call.scratch_bytes,
                 .bind = [call] { return KernelCall(call); }};
    for (const KernelCall::Argument& argument : call.arguments) {
      if (const auto* array = std::get_if<KernelCall::Array>(&argument))
        result.constant_bytes += std::ssize(array->data);
    }
    return result;
  }

  std::optional<Offer> binary(CallBuilder<itc_simd_binary_params>& call, const Walk& walk, int shift,
                              int64_t cycles_per_vector) const {
    if (walk.views[0].strides.back() > 1 || walk.views[1].strides.back() > 1) return std::nullopt;
    ITC_SET(call, walk, walk.shape);
    ITC_SET(call, a, t_.x(0), walk.views[0]);
    ITC_SET(call, b, t_.x(1), walk.views[1]);
    ITC_SET(call, shift, shift);
    ITC_SET(call, y, t_.y());
    return ready(call.finish(ITC_SIMD(v_, binary), 0, walk.axes(), t_.in(0), t_.in(1), t_.out()), walk.shape.back(),
                 cycles_per_vector);
  }

  /// These two take an operator with multipliers and offsets, of which a single one serves all positions.
  [[nodiscard]] static bool lines_fit(const Interval& x, const auto& op) {
    for (size_t i = 0; i < std::max(op.multiplier.size(), op.offset.size()); ++i) {
      const Interval line = x * op.multiplier[i % op.multiplier.size()] + Interval::of(op.offset[i % op.offset.size()]);
      if (!fits_lane(line, op.shift)) return false;
    }
    return true;
  }

  [[nodiscard]] KernelCall::Array lines(const auto& op, int64_t count, int64_t repeats) const {
    std::vector<int32_t> multipliers(count);
    std::vector<int64_t> offsets(count);
    for (int64_t i = 0; i < count; ++i) {
      multipliers[i] = op.multiplier[i / repeats % op.multiplier.size()];
      offsets[i] = op.offset[i / repeats % op.offset.size()];
    }
    std::vector<int32_t> constants;
    for (int64_t i = 0; i < count; i += v_.lanes()) {
      v_.append_wide(constants, std::span(multipliers).subspan(i), std::span(offsets).subspan(i));
    }
    return make_array("constants", constants, 4);
  }

  Operands t_;
  Request request_;
  Vectors v_;
};

}  // namespace

std::optional<Offer> offer(const Program& program, const Node& node, const Request& request) {
  if (request.isa == Isa::Portable || (request.most_rows > 0 && !std::holds_alternative<Conv>(node.op)))
    return std::nullopt;
  return std::visit(Binder(Operands(program, node), request), node.op);
}

}  // namespace itc::lir::simd
