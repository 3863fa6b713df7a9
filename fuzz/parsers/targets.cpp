// libFuzzer's entry for every parser; ITC_PARSER names the one to run. A parser may throw UserError and nothing else.

#include <ATen/Parallel.h>
#include <sys/mman.h>
#include <zip.h>
#include <zlib.h>

#include "frontend/arrays/read.hpp"
#include "frontend/files/file.hpp"
#include "frontend/import.hpp"
#include "frontend/sample_files.hpp"
#include "ir/lir/interpreter.hpp"
#include "ir/lir/saved_model.hpp"
#include "ir/write_file.hpp"

namespace itc {
namespace {

/// As campaign.py writes it before each entry of an unpacked archive, with the entry's name and a line feed after it.
constexpr std::string_view kEntryMark = "@@entry ";

std::filesystem::path file_of(std::string_view bytes) {
  static const std::filesystem::path file = fmt::format("/proc/self/fd/{}", memfd_create("input", 0));
  write_file(file, bytes);
  return file;
}

/// Zips an unpacked archive, so that mutations get past its checksums. Other bytes stay as they are.
std::string packed(std::string_view bytes) {
  if (!bytes.starts_with(kEntryMark)) return std::string(bytes);
  zip_source_t* buffer = zip_source_buffer_create(nullptr, 0, 0, nullptr);
  zip_t* archive = zip_open_from_source(buffer, ZIP_TRUNCATE, nullptr);
  zip_source_keep(buffer);
  for (const auto part : std::views::split(bytes, kEntryMark)) {
    const std::string_view entry(part.begin(), part.end());
    const size_t end = entry.find('\n');
    if (end == std::string_view::npos) continue;
    zip_source_t* content = zip_source_buffer(archive, entry.data() + end + 1, entry.size() - end - 1, 0);
    const int64_t index = zip_file_add(archive, std::string(entry.substr(0, end)).c_str(), content, ZIP_FL_ENC_RAW);
    index < 0 ? zip_source_free(content) : void(zip_set_file_compression(archive, index, ZIP_CM_STORE, 0));
  }
  if (zip_close(archive) != 0) zip_discard(archive);
  std::string zipped(2 * bytes.size() + (1 << 16), '\0');
  zipped.resize(zip_source_open(buffer) == 0 ? zip_source_read(buffer, zipped.data(), zipped.size()) : 0);
  zip_source_free(buffer);
  return zipped;
}

/// The first byte chooses the model's inputs and the options.
void read_samples(std::string_view bytes) {
  static const std::vector<std::vector<frontend::InputSpec>> models{
      {{"x", at::kFloat, {1, 3}}},
      {{"x", at::kLong, {1, 2}}, {"mask", at::kBool, {1, 1}}},
      {{"x", at::kFloat, {1, 3, 4, 4}}},
      {{"x", at::kFloat, {2, 4, 4, 1}}}};
  static const std::vector<ImageOptions> options{{}, {{5}, {}, Interpolation::Bicubic}, {{}, {4}}, {{3, 9}}};
  if (bytes.empty()) return;
  const auto choice = static_cast<uint8_t>(bytes[0]);
  const std::filesystem::path file = file_of(packed(bytes.substr(1)));
  if (choice >= 128) return void(frontend::peek_samples(file, {"x"}, options[choice / 4 % 4]));
  const hir::Samples samples = frontend::open_samples(file, models[choice % 4], options[choice / 4 % 4]);
  samples.read(0, std::min<int64_t>(samples.count, 3));
  samples.read(samples.count - 1, samples.count);
}

void read_model(std::string_view bytes) {
  std::ignore = frontend::import_model(file_of(packed(bytes)), {{{1, 2, 4, 4}}});
}

/// The input lacks its checksum. A program that the verifier accepts has to run.
void run_integer_model(std::string_view bytes) {
  const uint32_t checksum = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  const lir::SavedModel model =
      lir::load(file_of(std::string(bytes).append(reinterpret_cast<const char*>(&checksum), 4)));
  const auto is_small = [](const lir::Tensor& tensor) { return tensor.count() < 1 << 16; };
  if (!model.samples.empty() && std::ranges::all_of(model.program.tensors, is_small)) {
    std::ignore = lir::Interpreter(model.program).run(model.samples[0]);
  }
}

using Target = void (*)(std::string_view);

Target chosen_target() {
  const char* variable = std::getenv("ITC_PARSER");
  const std::string_view name = variable != nullptr ? variable : "";
  at::set_num_threads(1);
  if (name == "samples") return read_samples;
  if (name == "model") return read_model;
  if (name == "itc") return run_integer_model;
  ensure(name == "arrays", "set ITC_PARSER to samples, model, itc or arrays");
  return [](std::string_view source) { std::ignore = frontend::arrays::read(source); };
}

}  // namespace
}  // namespace itc

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const itc::Target target = itc::chosen_target();
  try {
    target({reinterpret_cast<const char*>(data), size});
  } catch (const itc::UserError&) {
    return 0;
  }
  return 0;
}
