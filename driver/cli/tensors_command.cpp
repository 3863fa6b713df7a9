#include <fmt/format.h>

#include <memory>

#include "driver/cli/commands.hpp"
#include "driver/tensor_folder.hpp"
#include "frontend/files/file.hpp"

namespace itc::cli {
namespace {

Status extract(const std::filesystem::path& source, const std::filesystem::path& folder) {
  const frontend::arrays::Found found =
      frontend::naming_file(source, [&] { return frontend::arrays::read(frontend::read_file(source)); });
  for (const std::string& note : found.notes) fmt::print(stderr, "{}: {}\n", source.string(), note);
  TensorFolder files(folder);
  size_t width = 4;
  for (const frontend::arrays::Array& array : found.arrays) {
    files.add(array.name, array.type, array.data, {{"offset", array.offset}});
    width = std::max(width, array.name.size());
  }
  files.commit();
  const auto print_row = [&](const auto&... cells) {
    fmt::print("{1:<{0}}  {2:<8}  {3:>10}  {4:>10}\n", std::min<size_t>(width, 80), cells...);
  };
  print_row("name", "type", "count", "offset");
  for (const frontend::arrays::Array& array : found.arrays) {
    print_row(array.name, array.type.name(), array.data.size() / array.type.bytes, array.offset);
  }
  return kDone;
}

}  // namespace

Action declare_tensors(CLI::App& app) {
  struct Arguments {
    std::filesystem::path source;
    std::filesystem::path folder = "testdata";
  };
  const auto arguments = std::make_shared<Arguments>();
  app.add_option("FILE.c", arguments->source, "C source or a header with arrays of numbers")->required()->type_name("");
  app.add_option("-o,--output", arguments->folder, "Where to write NAME.dat and NAME.csv (testdata)")
      ->type_name("FOLDER");
  return [arguments] { return extract(arguments->source, arguments->folder); };
}

}  // namespace itc::cli
