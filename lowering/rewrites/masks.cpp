// Models mask by adding or filling in huge negative numbers, which no quantizer can hold beside the real values.
// These rules trade them for booleans.

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "lowering/rewrites/formulas.hpp"
#include "lowering/rewrites/gains.hpp"
#include "lowering/rewrites/rules.hpp"

namespace itc::lowering {
namespace {

using hir::Function;
using Relation = hir::Compare::Relation;

/// Above -1e4, which bfloat16 rounds to -9984.
constexpr double kHuge = 9000;
/// An added constant also masks if it lies this far below all others, as the -100 of shifted windows does.
constexpr double kAddedGap = 80;
/// From here up, float32 loses a score that is added.
constexpr double kSwallowing = 1e7;
constexpr int kDeepest = 12;

/// What float arithmetic gives for a row that is masked throughout.
enum class EmptyRow : uint8_t { Zeros, Uniform, Unmasked };

EmptyRow empty_row_for(double fill, bool is_added) {
  return std::isinf(fill) ? EmptyRow::Zeros : is_added && fill > -kSwallowing ? EmptyRow::Unmasked : EmptyRow::Uniform;
}

/// A value that is `finite` where `keep` holds, and hugely negative elsewhere. Both broadcast to its shape.
struct Masked {
  std::optional<ValueId> finite;  ///< Zero if absent.
  std::optional<ValueId> keep;    ///< True if absent.
  EmptyRow empty_row = EmptyRow::Zeros;
};

class Splitter {
 public:
  explicit Splitter(Editor& editor) : editor_(editor) {}

  /// `is_added` says that the value is added to scores, and is not itself one.
  Masked split(ValueId value, bool is_added, int depth = 0) {
    if (editor_[value].is_constant()) return split_constant(editor_[value].constant, value, is_added);
    const Node* node = editor_.writer(value);
    std::optional<Masked> masked;
    if (node != nullptr && depth < kDeepest) masked = split_node(*node, is_added, depth + 1);
    return masked && masked->keep ? *masked : Masked{.finite = value};
  }

  ValueId scalar(double number, at::ScalarType type) { return editor_.constant(at::full({}, number, type)); }
  ValueId finite_of(const Masked& masked) { return masked.finite ? *masked.finite : scalar(0, at::kFloat); }

  ValueId negated(ValueId condition) {
    const Node* node = editor_.written_by<hir::Compare>(condition);
    if (node == nullptr) return editor_.add(hir::Compare{Relation::Equal}, {condition, scalar(0, at::kBool)});
    const ValueId a = node->inputs[0];
    const ValueId b = node->inputs[1];
    switch (node->as<hir::Compare>()->relation) {
      case Relation::Equal:
        if (editor_[b].type == at::kBool && is_all(editor_[b].constant, 0)) return a;
        return editor_.add(hir::Compare{Relation::NotEqual}, {a, b});
      case Relation::NotEqual: return editor_.add(hir::Compare{Relation::Equal}, {a, b});
      case Relation::Less: return editor_.add(hir::Compare{Relation::LessOrEqual}, {b, a});
      default: return editor_.add(hir::Compare{Relation::Less}, {b, a});
    }
  }

  /// `a` and `b` joined by a function, or whichever is there.
  std::optional<ValueId> joined(Function function, std::optional<ValueId> a, std::optional<ValueId> b) {
    return a && b ? editor_.add(hir::Binary{function}, {*a, *b}) : a ? a : b;
  }

  ValueId unexpanded(ValueId value) {
    const Node* expand = editor_.written_by<hir::Expand>(value);
    return expand != nullptr ? expand->inputs[0] : value;
  }

 private:
  Masked split_constant(at::Tensor constant, std::optional<ValueId> id, bool is_added) {
    const auto fill = constant.min().item<double>();
    at::Tensor keep = constant > -kHuge;
    if (is_added && fill > -kHuge && constant.max().item<double>() > -kAddedGap / 4) {
      keep = constant > -kAddedGap / 4;
      if (!(keep | (constant <= -kAddedGap * 1.25)).all().item<bool>()) keep = at::ones_like(keep);
    }
    Masked masked;
    if (!is_all(keep, 1)) {
      masked = {.keep = editor_.constant(keep), .empty_row = empty_row_for(fill, is_added)};
      constant = at::where(keep, constant, 0);
      id.reset();
    }
    if (!is_all(constant, 0)) masked.finite = id ? *id : editor_.constant(constant);
    return masked;
  }

