#include "frontend/sample_files.hpp"

#include <ATen/ATen.h>

#include <mutex>

#include "frontend/files/archive.hpp"
#include "frontend/files/file.hpp"
#include "frontend/samples/column.hpp"
#include "frontend/samples/fit.hpp"
#include "frontend/samples/folder.hpp"
#include "frontend/samples/image.hpp"
#include "frontend/samples/npz_writer.hpp"

namespace itc::frontend {
namespace {

namespace fs = std::filesystem;

Columns open_archive(const fs::path& file, const Request& request) {
  const Archive archive(file, true);
  if (archive.has("archive_format") || archive.has("constants.pkl")) {
    throw UserError("this is a model, and samples are needed");
  }
  if (archive.has("data.pkl")) return open_saved_tensors(file, request);
  if (archive.has("workbook.xml") || archive.has("content.xml")) throw UserError("this is a workbook; save it as CSV");
  return open_npz(file);
}

/// Tells the kind of file by its content.
Columns open_file(const fs::path& file, Request& request) {
  const std::string start = read_file(file, 64);
  if (start.empty()) throw UserError("the file is empty, so it holds no samples");
  if (start.starts_with(kNpyMagic)) return {open_npy(file)};
  if (Archive::starts(start)) return open_archive(file, request);
  if (start[0] == '\x80') return open_saved_tensors(file, request);
  if (starts_image(start)) return {open_images({file}, request)};
  if (start.starts_with("version https://git-lfs")) {
    throw UserError("this is a Git LFS pointer, and `git lfs pull` fetches the file that it stands for");
  }
  if (std::set<fs::path>{".npy", ".npz", ".pt", ".pth"}.contains(file.extension())) {
    throw DamagedFile("it does not start as its name promises");
  }
  return open_csv(file, request);
}

/// Empty unless the folder is one of images, or holds one array for each input as an .npz does.
Columns open_folder(const Listing& listing, Request& request) {
  Columns columns;
  if (listing.are_images) {
    columns.push_back(open_images(listing.files, request));
    if (!listing.labels.empty()) columns.push_back(column_of("label", at::tensor(listing.labels)));
    return columns;
  }
  const bool has_labels =
      std::ranges::any_of(listing.files, [](const fs::path& file) { return is_label(file.stem()); });
  const bool are_arrays =
      std::ranges::all_of(listing.files, [](const fs::path& file) { return file.extension() == ".npy"; });
  if (are_arrays && listing.files.size() == request.inputs.size() + (has_labels ? 1 : 0) && listing.labels.empty()) {
    for (const fs::path& file : listing.files) columns.push_back(naming_file(file, [&] { return open_npy(file); }));
  }
  return columns;
}

hir::Samples samples_in(const fs::path& file, const std::vector<InputSpec>& inputs) {
  Request request{inputs};
  return naming_file(file, [&] { return fit(open_file(file, request), inputs, file); });
}

/// The samples of many files, of which one is open at a time.
class Chain {
 public:
  Chain(const Listing& listing, std::vector<InputSpec> inputs) : files_(listing.files), inputs_(std::move(inputs)) {
    std::vector<int64_t> labels;
    const int64_t rows = rows_of(inputs_[0]);
    for (size_t i = 0; i < files_.size(); ++i) {
      const hir::Samples part = opened(i);
      starts_.push_back(starts_.back() + part.count);
      if (part.labels.defined()) {
        std::copy_n(part.labels.contiguous().const_data_ptr<int64_t>(), part.labels.numel(), back_inserter(labels));
      } else if (!listing.labels.empty()) {
        labels.insert(labels.end(), part.count * rows, listing.labels[i]);
      }
    }
    if (std::ssize(labels) == count() * rows) labels_ = at::tensor(labels).view({count(), rows});
  }

  [[nodiscard]] int64_t count() const { return starts_.back(); }
  [[nodiscard]] const at::Tensor& labels() const { return labels_; }

  std::vector<at::Tensor> read(int64_t begin, int64_t end) {
    std::vector<std::vector<at::Tensor>> pieces(inputs_.size());
    for (size_t i = std::ranges::upper_bound(starts_, begin) - starts_.begin() - 1; starts_[i] < end; ++i) {
      const hir::Samples part = opened(i);
      if (part.count != starts_[i + 1] - starts_[i]) throw UserError("{} changed while in use", files_[i].string());
      const auto piece = part.read(std::max<int64_t>(begin - starts_[i], 0), std::min(end - starts_[i], part.count));
      for (size_t input = 0; input < piece.size(); ++input) pieces[input].push_back(piece[input]);
    }
    std::vector<at::Tensor> batch(pieces.size());
    std::ranges::transform(pieces, batch.begin(), [](const auto& parts) { return at::cat(parts); });
    return batch;
  }

 private:
  hir::Samples opened(size_t index) {
    const std::scoped_lock lock(mutex_);
    if (open_index_ != index) open_ = samples_in(files_[index], inputs_);
    open_index_ = index;
    return open_;
  }

  std::vector<fs::path> files_;
  std::vector<InputSpec> inputs_;
  std::vector<int64_t> starts_{0};  ///< Each file's first sample, and then the count.
  at::Tensor labels_;
  std::mutex mutex_;
  std::optional<size_t> open_index_;
  hir::Samples open_;
};

hir::Samples samples_from(const fs::path& data, Request& request) {
  if (!is_directory(data)) return fit(open_file(data, request), request.inputs, data);
  const Listing listing = list_folder(data, request.notes);
  if (Columns columns = open_folder(listing, request); !columns.empty()) {
    return fit(std::move(columns), request.inputs, data);
  }
  const auto chain = std::make_shared<Chain>(listing, request.inputs);
  return {chain->count(), [chain](int64_t begin, int64_t end) { return chain->read(begin, end); }, chain->labels()};
}

Columns first_columns(const fs::path& data, Request& request) {
  if (!is_directory(data)) return open_file(data, request);
  const Listing listing = list_folder(data, request.notes);
  if (Columns columns = open_folder(listing, request); !columns.empty()) return columns;
  return naming_file(listing.files[0], [&] { return open_file(listing.files[0], request); });
}

}  // namespace

OpenedSamples open_samples(const fs::path& data, const std::vector<InputSpec>& inputs, const ImageOptions& images,
                           const std::vector<std::string>& column_names) {
  Request request{inputs, images, column_names};
  OpenedSamples samples{naming_file(data, [&] { return samples_from(data, request); })};
  for (const std::string& note : request.notes) samples.notes.push_back(fmt::format("{}: {}.", data.string(), note));
  samples.column_names = request.column_names;
  samples.are_images = request.found_images;
  return samples;
}

std::string note_on_no_images(const fs::path& data) {
  return fmt::format("{}: taken as it is, since --resize, --mean and the like apply only to images.", data.string());
}

std::vector<ArrayHeader> peek_samples(const fs::path& data, const std::vector<std::string>& names,
                                      const ImageOptions& images) {
  Request request{.images = images, .has_shapes = false};
  for (const std::string& name : names) request.inputs.push_back({name});
  return naming_file(data, [&] {
    std::vector<ArrayHeader> headers;
    for (const Column& column : match(first_columns(data, request), request.inputs)) headers.push_back(column.header);
    return headers;
  });
}

void write_npz(const fs::path& file, const std::vector<std::pair<std::string, at::Tensor>>& arrays) {
  NpzWriter writer(file);
  for (const auto& [name, array] : arrays) writer.append(name, array);
  writer.finish();
}

}  // namespace itc::frontend
