#include "frontend/import.hpp"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <fmt/ranges.h>

#include "frontend/files/file.hpp"
#include "frontend/files/limits.hpp"
#include "frontend/readers/model.hpp"
#include "frontend/sample_files.hpp"
#include "frontend/trace/agreement.hpp"
#include "frontend/trace/memory_limit.hpp"
#include "ir/hir/evaluate.hpp"

namespace itc::frontend {
namespace {

/// Inputs whose types and shapes are all known.
using Signature = std::vector<ModelInput>;

/// Rounding differences grow through a whole model, but a wrong guess about the batch changes its results entirely.
constexpr double kSameModel = 0.05;
constexpr double kSameKernels = 1e-4;

/// Integers are 0 or 1, which suits masks and any table with two rows; `only_zeros` suits the rest.
Tensors examples_for(const Signature& signature, bool only_zeros) {
  at::Generator generator = at::detail::createCPUGenerator(1);
  Tensors examples;
  for (const ModelInput& input : signature) {
    if (checked_count(*input.shape) == 0)
      throw UserError("the input {:?} has the empty shape {}", input.name, *input.shape);
    examples.push_back(at::isFloatingType(*input.type)
                           ? at::randn(*input.shape, generator)
                           : at::randint(only_zeros ? 1 : 2, *input.shape, generator).to(*input.type));
  }
  return examples;
}

hir::Graph trace_on(Model& model, const Signature& signature, const Tensors& examples, BakedBatch* batch) {
  Tracer tracer(batch);
  for (size_t i = 0; i < examples.size(); ++i) tracer.add_input(signature[i].name, *signature[i].type, examples[i]);
  return tracer.finish(tracer.run([&] { return model.run(tracer, examples); }));
}

hir::Graph trace(Model& model, const Signature& signature, BakedBatch* batch = nullptr) {
  try {
    return trace_on(model, signature, examples_for(signature, false), batch);
  } catch (const IndexOutOfRange&) {
    return trace_on(model, signature, examples_for(signature, true), batch);
  }
}

/// The size of the first axis, if all inputs share it and it can be a batch.
int64_t batch_of(const Signature& signature) {
  const auto first_size = [](const ModelInput& input) { return input.shape->empty() ? 1 : input.shape->front(); };
  const bool is_shared = std::ranges::all_of(
      signature, [&](const ModelInput& input) { return first_size(input) == first_size(signature[0]); });
  const bool has_rows = std::ranges::any_of(signature, [](const ModelInput& input) { return input.shape->size() > 1; });
  return is_shared && has_rows ? first_size(signature[0]) : 1;
}

Signature with_batch(Signature signature, int64_t batch) {
  for (ModelInput& input : signature) input.shape->front() = batch;
  return signature;
}

/// The axis of a result that counts the rows of the batch.
int64_t batch_axis_of(const at::Tensor& result, const Shape& one_row) {
  return std::ranges::mismatch(result.sizes(), one_row).in1 - result.sizes().begin();
}

/// Whether a graph for a batch of one gives, for the first and last row, what the model gave for a whole batch.
bool gives_same_rows(const hir::Graph& graph, const Tensors& batch, const Tensors& results) {
  const int64_t size = batch[0].size(0);
  const at::Tensor rows = at::tensor({int64_t{0}, size - 1});
  hir::Tensors samples;
  for (const at::Tensor& input : batch)
    samples.push_back(input.index_select(0, rows).unsqueeze(1).to(hir::value_type(input.scalar_type())));
  const hir::Tensors outputs = hir::run(graph, samples);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const at::IntArrayRef shape = results.at(i).sizes();
    const int64_t axis = batch_axis_of(results[i], graph[graph.outputs[i].value].shape);
    if (graph.outputs[i].length || axis == std::ssize(shape) || shape[axis] % size != 0) return false;
    const at::Tensor expected = results[i].unflatten(axis, {size, -1}).index_select(axis, rows).movedim(axis, 0);
    if (!agree(expected, outputs[i], kSameModel)) return false;
  }
  return true;
}

/// Whether the first and the last row give the same results among copies of themselves. Both runs take the same
/// kernels, so this sees a slight influence of the other rows.
bool keeps_rows_apart(Model& model, const hir::Graph& graph, const Tensors& batch, const Tensors& results) {
  const int64_t size = batch[0].size(0);
  for (const int64_t row : {int64_t{0}, size - 1}) {
    Tensors copies;
    for (const at::Tensor& input : batch) copies.push_back(input.narrow(0, row, 1).expand_as(input).contiguous());
    Tracer untraced(nullptr);
    const Tensors again = untraced.run([&] { return model.run(untraced, copies); });
    for (size_t i = 0; i < results.size(); ++i) {
      const int64_t axis = batch_axis_of(results[i], graph[graph.outputs[i].value].shape);
      const auto own = [&](const at::Tensor& all) { return all.unflatten(axis, {size, -1}).select(axis, row); };
      if (!agree(own(results[i]), own(again.at(i)), kSameKernels)) return false;
    }
  }
  return true;
}

/// The graph for a batch of one, if the model treats the rows of its batch apart.
std::optional<hir::Graph> trace_one_row(Model& model, Signature signature) {
  const bool is_free = std::ranges::all_of(
      signature, [](const ModelInput& input) { return !input.free_axes.empty() && input.free_axes[0] == 0; });
  if (is_free) signature = with_batch(signature, 2);
  BakedBatch baked(batch_of(signature));
  try {
    const Tensors batch = examples_for(signature, false);
    Tensors results;
    {
      Tracer untraced(is_free ? nullptr : &baked);
      results = untraced.run([&] { return model.run(untraced, examples_for(signature, false)); });
    }
    baked.start_batch_of_one();
    hir::Graph graph = trace(model, with_batch(signature, 1), is_free ? nullptr : &baked);
    if (gives_same_rows(graph, batch, results) && (is_free || keeps_rows_apart(model, graph, batch, results)))
      return graph;
  } catch (const UserError&) {
    return std::nullopt;
  }
  return std::nullopt;
}

/// Types and shapes to try, the likeliest first, for a file that does not fix them all.
std::vector<Signature> guess_signatures(const Model& model, const ShapeHints& hints) {
  Signature signature = model.inputs;
  const bool is_open = std::ranges::any_of(signature, [](const ModelInput& input) {
    return !input.shape || (!input.free_axes.empty() && input.free_axes.back() > 0);
  });
  std::vector<std::string> names;
  for (const ModelInput& input : signature) names.push_back(input.name);
  const std::vector<ArrayHeader> samples =
      is_open && !hints.samples.empty() ? peek_samples(hints.samples, names, hints.images) : std::vector<ArrayHeader>();
  if (!hints.input_shapes.empty() && hints.input_shapes.size() != signature.size()) {
    throw UserError("--input-shape gives {} shapes, and the model's inputs are {}", hints.input_shapes.size(),
                    fmt::join(names, ", "));
  }

  // Each variant changes the inputs that it applies to: a missing batch axis, or integers taken the other way.
  std::vector<Signature> variants(4, signature);
  for (size_t variant = 0; variant < variants.size(); ++variant) {
    for (size_t i = 0; i < signature.size(); ++i) {
      ModelInput& input = variants[variant][i];
      const bool adds_batch = variant / 2 == 1;
      if (!input.type) {
        const at::ScalarType stored = samples.empty() ? at::kFloat : samples[i].type;
        const bool are_indices = (stored == at::kLong || stored == at::kInt) == (variant % 2 == 0);
        input.type = stored == at::kBool                                               ? at::kBool
                     : are_indices && (samples.empty() || !at::isFloatingType(stored)) ? at::kLong
                                                                                       : at::kFloat;
      }
      if (!hints.input_shapes.empty()) {
        // A convolution also runs without a batch axis, and the layers after it would then take the wrong axes.
        const size_t rank = hints.input_shapes[i].size();
        const bool seems_unbatched = model.first_layer.starts_with("Conv") && model.first_weight.size() == rank + 1;
        const bool lacks_batch = input.shape ? input.shape->size() == rank + 1 : adds_batch != seems_unbatched;
        input.shape = hints.input_shapes[i];
        if (lacks_batch) input.shape->insert(input.shape->begin(), 1);
      } else if (input.shape) {
        for (const int64_t axis : input.free_axes) {
          // The samples may lack the batch axis, or have an axis of their own before it.
          const int64_t from_end = axis - std::ssize(*input.shape);
          if (axis > 0 && !samples.empty() && std::ssize(samples[i].shape) >= -from_end)
            (*input.shape)[axis] = samples[i].shape.end()[from_end];
        }
      } else if (!samples.empty()) {
        input.shape = samples[i].shape;
        if (adds_batch || input.shape->empty()) input.shape->insert(input.shape->begin(), 1);
        input.shape->front() = 1;
      } else if (model.first_layer == "Linear" && !model.first_weight.empty() && signature.size() == 1) {
        input.shape = {1, model.first_weight.back()};
      }
      if (!input.shape || std::ranges::count(*input.shape, ModelInput::kUnknownSize) > 0) {
        throw UserError(
            "the file does not say what shape {:?} has; give --input-shape, such as 1,3,224,224, or samples with "
            "--calib",
            input.name);
      }
    }
  }
  std::vector<Signature> distinct;
  for (const Signature& variant : variants) {
    if (std::ranges::find(distinct, variant) == distinct.end()) distinct.push_back(variant);
  }
  return distinct;
}

std::string describe(const Signature& signature) {
  std::vector<std::string> parts;
  for (const ModelInput& input : signature) parts.push_back(fmt::format("{} {}", input.name, *input.shape));
  return fmt::format("{}", fmt::join(parts, ", "));
}

/// An argument with a default is an input if --input-shape reaches it, or else if the samples have its name.
void drop_unused_optional_inputs(Signature& inputs, const ShapeHints& hints) {
  const auto has_samples = [&](const std::string& name) {
    try {
      // A single name would match any single array.
      return !hints.samples.empty() && !peek_samples(hints.samples, {inputs[0].name, name}, hints.images).empty();
    } catch (const UserError&) {
      return false;
    }
  };
  for (size_t i = inputs.size(); i-- > 1;) {
    if (!inputs[i].is_optional) continue;
    const bool is_used =
        hints.input_shapes.empty() ? has_samples(inputs[i].name) : inputs.size() <= hints.input_shapes.size();
    if (!is_used) inputs.erase(inputs.begin() + i);
  }
}

/// LibTorch's warnings are about its own speed and interface, which a user of ours cannot act on.
struct IgnoredWarnings : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

hir::Graph trace_model(Model& model, const ShapeHints& hints) {
  MemoryLimit limit;
  if (model.inputs.empty()) throw UserError("the model takes no tensor");
  drop_unused_optional_inputs(model.inputs, hints);
  const std::vector<Signature> signatures = guess_signatures(model, hints);
  const bool file_has_shapes =
      std::ranges::all_of(model.inputs, [](const ModelInput& input) { return input.shape.has_value(); });
  if (file_has_shapes) {
    const Signature& wanted = signatures[0];
    const Signature& stated = hints.input_shapes.empty() ? wanted : model.inputs;
    if (batch_of(stated) > 1 && (hints.input_shapes.empty() || wanted == with_batch(stated, 1))) {
      if (std::optional<hir::Graph> graph = trace_one_row(model, stated)) return std::move(*graph);
    }
    if (hints.input_shapes.empty()) return trace(model, wanted);
  }
  std::optional<std::string> first_failure;
  for (const Signature& signature : signatures) {
    try {
      return trace(model, signature);
    } catch (const RunFailure& failure) {
      if (!first_failure) first_failure = failure.what();
    }
  }
  const bool may_be_nhwc =
      !hints.samples.empty() && signatures[0][0].shape->size() == 4 && signatures[0][0].shape->back() <= 4;
  throw UserError(
      "the model does not run on {}: {}\nGive its input's shape, batch axis included, with --input-shape.{}",
      describe(signatures[0]), *first_failure,
      may_be_nhwc ? " If the samples are NHWC, transpose(0, 3, 1, 2) them." : "");
}

}  // namespace

hir::Graph import_model(const std::filesystem::path& file, const ShapeHints& hints) {
  IgnoredWarnings ignored;
  const c10::WarningUtils::WarningHandlerGuard quiet(&ignored);
  hir::Graph graph = naming_file(file, [&] { return trace_model(*open_model(file), hints); });
  graph.name = file.stem();
  return graph;
}

}  // namespace itc::frontend