  std::optional<Masked> split_node(const Node& node, bool is_added, int depth) {
    const std::vector<ValueId>& inputs = node.inputs;
    if (is_added) {
      if (std::optional<Masked> masked = split_indicator(node.outputs[0])) return masked;
    }
    if (is_binary(&node, Function::Add)) return sum(split(inputs[0], true, depth), split(inputs[1], true, depth));
    if (is_binary(&node, Function::Sub)) {
      const std::optional<Masked> subtracted = split_indicator(inputs[1], -1);
      return subtracted ? std::optional(sum(split(inputs[0], true, depth), *subtracted)) : std::nullopt;
    }
    if (is_binary(&node, Function::Mul)) return split_gated(node, is_added, depth);
    if (node.as<hir::Where>() != nullptr) {
      return choice(inputs[0], split(inputs[1], is_added, depth), split(inputs[2], is_added, depth));
    }
    if (const auto* affine = node.as<hir::Affine>()) return split_affine(*affine, inputs[0], is_added, depth);
    if (is_floor(node) || node.as<hir::Expand>() != nullptr) return split(inputs[0], is_added, depth);
    if (is_view(editor_, node) || is_any_of<hir::Pad, hir::Concat>(node)) return split_moved(node, is_added, depth);
    return std::nullopt;
  }

  /// A clamp that only keeps sums of masks from overflowing.
  static bool is_floor(const Node& node) {
    const auto* unary = node.as<hir::Unary>();
    return unary != nullptr && unary->formula.size() == 1 && unary->formula[0].function == Function::Clamp &&
           unary->formula[0].p <= -kSwallowing && unary->formula[0].q >= kSwallowing;
  }

  /// Whether a float is taken to hold only 0 and 1: a model's input or a boolean, moved about or combined with such.
  [[nodiscard]] bool is_indicator(ValueId value, int depth = 0) const {
    if (const at::Tensor& constant = editor_[value].constant; constant.defined()) {
      return ((constant == 0) | (constant == 1)).all().item<bool>();
    }
    if (!editor_.is_float(value) || editor_.is_input(value)) return true;
    const Node* node = editor_.writer(value);
    if (node == nullptr || depth == kDeepest) return false;
    if (is_view(editor_, *node) || node->as<hir::Cast>() != nullptr) return is_indicator(node->inputs[0], depth + 1);
    return (is_binary(node, Function::Mul) || is_binary(node, Function::Min) || is_binary(node, Function::Max)) &&
           is_indicator(node->inputs[0], depth + 1) && is_indicator(node->inputs[1], depth + 1);
  }

  /// A formula that is huge for one of an indicator's two values, such as `(1 - mask) * -1e9`.
  std::optional<Masked> split_indicator(ValueId value, double sign = 1) {
    auto [source, formula] = derivations_of(editor_, value).back();
    if (formula.empty() || !is_indicator(source)) return std::nullopt;
    const at::Tensor ends = hir::compute(formula, at::arange(2, at::kDouble)) * sign;
    const bool keeps_ones = ends[1].item<double>() > ends[0].item<double>();
    const auto fill = ends[keeps_ones ? 0 : 1].item<double>();
    const auto kept = ends[keeps_ones ? 1 : 0].item<double>();
    const bool is_mask = fill <= -kHuge && std::abs(kept) < kAddedGap;
    if (!is_mask) return std::nullopt;
    if (const Node* cast = editor_.written_by<hir::Cast>(source)) source = cast->inputs[0];
    const at::ScalarType type = editor_[source].type;
    if (type != at::kBool)
      source = editor_.add(hir::Compare{Relation::Less}, {scalar(type == at::kFloat ? 0.5 : 0, type), source});
    Masked masked{.keep = keeps_ones ? source : negated(source), .empty_row = empty_row_for(fill, true)};
    if (kept != 0) masked.finite = scalar(kept, at::kFloat);
    return masked;
  }

  Masked sum(const Masked& a, const Masked& b) {
    if (!a.keep && !b.keep) return {};
    return {joined(Function::Add, a.finite, b.finite), joined(Function::Min, a.keep, b.keep),
            std::max(a.empty_row, b.empty_row)};
  }

