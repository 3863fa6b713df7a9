#include "frontend/samples/npz_writer.hpp"

#include <zip.h>

#include "frontend/samples/npy.hpp"
#include "ir/error.hpp"
#include "ir/write_file.hpp"

namespace itc::frontend {
namespace {

constexpr std::string_view kSignature = "itc-quant";

using Zip = std::unique_ptr<zip_t, decltype(&zip_discard)>;

}  // namespace

bool NpzWriter::wrote(const std::filesystem::path& file) {
  const Zip archive(zip_open(file.c_str(), ZIP_RDONLY, nullptr), zip_discard);
  const char* comment = archive ? zip_get_archive_comment(archive.get(), nullptr, 0) : nullptr;
  return comment != nullptr && comment == kSignature;
}

void NpzWriter::append(const std::string& name, const at::Tensor& rows) {
  auto array = std::ranges::find(arrays_, name, &Array::name);
  if (array == arrays_.end()) {
    const std::filesystem::path file = file_.parent_path() / fmt::format(".{}.npy", arrays_.size());
    array = arrays_.insert(array, {name, rows.scalar_type(), rows.sizes().vec(), file, {file, std::ios::binary}});
    array->stream << npy_header(array->type, array->shape);
  } else {
    array->shape[0] += rows.size(0);
  }
  array->stream.write(static_cast<const char*>(rows.contiguous().const_data_ptr()), rows.nbytes());
  if (!array->stream) close_checked(array->stream, file_);
}

std::vector<std::pair<std::string, Shape>> NpzWriter::finish() {
  Zip archive(zip_open(file_.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr), zip_discard);
  if (!archive) throw UserError("cannot write {}", file_.string());
  std::vector<std::pair<std::string, Shape>> shapes;
  for (Array& array : arrays_) {
    array.stream.seekp(0) << npy_header(array.type, array.shape);
    close_checked(array.stream, file_);
    zip_source_t* source = zip_source_file(archive.get(), array.file.c_str(), 0, ZIP_LENGTH_TO_END);
    const int64_t index = zip_file_add(archive.get(), (array.name + ".npy").c_str(), source, ZIP_FL_ENC_GUESS);
    ensure(index >= 0, "{}", zip_strerror(archive.get()));
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
    zip_file_set_dostime(archive.get(), index, 0, /*1 January 1980*/ 0x21, 0);
    shapes.emplace_back(array.name, array.shape);
  }
  zip_set_archive_comment(archive.get(), kSignature.data(), kSignature.size());  // NOLINT(*-stringview-data-usage)
  if (zip_close(archive.get()) != 0)
    throw UserError("cannot write {}: {}", file_.string(), zip_strerror(archive.get()));
  std::ignore = archive.release();
  for (const Array& array : arrays_) remove(array.file);
  return shapes;
}

}  // namespace itc::frontend
