// Samples that torch.save wrote.

#include <ATen/ATen.h>

#include "frontend/files/file.hpp"
#include "frontend/files/limits.hpp"
#include "frontend/files/pickle.hpp"
#include "frontend/samples/column.hpp"

namespace itc::frontend {
namespace {

using Kind = Pickled::Kind;

UserError no_tensors() {
  return UserError(
      "it holds no plain tensors. Save one with the samples along its first axis, a dict of them by input name, or a "
      "tuple of inputs and labels: torch.save(torch.stack(samples), file)");
}

/// The file's objects. A large storage stays in the file, and stands in as memory that is never touched.
class SavedFile {
 public:
  explicit SavedFile(const std::filesystem::path& file) : file_(file) {
    if (!Archive::starts(read_file(file, 4))) {
      root = &unpickler_.read_saved(file);
      return;
    }
    const Archive archive(file, true);
    const std::string top_folder = std::filesystem::path(Archive(file, false).names()[0]).begin()->string();
    const bool is_little = !archive.has("byteorder") || archive.text("byteorder") == "little";
    const std::string text = archive.text("data.pkl");
    std::string_view bytes = text;
    root = &unpickler_.read(bytes, [&](const std::string& key, int64_t) {
      const std::string name = "data/" + key;
      if (archive.size(name) <= kHeldBytes || !is_little) return read_storage(archive, name);
      at::Tensor stand_in = at::empty({archive.size(name)}, at::kByte);
      unread_[stand_in.const_data_ptr()] = {entry_bytes(file_, fmt::format("{}/{}", top_folder, name)), stand_in};
      return stand_in;
    });
  }

  /// A tensor or, for a list of them, their concatenation.
  Column column(std::string name, const std::vector<const Pickled*>& parts) {
    if (!std::ranges::all_of(parts, [](const Pickled* part) { return part->kind == Kind::Tensor; })) {
      return {std::move(name)};
    }
    if (parts.size() == 1) return in_place(std::move(name), parts[0]->tensor);
    std::vector<at::Tensor> tensors;
    int64_t count = 0;
    for (const Pickled* part : parts) {
      count += part->tensor.numel();
      if (count > kMaxElements) throw UserError("its list is too long; save one tensor");
      tensors.push_back(loaded(part->tensor));
    }
    return column_of(std::move(name), are_batches ? at::cat(tensors) : at::stack(tensors));
  }

  const Pickled* root = nullptr;
  bool are_batches = false;

 private:
  Column in_place(std::string name, const at::Tensor& tensor) {
    const auto unread = unread_.find(tensor.storage().data());
    if (unread == unread_.end() || !tensor.is_contiguous()) return column_of(std::move(name), loaded(tensor));
    return column_at(std::move(name), {tensor.scalar_type(), tensor.sizes().vec()}, unread->second.first,
                     tensor.storage_offset() * tensor.element_size());
  }

  at::Tensor loaded(const at::Tensor& tensor) {
    if (const auto unread = unread_.extract(tensor.storage().data())) {
      const auto& [bytes, storage] = unread.mapped();
      bytes(0, storage.numel(), storage.data_ptr());
    }
    return tensor;
  }

  std::filesystem::path file_;
  Unpickler unpickler_;
  std::map<const void*, std::pair<ReadBytes, at::Tensor>> unread_;
};

using Fields = std::vector<std::pair<std::string, const Pickled*>>;

/// The parts of a tensor, of a dict, or of a tuple of the inputs and perhaps the labels.
Fields fields_of(const Pickled& object, const std::vector<InputSpec>& inputs) {
  if (object.kind == Kind::Tensor) return {{"tensor", &object}};
  Fields fields;
  if (object.kind == Kind::Dict && std::ssize(object.entries) <= kMaxArrays) {
    for (const auto& [key, value] : object.entries) fields.emplace_back(key->text, value);
  } else if (object.kind == Kind::List && object.items.size() <= inputs.size() + 1) {
    for (const Pickled* item : object.items) {
      fields.emplace_back(fields.size() < inputs.size() ? inputs[fields.size()].name : "label", item);
    }
  }
  return fields;
}

/// Whether a list holds one item per sample or batch, and not one per input.
bool lists_samples(const Pickled& list, size_t inputs) {
  if (list.kind != Kind::List || list.items.empty()) return false;
  const Pickled& first = *list.items[0];
  if (first.kind != Kind::Tensor || list.items.size() > inputs + 1) return true;
  const at::Tensor& last = list.items.back()->tensor;
  return inputs == 1 && last.defined() && last.dtype() == first.tensor.dtype() && last.dim() == first.tensor.dim() &&
         last.dim() > 0 && last.sizes().slice(1) == first.tensor.sizes().slice(1);
}

/// Labels that are Python's own integers.
std::optional<Column> integer_column(const std::string& name, std::vector<const Pickled*> parts) {
  if (parts.size() == 1 && parts[0]->kind == Kind::List) parts = {parts[0]->items.begin(), parts[0]->items.end()};
  Shape values;
  for (const Pickled* part : parts) {
    if (part->kind != Kind::Int || !is_label(name)) return std::nullopt;
    values.push_back(part->integer);
  }
  return column_of(name, at::tensor(values));
}

}  // namespace

Columns open_saved_tensors(const std::filesystem::path& file, const Request& request) {
  SavedFile saved(file);
  const Pickled* root = saved.root;
  if (root->text.ends_with(".TensorDataset") && root->find("tensors") != nullptr) root = root->find("tensors");
  std::vector<const Pickled*> records{root};
  if (lists_samples(*root, request.inputs.size())) records.assign(root->items.begin(), root->items.end());

  const Fields first = fields_of(*records[0], request.inputs);
  if (first.empty() || first.size() * records.size() > kMaxItems) throw no_tensors();
  std::vector<std::vector<const Pickled*>> parts(first.size());
  for (const Pickled* record : records) {
    const Fields fields = fields_of(*record, request.inputs);
    if (!std::ranges::equal(fields | std::views::keys, first | std::views::keys)) throw no_tensors();
    for (size_t i = 0; i < fields.size(); ++i) parts[i].push_back(fields[i].second);
  }
  const at::Tensor& example = first[0].second->tensor;
  saved.are_batches = example.defined() && example.dim() > 0 &&
                      (request.has_shapes ? example.dim() == std::ssize(request.inputs[0].shape) : example.dim() > 3);
  Columns columns;
  for (size_t i = 0; i < first.size(); ++i) {
    std::optional<Column> labels = integer_column(first[i].first, parts[i]);
    columns.push_back(labels ? std::move(*labels) : saved.column(first[i].first, parts[i]));
  }
  return columns;
}

}  // namespace itc::frontend
