#include "frontend/samples/fit.hpp"

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include "frontend/files/file.hpp"
#include "frontend/samples/limits.hpp"

namespace itc::frontend {
namespace {

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// Axes of size 1 change nothing, so they are ignored. Samples are stacked, joined along the batch axis, or just one.
int64_t count_samples(const Column& column, const InputSpec& input) {
  const Shape& shape = column.header.shape;
  const int64_t total = element_count(shape);
  if (total == 0) throw UserError("the array {:?} has the shape {}, so it holds no samples", column.name, shape);
  const int64_t size = element_count(input.shape);
  const auto rest = [](const Shape& sizes) {
    return without_ones({sizes.begin() + (sizes.empty() ? 0 : 1), sizes.end()});
  };
  const bool fits = rest(shape) == without_ones(input.shape) || rest(shape) == rest(input.shape) ||
                    without_ones(shape) == without_ones(input.shape) ||
                    (column.is_flat && (shape.back() == size || shape.back() * rows_of(input) == size));
  if (fits && total % size == 0) return total / size;

  const std::string mismatch = fmt::format("the array {:?} has the shape {}, and the input {:?} takes {}", column.name,
                                           shape, input.name, input.shape);
  if (fits)
    throw UserError("{}. The model fixes its batch at {}, so give a multiple of that many rows", mismatch,
                    input.shape[0]);
  if (input.shape.size() > 2) {
    Shape channels_last(input.shape.begin() + 1, input.shape.end());
    Shape channels_first = channels_last;
    std::ranges::rotate(channels_last, channels_last.begin() + 1);
    std::ranges::rotate(channels_first, channels_first.end() - 1);
    const auto holds = [&](const Shape& sample) { return rest(shape) == without_ones(sample) || shape == sample; };
    if (input.shape.size() == 3 && holds(channels_last))
      throw UserError("{}. Its last two axes are swapped: transpose(0, 2, 1) it", mismatch);
    if (input.shape.size() == 4 && holds(channels_last))
      throw UserError("{}. The samples look NHWC and the model NCHW: transpose(0, 3, 1, 2) them", mismatch);
    if (input.shape.size() == 4 && holds(channels_first))
      throw UserError("{}. The samples look NCHW and the model NHWC: transpose(0, 2, 3, 1) them", mismatch);
  }
  throw UserError("{}. Put the samples along the first axis, or give the model another --input-shape", mismatch);
}

/// Throws UserError, naming the first sample at fault, for values that the type cannot hold.
at::Tensor converted(const at::Tensor& rows, at::ScalarType type, const std::string& name, int64_t first) {
  at::Tensor result = rows.to(type);
  const auto refuse = [&](const at::Tensor& is_faulty, std::string_view what) {
    if (!is_faulty.any().item<bool>()) return;
    throw UserError("sample {} of {:?} holds {}; mend or drop it",
                    first + is_faulty.any(1).to(at::kByte).argmax().item<int64_t>(), name, what);
  };
  if (rows.is_floating_point() && !std::isfinite(rows.sum(at::kFloat).item<float>())) {
    refuse(rows.isnan(), "NaN");
    refuse(rows.to(at::kFloat).isinf(), "infinity");
  }
  if (type == at::kLong && rows.is_floating_point()) refuse(result != rows, "a fraction where integers are needed");
  if (type == at::kLong && rows.scalar_type() == at::kUInt64) refuse(result.lt(0), "an integer beyond 63 bits");
  if (type == at::kBool && rows.scalar_type() != at::kBool)
    refuse(result.to(at::kDouble) != rows.to(at::kDouble), "more than 0 and 1 where booleans are needed");
  return result;
}

at::Tensor read_labels(const Column& column, int64_t count, int64_t rows) {
  const int64_t total = checked_count(column.header.shape);
  if (total == 0 || total % count != 0) throw UserError("it has {} labels for {} samples", total, count * rows);
  const at::Tensor labels = column.read(0, total).view({count, -1});
  // One-hot rows, or the probabilities of a teacher.
  const bool are_scores =
      column.header.shape.size() == 2 && column.header.shape[1] > 1 && column.header.shape[0] == count * rows;
  if (are_scores) {
    const at::Tensor scores = labels.view(column.header.shape).to(at::kFloat);
    if (scores.ge(0).all().item<bool>() && (scores.sum(1) - 1).abs().lt(1e-3).all().item<bool>())
      return scores.argmax(1).view({count, -1});
  }
  // The targets of a regression, or blanks, are no classes to measure top-1 on.
  if (labels.is_floating_point() && !labels.to(at::kDouble).frac().eq(0).all().item<bool>()) return {};
  return converted(labels, at::kLong, column.name, 0);
}

}  // namespace

Columns match(Columns columns, const std::vector<InputSpec>& inputs) {
  std::vector<std::string> found;
  for (const Column& column : columns) found.push_back(column.name);
  Columns matched;
  const auto take = [&](const auto& is_wanted) {
    const auto column = std::ranges::find_if(columns, is_wanted);
    if (column == columns.end()) return false;
    if (!column->read) {
      throw UserError(
          "the array {:?} holds no plain real numbers; save it as float32 or integers, with np.stack if it is a list",
          column->name);
    }
    matched.push_back(std::move(*column));
    columns.erase(column);
    return true;
  };
  const auto is_data = [&](const Column& column) {
    return columns.size() == 1 || (!is_label(column.name) && column.read);
  };
  for (const InputSpec& input : inputs) {
    if (take([&](const Column& column) { return column.name == input.name; })) continue;
    if (inputs.size() == 1 && std::ranges::count_if(columns, is_data) == 1 && take(is_data)) continue;
    throw UserError(
        "it has no samples for the input {:?}: its arrays are {}. Name them as forward does: np.savez(file, {}=...); "
        "labels are `label`",
        input.name, found, fmt::join(inputs | std::views::transform(&InputSpec::name), "=..., "));
  }
  take([](const Column& column) { return is_label(column.name); });
  return matched;
}

hir::Samples fit(Columns columns, const std::vector<InputSpec>& inputs, const std::filesystem::path& source) {
  columns = match(std::move(columns), inputs);
  hir::Samples samples{count_samples(columns[0], inputs[0])};
  if (samples.count > kMaxSamples) throw UserError("it has more than the limit of {} samples", kMaxSamples);
  for (size_t i = 1; i < inputs.size(); ++i) {
    if (const int64_t count = count_samples(columns[i], inputs[i]); count != samples.count) {
      throw UserError("it has {} samples of {:?} and {} of {:?}", samples.count, inputs[0].name, count, inputs[i].name);
    }
  }
  if (columns.size() > inputs.size()) samples.labels = read_labels(columns.back(), samples.count, rows_of(inputs[0]));
  samples.read = [=](int64_t begin, int64_t end) {
    return naming_file(source, [&] {
      std::vector<at::Tensor> batch;
      for (size_t i = 0; i < inputs.size(); ++i) {
        const int64_t size = element_count(inputs[i].shape);
        Shape shape = inputs[i].shape;
        shape.insert(shape.begin(), end - begin);
        const at::Tensor rows = columns[i].read(begin * size, end * size).view({end - begin, size});
        batch.push_back(converted(rows, inputs[i].type, columns[i].name, begin).view(shape));
      }
      return batch;
    });
  };
  return samples;
}

}  // namespace itc::frontend
