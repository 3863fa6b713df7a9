// The modules of torch.nn that take no sequences. Most name their options as their ATen operator does.

#include <ATen/ATen.h>

#include "frontend/files/limits.hpp"
#include "frontend/readers/formulas.hpp"
#include "frontend/readers/numbers.hpp"
#include "frontend/readers/stock_modules.hpp"

namespace itc::frontend {
namespace {

using Module = const StockModule&;
using Arguments = const Tensors&;

/// The digit in a name such as Conv2d.
int64_t axes_of(Module module) { return module.type().end()[-2] - '0'; }

/// `{}` in the operator's name stands for the number of axes.
Forward plain(std::string_view classes, const char* op) {
  return {classes, [=](Module module, Arguments in) {
            return module.call(fmt::format(fmt::runtime(op), axes_of(module)),
                               {{"self", in[0]}, {"input", in[0]}, {"train", false}, {"training", false}});
          }};
}

Forward formula(std::string_view classes, at::Tensor (*compute)(Module, const at::Tensor&)) {
  return {classes, [=](Module module, Arguments in) { return Tensors{compute(module, in[0])}; }};
}

Forward padding(std::string_view classes, const char* mode) {
  return {classes, [=](Module module, Arguments in) {
            return module.call("pad", {{"self", in[0]}, {"pad", module.attribute("padding")}, {"mode", mode}});
          }};
}

Tensors in_sequence(Module module, Tensors tensors) {
  for (Module child : module.children()) tensors = child(tensors);
  return tensors;
}

Tensors convolution(Module module, Arguments in) {
  const std::string op = fmt::format("conv{}d", axes_of(module));
  const std::string mode = module.attribute("padding_mode").toStringRef();
  if (mode == "zeros")
    return module.call(op + (module.attribute("padding").isString() ? ".padding" : ""), {{"input", in[0]}});
  const at::Tensor padded = at::pad(in[0], module.integers("_reversed_padding_repeated_twice"), mode);
  return module.call(op, {{"input", padded}, {"padding", 0}});
}

Tensors batch_or_instance_norm(Module module, Arguments in) {
  const bool is_batch = module.type().find("Batch") != std::string::npos;
  const int64_t rank = module.type() == "SyncBatchNorm" ? in[0].dim() : axes_of(module) + 2;
  const bool lacks_batch = !is_batch && in[0].dim() == rank - 1;
  TORCH_CHECK(in[0].dim() == rank || lacks_batch || (rank == 3 && in[0].dim() == 2), "expected ", rank, " axes");
  const bool measures = is_batch ? module.attribute("running_mean").isNone() : !module.flag("track_running_stats");
  const c10::IValue momentum = module.attribute("momentum");
  const at::Tensor result =
      module.call(is_batch ? "batch_norm" : "instance_norm", {{"input", lacks_batch ? in[0].unsqueeze(0) : in[0]},
                                                              {"training", measures},
                                                              {"use_input_stats", measures},
                                                              {"momentum", momentum.isNone() ? 0.0 : momentum},
                                                              {"cudnn_enabled", false}})[0];
  return {lacks_batch ? result.squeeze(0) : result};
}

at::Tensor local_response(Module module, const at::Tensor& x) {
  const int64_t size = module.integer("size");
  return local_response_norm(x, size, size / 2, module.real("alpha"), module.real("beta"), module.real("k"));
}

Tensors max_pool(Module module, Arguments in) {
  return module.call(
      fmt::format("max_pool{}d{}", axes_of(module), module.flag("return_indices") ? "_with_indices" : ""),
      {{"self", in[0]}});
}

Tensors adaptive_pool(Module module, Arguments in) {
  const int64_t axes = axes_of(module);
  const c10::IValue asked = module.attribute("output_size");
  Shape sizes;
  for (int64_t i = 0; i < axes; ++i) {
    const c10::IValue size = asked.isList() ? asked.toListRef().at(i) : asked;
    sizes.push_back(size.isNone() ? in[0].size(i - axes) : size.toInt());
  }
  const bool is_max = module.type().starts_with("AdaptiveMax");
  Tensors results = module.call(fmt::format("adaptive_{}_pool{}d", is_max ? "max" : "avg", axes),
                                {{"self", in[0]}, {"output_size", sizes}});
  results.resize(module.flag("return_indices") ? 2 : 1);
  return results;
}

at::Tensor power_pool(Module module, const at::Tensor& x) {
  const double order = module.real("norm_type");
  Shape kernel = module.integers("kernel_size");
  kernel.resize(axes_of(module), kernel.at(0));
  const at::Tensor means = module.call(fmt::format("avg_pool{}d", axes_of(module)), {{"self", x.pow(order)}})[0];
  return (means.abs() * checked_count(kernel)).pow(1 / order);
}

Tensors upsample(Module module, Arguments in) {
  const int64_t axes = in[0].dim() - 2;
  const std::string mode = module.attribute("mode").toStringRef();
  TORCH_CHECK(axes >= 1 && axes <= 3, "expected 3 to 5 axes");
  c10::IValue sizes = module.attribute("size");
  c10::IValue factors = module.attribute("scale_factor");
  for (c10::IValue* given : {&sizes, &factors}) {
    if (given->isScalar()) *given = make_list(c10::AnyType::get(), std::vector(axes, *given));
  }
  if (sizes.isNone() && (module.flag("recompute_scale_factor") || mode == "area")) {
    Shape scaled;
    for (int64_t i = 0; i < axes; ++i) {
      scaled.push_back(at::Scalar(in[0].size(i + 2) * factors.toListRef().at(i).toScalar().toDouble()).toLong());
    }
    sizes = scaled;
    factors = c10::IValue();
  }
  const std::string op = mode == "area"            ? fmt::format("adaptive_avg_pool{}d", axes)
                         : mode == "nearest-exact" ? fmt::format("_upsample_nearest_exact{}d.vec", axes)
                                                   : fmt::format("upsample_{}{}d.vec", mode, axes);
  return module.call(op, {{"self", in[0]},
                          {"input", in[0]},
                          {"output_size", sizes},
                          {"scale_factors", factors},
                          {"align_corners", module.flag("align_corners")}});
}

/// The table of an embedding, with its rows limited to max_norm.
at::Tensor embedding_table(Module module, const at::Tensor& indices) {
  at::Tensor table = module.tensor("weight");
  if (module.attribute("max_norm").isNone()) return table;
  table = table.clone();
  return at::embedding_renorm_(table, indices, module.real("max_norm"), module.real("norm_type"));
}

Tensors embedding(Module module, Arguments in) {
  return module.call("embedding", {{"weight", embedding_table(module, in[0])}, {"indices", in[0]}});
}

at::Tensor embedding_bag(Module module, const at::Tensor& indices) {
  TORCH_CHECK(indices.dim() == 2, "expected the bags as rows of a matrix");
  const std::string mode = module.attribute("mode").toStringRef();
  return module.call("embedding_bag.padding_idx", {{"weight", embedding_table(module, indices)},
                                                   {"indices", indices.flatten()},
                                                   {"offsets", at::arange(indices.size(0)) * indices.size(1)},
                                                   {"mode", mode == "sum"    ? 0
                                                            : mode == "mean" ? 1
                                                                             : 2},
                                                   {"include_last_offset", false}})[0];
}

/// PyTorch's old rule where none is given.
int64_t softmax_axis(Module module, const at::Tensor& x) {
  if (!module.attribute("dim").isNone()) return module.integer("dim");
  return x.dim() <= 1 || x.dim() == 3 ? 0 : 1;
}

Forward of_two(std::string_view classes, const char* op, const char* first, const char* second) {
  return {classes,
          [=](Module module, Arguments in) {
            return module.call(op, {{first, in[0]}, {second, in[1]}, {"p", module.attribute("norm")}});
          },
          {first, second}};
}

}  // namespace

std::vector<Forward> layer_forwards() {
  using X = const at::Tensor&;
  return {
      // Fused modules of torch.ao are sequences too.
      {"Sequential ConvReLU1d ConvReLU2d ConvReLU3d ConvBn1d ConvBn2d ConvBn3d ConvBnReLU1d ConvBnReLU2d ConvBnReLU3d "
       "LinearReLU LinearBn1d BNReLU2d BNReLU3d DataParallel DistributedDataParallel",
       in_sequence,
       {}},
      {"ModuleList ModuleDict", nullptr},
      {"Identity QuantStub DeQuantStub", [](Module, Arguments in) { return in; }, {}},
      plain("Linear NonDynamicallyQuantizableLinear", "linear"),
      of_two("Bilinear", "bilinear", "input1", "input2"),
      of_two("CosineSimilarity", "cosine_similarity", "x1", "x2"),
      of_two("PairwiseDistance", "pairwise_distance", "x1", "x2"),
      {"Conv1d Conv2d Conv3d", convolution},
      plain("ConvTranspose1d", "conv_transpose1d"),
      plain("ConvTranspose2d ConvTranspose3d", "conv_transpose{}d.input"),
      {"Embedding", embedding},
      formula("EmbeddingBag", embedding_bag),

      {"BatchNorm1d BatchNorm2d BatchNorm3d SyncBatchNorm InstanceNorm1d InstanceNorm2d InstanceNorm3d",
       batch_or_instance_norm},
      plain("GroupNorm", "group_norm"),
      plain("LayerNorm", "layer_norm"),
      {"RMSNorm", plain("", "rms_norm").run, {"x"}},
      formula("LocalResponseNorm", local_response),

      {"MaxPool1d MaxPool2d MaxPool3d", max_pool},
      plain("AvgPool1d AvgPool2d AvgPool3d", "avg_pool{}d"),
      {"AdaptiveAvgPool1d AdaptiveAvgPool2d AdaptiveAvgPool3d AdaptiveMaxPool1d AdaptiveMaxPool2d AdaptiveMaxPool3d",
       adaptive_pool},
      formula("LPPool1d LPPool2d LPPool3d", power_pool),

      padding("ZeroPad1d ZeroPad2d ZeroPad3d ConstantPad1d ConstantPad2d ConstantPad3d", "constant"),
      padding("ReflectionPad1d ReflectionPad2d ReflectionPad3d", "reflect"),
      padding("ReplicationPad1d ReplicationPad2d ReplicationPad3d", "replicate"),
      padding("CircularPad1d CircularPad2d CircularPad3d", "circular"),
      {"Upsample UpsamplingNearest2d UpsamplingBilinear2d", upsample},
      plain("PixelShuffle", "pixel_shuffle"),
      plain("PixelUnshuffle", "pixel_unshuffle"),
      plain("ChannelShuffle", "channel_shuffle"),
      plain("Unfold", "im2col"),
      plain("Flatten", "flatten.using_ints"),
      formula("Unflatten", [](Module m, X x) { return x.unflatten(m.integer("dim"), m.integers("unflattened_size")); }),
      plain("Dropout Dropout1d Dropout2d Dropout3d AlphaDropout FeatureAlphaDropout", "dropout"),

      plain("ReLU", "relu"),
      plain("ReLU6 Hardtanh", "hardtanh"),
      plain("LeakyReLU", "leaky_relu"),
      plain("PReLU", "prelu"),
      plain("RReLU", "rrelu"),
      plain("ELU", "elu"),
      plain("CELU", "celu"),
      plain("SELU", "selu"),
      plain("GELU", "gelu"),
      plain("GLU", "glu"),
      plain("SiLU", "silu"),
      plain("Mish", "mish"),
      plain("Sigmoid", "sigmoid"),
      plain("LogSigmoid", "log_sigmoid"),
      plain("Tanh", "tanh"),
      plain("Hardswish", "hardswish"),
      plain("Hardsigmoid", "hardsigmoid"),
      plain("Hardshrink", "hardshrink"),
      plain("Softshrink", "softshrink"),
      plain("Softplus", "softplus"),
      plain("Threshold", "threshold"),
      formula("Softsign", [](Module, X x) { return x / (x.abs() + 1); }),
      formula("Tanhshrink", [](Module, X x) { return x - x.tanh(); }),
      formula("Softmax", [](Module m, X x) { return x.softmax(softmax_axis(m, x)); }),
      formula("Softmin", [](Module m, X x) { return x.neg().softmax(softmax_axis(m, x)); }),
      formula("LogSoftmax", [](Module m, X x) { return x.log_softmax(softmax_axis(m, x)); }),
      formula("Softmax2d", [](Module, X x) { return x.softmax(-3); }),
  };
}

}  // namespace itc::frontend
