// Image files as the samples of a model's one input.

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <mutex>

#include "frontend/files/file.hpp"
#include "frontend/samples/column.hpp"
#include "frontend/samples/image.hpp"
#include "frontend/samples/limits.hpp"

namespace itc::frontend {
namespace {

namespace fs = std::filesystem;

/// How a model takes one image.
struct Frame {
  int64_t channels = 0;
  int64_t height = 0;
  int64_t width = 0;
  bool channels_last = false;
};

Image read_image(const fs::path& file, int64_t channels) {
  return naming_file(file, [&] { return decode_image(read_file(file, kMaxElements), channels); });
}

void check(const ImageOptions& options) {
  for (const auto& [name, sizes] : {std::pair{"--resize", options.resize}, std::pair{"--crop", options.crop}}) {
    if (sizes.size() > 2 || std::ranges::any_of(sizes, [](int64_t size) { return size < 1 || size > kMaxImageSide; })) {
      throw UserError("{} takes a size, or a height and a width, from 1 to {}", name, kMaxImageSide);
    }
  }
  if (!std::ranges::all_of(options.deviation, [](float deviation) { return deviation > 0; })) {
    throw UserError("--std takes numbers above 0");
  }
}

/// The height and width that the options give, or else the image has.
Shape size_asked(const ImageOptions& options, const Image& image) {
  const Shape& size = options.crop.empty() ? options.resize : options.crop;
  return size.empty() ? Shape{image.height, image.width} : Shape{size.front(), size.back()};
}

Frame guess_frame(const std::vector<fs::path>& files, const ImageOptions& options) {
  const auto is_grey = [](const fs::path& file) { return read_image(file, 3).was_grey; };
  const int64_t stated = std::max(options.mean.size(), options.deviation.size());
  const Shape size = size_asked(options, read_image(files[0], 3));
  return {stated > 1 ? stated : std::ranges::all_of(files | std::views::take(8), is_grey) ? 1 : 3, size[0], size[1]};
}

Frame frame_of(const InputSpec& input, const Image& first, const ImageOptions& options) {
  const auto are_channels = [](int64_t size) { return size == 1 || size == 3 || size == 4; };
  const Shape& shape = input.shape;
  if (shape.size() == 4 && are_channels(shape[1])) return {shape[1], shape[2], shape[3]};
  if (shape.size() == 4 && are_channels(shape[3])) return {shape[3], shape[1], shape[2], true};
  if (shape.size() == 3) return {shape[0] == 3 ? 3 : 1, shape[1], shape[2]};
  const Shape size = size_asked(options, first);
  for (const int64_t channels : {1, 3}) {
    if (shape.size() == 2 && shape[1] == channels * size[0] * size[1]) return {channels, size[0], size[1]};
  }
  throw UserError("these are images of {} x {}, and the input {:?} takes {}; give --resize, or samples in an .npz",
                  size[0], size[1], input.name, shape);
}

class Preprocessor {
 public:
  Preprocessor(std::vector<fs::path> files, Frame frame, ImageOptions options)
      : files_(std::move(files)), frame_(frame), options_(std::move(options)) {
    if (!options_.crop.empty() && (options_.crop.front() != frame.height || options_.crop.back() != frame.width)) {
      throw UserError(
          "--crop gives {} x {}, and the model takes {} x {}; drop it, or give the model another --input-shape",
          options_.crop.front(), options_.crop.back(), frame.height, frame.width);
    }
    mean_ = per_channel("--mean", options_.mean, 0);
    deviation_ = per_channel("--std", options_.deviation, 1);
  }

  /// The height and width before the crop.
  [[nodiscard]] Shape resized(const Image& image) const {
    const Shape& asked = options_.resize;
    if (asked.size() == 2) return asked;
    if (asked.empty() && !options_.crop.empty()) return {image.height, image.width};
    const int64_t height = asked.empty() ? frame_.height : asked[0];
    const int64_t width = asked.empty() ? frame_.width : asked[0];
    return {std::max(height, width * image.height / image.width), std::max(width, height * image.width / image.height)};
  }

