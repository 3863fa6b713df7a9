#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <memory>

#include "frontend/files/file.hpp"
#include "frontend/samples/image.hpp"
#include "frontend/samples/limits.hpp"

namespace itc::frontend {
namespace {

constexpr std::string_view kPngMagic = "\x89PNG";
constexpr std::string_view kJpegMagic = "\xff\xd8\xff";

Image blank(int64_t height, int64_t width, int64_t channels, bool was_grey) {
  if (height * width > kMaxPixels) throw UserError("it has more than the limit of {} pixels", kMaxPixels);
  return {height, width, channels, std::vector<uint8_t>(height * width * channels), was_grey};
}

/// libpng's simplified interface would correct the gamma, which Pillow does not.
class PngReader {
 public:
  PngReader() = default;
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Image read(std::string_view bytes, int64_t channels) {
    png_set_read_fn(png_, &bytes, [](png_structp png, png_bytep target, size_t count) {
      auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
      if (count > rest.size()) throw DamagedFile("it ends early");
      rest.remove_prefix(rest.copy(reinterpret_cast<char*>(target), count));
    });
    png_read_info(png_, info_);
    Image image = blank(png_get_image_height(png_, info_), png_get_image_width(png_, info_), channels,
                        (png_get_color_type(png_, info_) & PNG_COLOR_MASK_COLOR) == 0);
    png_set_expand(png_);
    png_set_strip_16(png_);
    png_set_gray_to_rgb(png_);
    channels == 4 ? png_set_add_alpha(png_, 255, PNG_FILLER_AFTER) : png_set_strip_alpha(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    ensure(png_get_rowbytes(png_, info_) == image.width * channels, "libpng gives rows of another length");
    for (int64_t row = 0; row < passes * image.height; ++row) {
      png_read_row(png_, &image.pixels[row % image.height * image.width * channels], nullptr);
    }
    return image;
  }

 private:
  png_structp png_ = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr, [](png_structp, const char* cause) { throw DamagedFile(cause); },
      [](png_structp, const char*) {});
  png_infop info_ = png_create_info_struct(png_);
};

/// Keeps the first `channels` of each pixel that `convert` returns.
template <class Convert>
Image converted(const Image& image, int64_t channels, const Convert& convert) {
  Image result = blank(image.height, image.width, channels, image.was_grey);
  for (int64_t i = 0; i < image.height * image.width; ++i) {
    std::copy_n(convert(&image.pixels[i * image.channels]).begin(), channels, &result.pixels[i * channels]);
  }
  return result;
}

/// Whether the end marker follows the first scan's. Segments are passed over whole, since one may hold a thumbnail.
bool has_jpeg_end(std::string_view bytes) {
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(bytes[at]); };
  for (size_t at = bytes.find('\xff'); at < bytes.size() && bytes.size() - at > 3; at = bytes.find('\xff', at)) {
    const uint8_t marker = byte(at + 1);
    if (marker == 0xDA) return bytes.find("\xff\xd9", at) != std::string_view::npos;
    const bool has_length = marker >= 0xC0 && marker != 0xFF && (marker < 0xD0 || marker > 0xD9);
    at += has_length ? 2 + 256 * byte(at + 2) + byte(at + 3) : 1;
  }
  return false;
}

Image decode_jpeg(std::string_view bytes, int64_t channels) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> decoder(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  const auto get = [&](TJPARAM parameter) { return tj3Get(decoder.get(), parameter); };
  const auto check = [&](int status) {
    if (status == 0) return;
    // Cameras leave odd bytes between segments, and that harms no pixel.
    const std::string_view cause = tj3GetErrorStr(decoder.get());
    const bool is_harmless = tj3GetErrorCode(decoder.get()) == TJERR_WARNING &&
                             cause.find("remature") == std::string_view::npos &&
                             !cause.starts_with("Corrupt JPEG data: bad");
    if (!is_harmless) throw DamagedFile(cause);
  };
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  tj3Set(decoder.get(), TJPARAM_SCANLIMIT, 500);
  check(tj3DecompressHeader(decoder.get(), data, bytes.size()));
  // The decoder reports only its first warning, so a harmless one would hide this.
  if (!has_jpeg_end(bytes)) throw DamagedFile("it ends early");
  if (get(TJPARAM_JPEGHEIGHT) < 1) throw DamagedFile("it holds no picture");
  const bool is_ink = get(TJPARAM_COLORSPACE) == TJCS_CMYK || get(TJPARAM_COLORSPACE) == TJCS_YCCK;
  Image image = blank(get(TJPARAM_JPEGHEIGHT), get(TJPARAM_JPEGWIDTH), is_ink ? 4 : channels,
                      get(TJPARAM_COLORSPACE) == TJCS_GRAY);
  const TJPF format = is_ink ? TJPF_CMYK : channels == 4 ? TJPF_RGBA : TJPF_RGB;
  check(tj3Decompress8(decoder.get(), data, bytes.size(), image.pixels.data(), 0, format));
  if (!is_ink) return image;
  // The inks are stored inverted, so each is the light that it lets through.
  return converted(image, channels, [](const uint8_t* ink) {
    const auto light = [&](int channel) { return (ink[channel] * ink[3] + 127) / 255; };
    return std::array{light(0), light(1), light(2), 255};
  });
}

}  // namespace

bool starts_image(std::string_view bytes) { return bytes.starts_with(kPngMagic) || bytes.starts_with(kJpegMagic); }

Image decode_image(std::string_view bytes, int64_t channels) {
  if (!starts_image(bytes)) throw UserError("this is neither PNG nor JPEG, or is damaged; convert or remove it");
  const int64_t colours = std::max<int64_t>(channels, 3);
  Image image = bytes.starts_with(kPngMagic) ? PngReader().read(bytes, colours) : decode_jpeg(bytes, colours);
  if (channels > 1) return image;
  // The luma of ITU-R BT.601, in 16 fractional bits.
  return converted(image, 1, [](const uint8_t* rgb) {
    return std::array{(rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + (1 << 15)) >> 16};
  });
}

}  // namespace itc::frontend