  Masked choice(ValueId condition, const Masked& a, const Masked& b) {
    if (!a.keep && !b.keep) return {};
    const auto is_void = [&](const Masked& side) { return side.keep && is_all(editor_[*side.keep].constant, 0); };
    const auto keep_of = [&](const Masked& side) { return side.keep ? *side.keep : scalar(1, at::kBool); };
    Masked masked{.empty_row = std::max(a.empty_row, b.empty_row)};
    if (is_void(b)) {
      masked.finite = a.finite;
      masked.keep = joined(Function::Min, condition, a.keep);
    } else if (is_void(a)) {
      // In x.masked_fill(x.bool(), huge), all that is left of x is zero.
      const Node* cast = editor_.written_by<hir::Cast>(condition);
      if (cast == nullptr || cast->inputs[0] != b.finite) masked.finite = b.finite;
      masked.keep = joined(Function::Min, negated(condition), b.keep);
    } else {
      if (a.finite || b.finite) masked.finite = editor_.add(hir::Where{}, {condition, finite_of(a), finite_of(b)});
      masked.keep = editor_.add(hir::Where{}, {condition, keep_of(a), keep_of(b)});
    }
    return masked;
  }

  /// A mask times a boolean, which lifts it where that is false.
  std::optional<Masked> split_gated(const Node& node, bool is_added, int depth) {
    for (const size_t side : {0, 1}) {
      const Node* cast = editor_.written_by<hir::Cast>(node.inputs[side]);
      if (cast == nullptr || editor_[cast->inputs[0]].type != at::kBool) continue;
      return choice(cast->inputs[0], split(node.inputs[1 - side], is_added, depth), {});
    }
    return std::nullopt;
  }

  std::optional<Masked> split_affine(const hir::Affine& op, ValueId input, bool is_added, int depth) {
    constexpr double kSmallestScale = 0.01;  // Leaves -1e4 far enough below the scores.
    Masked x =
        op.scale.min().item<double>() >= kSmallestScale ? split(input, is_added, depth) : Masked{.finite = input};
    const Masked shift = split_constant(along_axis(op.shift, op.axis, editor_[input].rank()), std::nullopt, true);
    if (!x.keep && !shift.keep) return std::nullopt;
    if (x.finite) {
      const at::Tensor scale = along_axis(op.scale, op.axis, editor_[input].rank());
      x.finite = editor_.add(hir::Binary{Function::Mul}, {*x.finite, editor_.constant(scale)});
    }
    return sum(x, shift);
  }

  /// Moves the mask and the finite part as the node moves the whole.
  std::optional<Masked> split_moved(const Node& node, bool is_added, int depth) {
    const size_t moved = node.as<hir::Concat>() != nullptr ? node.inputs.size() : 1;
    const auto* pad = node.as<hir::Pad>();
    std::vector<Masked> parts(moved);
    for (size_t i = 0; i < moved; ++i) parts[i] = split(node.inputs[i], is_added, depth);
    const auto has = [&](auto member) {
      return std::ranges::any_of(parts, [&](const Masked& part) { return (part.*member).has_value(); });
    };
    if (!has(&Masked::keep) || (pad != nullptr && pad->value != 0)) return std::nullopt;
    const auto move = [&](const hir::Op& op, auto member, ValueId absent) {
      std::vector<ValueId> inputs = node.inputs;
      for (size_t i = 0; i < moved; ++i) {
        inputs[i] = editor_.broadcast((parts[i].*member).value_or(absent), editor_.shape(inputs[i]));
      }
      return editor_.add(op, inputs);
    };
    Masked masked{.empty_row = std::ranges::max(parts, {}, &Masked::empty_row).empty_row};
    masked.keep =
        move(pad != nullptr ? hir::Pad{pad->before, pad->after, 1} : node.op, &Masked::keep, scalar(1, at::kBool));
    if (has(&Masked::finite)) masked.finite = move(node.op, &Masked::finite, scalar(0, at::kFloat));
    return masked;
  }