  [[nodiscard]] at::Tensor read(int64_t begin, int64_t end) {
    const int64_t size = frame_.channels * frame_.height * frame_.width;
    std::vector<at::Tensor> images;
    for (int64_t i = begin / size; i < end / size; ++i) images.push_back(pixels(i));
    at::Tensor values = at::stack(images).to(at::kFloat);
    if (options_.white != 255) values.div_(255).mul_(options_.white);
    return values.sub_(mean_).div_(deviation_).view({-1});
  }

 private:
  [[nodiscard]] at::Tensor per_channel(std::string_view name, const std::vector<double>& values, double neutral) const {
    if (values.size() > 1 && std::ssize(values) != frame_.channels) {
      throw UserError("{} has {} values, and the model takes {} channels", name, values.size(), frame_.channels);
    }
    const at::Tensor column = at::tensor(values.empty() ? std::vector{neutral} : values).to(at::kFloat);
    return frame_.channels_last ? column : column.view({-1, 1, 1});
  }

  /// Calibration goes over the same images many times, so as many as fit a fixed size are kept.
  at::Tensor pixels(int64_t index) {
    if (const std::scoped_lock lock(mutex_); kept_.contains(index)) return kept_[index];
    Image image = read_image(files_[index], frame_.channels);
    const Shape size = resized(image);
    if (size != Shape{image.height, image.width} || size != Shape{frame_.height, frame_.width}) {
      image = resize_and_crop(image, {size[0], frame_.height}, {size[1], frame_.width}, options_.interpolation);
    }
    at::Tensor tensor = at::from_blob(image.pixels.data(), {image.height, image.width, image.channels}, at::kByte);
    tensor = (frame_.channels_last ? tensor : tensor.permute({2, 0, 1})).clone(at::MemoryFormat::Contiguous);
    const std::scoped_lock lock(mutex_);
    if (std::ssize(kept_) * tensor.numel() < 2 * kHeldBytes) kept_[index] = tensor;
    return tensor;
  }

  std::vector<fs::path> files_;
  Frame frame_;
  ImageOptions options_;
  at::Tensor mean_;
  at::Tensor deviation_;
  std::mutex mutex_;
  std::map<int64_t, at::Tensor> kept_;
};

}  // namespace

Column open_images(const std::vector<fs::path>& files, Request& request) {
  ImageOptions options = request.images;
  check(options);
  request.found_images = true;
  const InputSpec& input = request.inputs[0];
  if (request.inputs.size() > 1) {
    throw UserError("images feed one input, and the model has {}; give an .npz", request.inputs.size());
  }
  const int64_t count = std::ssize(files);
  if (!request.has_shapes) {
    const Frame frame = guess_frame(files, options);
    return {input.name, {at::kFloat, {count, frame.channels, frame.height, frame.width}}, [](int64_t, int64_t) {
              return at::Tensor();
            }};
  }
  if (options.white == 0 && input.type == at::kFloat && !options.mean.empty() && std::ranges::max(options.mean) > 2) {
    request.notes.emplace_back("--mean is meant for pixels of 0..1; if yours is for 0..255, add --white 255");
  }
  if (options.white == 0) options.white = input.type == at::kLong ? 255 : 1;
  const Image first = read_image(files[0], 3);
  const Frame frame = frame_of(input, first, options);
  const auto preprocessor = std::make_shared<Preprocessor>(files, frame, options);
  if (options.resize.empty() && preprocessor->resized(first) != Shape{first.height, first.width}) {
    request.notes.push_back(fmt::format("images are scaled to cover {} x {} and cropped; --resize sets another size",
                                        frame.height, frame.width));
  }
  return {"images",
          {at::kFloat, {count, frame.channels * frame.height * frame.width}},
          std::bind_front(&Preprocessor::read, preprocessor),
          true};
}

}  // namespace itc::frontend