  Editor& editor_;
};

/// Which rows have an element that takes part; nothing if all do. A mask that is the same for every row is taken to
/// leave something, since an input that is all padding means nothing.
std::optional<ValueId> occupied_rows(Editor& editor, ValueId keep, int64_t axis) {
  const Shape shape = editor.shape(keep);
  if (!editor[keep].is_constant() && shape[axis] > 1 && element_count(shape) == shape[axis]) return std::nullopt;
  const ValueId occupied = editor.add(hir::Reduce{hir::Reduce::Kind::Max, {axis}}, {keep});
  return is_all(editor[occupied].constant, 1) ? std::nullopt : std::optional(occupied);
}

/// A Where that gives a constant of at least `least` in size, and the views between it and a value, last first.
struct Fill {
  const Node* where = nullptr;
  size_t side = 0;  ///< Which of its inputs the constant is.
  std::vector<const Node*> views;
};

std::optional<Fill> fill_of(const Editor& editor, ValueId value, double least) {
  Fill fill{.where = editor.writer(value)};
  while (fill.where != nullptr && is_view(editor, *fill.where)) {
    fill.views.push_back(std::exchange(fill.where, editor.writer(fill.where->inputs[0])));
  }
  if (fill.where == nullptr || fill.where->as<hir::Where>() == nullptr) return std::nullopt;
  for (fill.side = 1; fill.side <= 2; ++fill.side) {
    const at::Tensor& constant = editor[fill.where->inputs[fill.side]].constant;
    if (constant.defined() && constant.to(at::kFloat).abs().max().item<double>() >= least) return fill;
  }
  return std::nullopt;
}

ValueId applied(Editor& editor, const Node& node, ValueId x) {
  std::vector<ValueId> inputs = node.inputs;
  inputs[0] = x;
  return editor.add(node.op, inputs);
}

/// One of the Where's inputs as it arrives at the end of the views.
ValueId viewed(Editor& editor, const Fill& fill, ValueId x) {
  x = editor.broadcast(x, editor.shape(fill.where->outputs[0]));
  for (const Node* view : std::views::reverse(fill.views)) x = applied(editor, *view, x);
  return x;
}

/// What a minimum reads, as a Masked whose other elements are hugely positive.
Masked below_fill(Editor& editor, Splitter& splitter, ValueId value) {
  const std::optional<Fill> fill = fill_of(editor, value, kHuge);
  if (!fill || editor[fill->where->inputs[fill->side]].constant.min().item<double>() < kHuge) return {};
  const std::vector<ValueId> inputs = fill->where->inputs;
  return {viewed(editor, *fill, inputs[3 - fill->side]),
          viewed(editor, *fill, fill->side == 1 ? splitter.negated(inputs[0]) : inputs[0])};
}

/// A constant that seems to mask a whole row of what the node reads is a large offset, such as a mean air pressure.
bool is_only_an_offset(Editor& editor, const Masked& masked, const Shape& axes, const Node& node) {
  if (!editor[*masked.keep].is_constant()) return false;
  const Shape shape = editor.shape(node.inputs[0]);
  return std::ssize(shape) <= axes.back() || !is_all(editor[*masked.keep].constant.expand(shape).amax(axes), 1);
}

/// An extreme passes over the masked elements just as well if they hold something behind the row's others.
bool fill_from_row(Editor& editor, Node& node, const hir::Reduce& op) {
  using enum hir::Reduce::Kind;
  if (op.kind == Sum || op.kind == Mean || !editor.is_float(node.inputs[0])) return false;
  const bool is_max = op.kind == Max || op.kind == ArgMax;
  Splitter splitter(editor);
  const Masked masked = is_max ? splitter.split(node.inputs[0], false) : below_fill(editor, splitter, node.inputs[0]);
  if (!masked.keep || !masked.finite || is_only_an_offset(editor, masked, op.axes, node)) return false;
  const ValueId x = editor.broadcast(*masked.finite, editor.shape(node.inputs[0]));
  ValueId fill = editor.add(hir::Reduce{is_max ? Min : Max, op.axes}, {x});
  if (op.kind == ArgMax || op.kind == ArgMin) {
    const ValueId best = editor.add(hir::Reduce{is_max ? Max : Min, op.axes}, {x});
    const ValueId spread = editor.add(hir::Binary{Function::Sub}, {best, fill});
    const ValueId margin = editor.add(hir::Unary{{{Function::Linear, 0.25, is_max ? 1e-3 : -1e-3}}}, {spread});
    fill = editor.add(hir::Binary{Function::Sub}, {fill, margin});
  }
  editor.set_input(node, 0, editor.add(hir::Where{}, {*masked.keep, x, fill}));
  return true;
}

/// A log-softmax subtracts a maximum and the logarithm of a sum, which leave the masked elements hugely negative.
bool fill_after_subtracting(Editor& editor, Node& node) {
  const Node* function = editor.written_by<hir::Unary>(node.inputs[1]);
  const Node* statistic = editor.written_by<hir::Reduce>(function != nullptr ? function->inputs[0] : node.inputs[1]);
  if (statistic == nullptr || !editor.is_float(node.inputs[0])) return false;
  const bool is_log = function != nullptr && function->as<hir::Unary>()->formula.back().function == Function::Log;
  if (statistic->as<hir::Reduce>()->kind != (is_log ? hir::Reduce::Kind::Sum : hir::Reduce::Kind::Max)) return false;
  Splitter splitter(editor);
  const Masked masked = splitter.split(node.inputs[0], false);
  if (!masked.keep || !masked.finite || is_only_an_offset(editor, masked, statistic->as<hir::Reduce>()->axes, node)) {
    return false;
  }
  const double fill = masked.empty_row == EmptyRow::Zeros ? -std::numeric_limits<double>::infinity() : -1e9;
  const ValueId difference = applied(editor, node, *masked.finite);
  return editor.replace(node, editor.add(hir::Where{}, {*masked.keep, difference, splitter.scalar(fill, at::kFloat)}));
}

/// Applies a function of one value to both sides of the Where.
bool fill_after_function(Editor& editor, Node& node) {
  const std::optional<Fill> fill = fill_of(editor, node.inputs[0], kHuge);
  if (!fill || (!fill->views.empty() && node.inputs.size() > 1 && editor[node.inputs[1]].rank() > 0)) return false;
  std::vector<ValueId> operands = fill->where->inputs;
  for (const size_t side : {1, 2}) {
    operands[side] = applied(editor, node, operands[side]);
    const at::Tensor constant = editor[operands[side]].constant;
    if (constant.defined() && !(constant.to(at::kDouble).abs() < kHuge).all().item<bool>()) return false;
  }
  const ValueId result = editor.add(hir::Where{}, operands);
  return editor.replace(node, fill->views.empty() ? result : viewed(editor, *fill, result));
}

bool only_leaves_the_model(const Editor& editor, ValueId value) {
  return std::ranges::all_of(editor.readers(value), [&](const Node* reader) {
    return is_view(editor, *reader) && only_leaves_the_model(editor, reader->outputs[0]);
  });
}

}  // namespace

bool softmax_mask(Editor& editor, Node& node) {
  const auto* softmax = node.as<hir::Softmax>();
  if (softmax == nullptr) return false;
  Splitter splitter(editor);
  const Masked masked = splitter.split(node.inputs[0], false);
  if (!masked.keep) return false;
  const Shape shape = editor.shape(node.outputs[0]);
  ValueId keep = editor.with_rank(splitter.unexpanded(*masked.keep), std::ssize(shape));
  const std::optional<ValueId> occupied =
      masked.empty_row == EmptyRow::Zeros ? std::nullopt : occupied_rows(editor, keep, softmax->axis);
  if (occupied && masked.empty_row == EmptyRow::Unmasked) {
    keep = *splitter.joined(Function::Max, keep, splitter.negated(*occupied));
  }
  if (node.inputs.size() > 1) keep = *splitter.joined(Function::Min, keep, node.inputs[1]);
  ValueId result = editor.add(*softmax, {editor.broadcast(splitter.finite_of(masked), shape), keep});
  if (occupied && masked.empty_row == EmptyRow::Uniform) {
    const ValueId share = splitter.scalar(1.0 / static_cast<double>(shape[softmax->axis]), at::kFloat);
    result = editor.add(hir::Where{}, {*occupied, result, share});
  }
  return editor.replace(node, result);
}

bool finite_fill(Editor& editor, Node& node) {
  if (const auto* reduce = node.as<hir::Reduce>()) return fill_from_row(editor, node, *reduce);
  if (is_max_pool(node))
    return fill_from_row(editor, node,
                         {hir::Reduce::Kind::Max, editor[node.inputs[0]].rank() == 4 ? Shape{2, 3} : Shape{2}});
  if (is_binary(&node, Function::Sub)) return fill_after_subtracting(editor, node);
  const bool compares = node.as<hir::Compare>() != nullptr && editor[node.inputs[1]].is_constant();
  return (compares || is_any_of<hir::Unary, hir::Cast>(node)) && fill_after_function(editor, node);
}

bool saturate_fill(Editor& editor, Node& node) {
  if (node.as<hir::Where>() == nullptr || !editor.is_float(node.outputs[0])) return false;
  const std::optional<Fill> fill = fill_of(editor, node.outputs[0], kSwallowing);
  if (!fill || editor[node.inputs[3 - fill->side]].is_constant()) return false;
  const at::Tensor constant = editor[node.inputs[fill->side]].constant;
  if (constant.numel() > 1 || !is_finite(constant) || !only_leaves_the_model(editor, node.outputs[0])) return false;
  editor.set_input(node, fill->side, editor.constant(constant * std::numeric_limits<float>::infinity()));
  return true;
}

}  // namespace itc::lowering
