#include "ir/lir/saved_model.hpp"

#include <boost/test/unit_test.hpp>
#include <fstream>
#include <set>
#include <sstream>

#include "driver/device/process.hpp"
#include "ir/error.hpp"
#include "ir/lir/interpreter.hpp"
#include "tests/lir_support/random_program.hpp"

namespace itc::lir::testing {
namespace {

namespace fs = std::filesystem;

std::string content_of(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file, std::ios::binary).rdbuf();
  return text.str();
}

/// All outputs for the first stored sample, joined.
std::string results_of(const SavedModel& model) {
  std::string joined;
  for (const Result& result : Interpreter(model.program).run(model.samples.at(0)))
    joined.append(reinterpret_cast<const char*>(result.data.data()), result.data.size());
  return joined;
}

SavedModel random_model(uint64_t seed) {
  SavedModel model{.name = "random", .target = "generic", .program = random_nodes(seed, operator_names(), 2)};
  model.samples = {random_inputs(model.program, 3)};
  return model;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(saved_model)

BOOST_AUTO_TEST_CASE(every_operator_survives_saving) {
  const device::TemporaryFolder folder;
  for (uint64_t seed = 0; seed < 5; ++seed) {
    const SavedModel model = random_model(seed);
    save(model, folder.path() / "model.itc");
    BOOST_TEST((results_of(load(folder.path() / "model.itc")) == results_of(model)));
  }
}

BOOST_AUTO_TEST_CASE(a_file_of_each_version_opens_whole) {
  for (const std::string name : {"version1", "version2"}) {
    const fs::path released = ITC_SOURCE_DIR "/tests/ir/lir/released";
    const SavedModel model = load(released / (name + ".itc"));
    BOOST_TEST(model.name == name);
    BOOST_TEST(model.target == "cortex-m4");
    BOOST_TEST((model.images == ImageOptions{{256}, {224, 200}, Interpolation::Bicubic, 255, {0.5, 0.25, 1}, {2}}));
    BOOST_TEST((model.column_names == std::vector<std::string>{"x", "y"}));
    std::set<std::string_view> operators;
    for (const Node& node : model.program.nodes) operators.insert(name_of(node.op));
    BOOST_TEST(operators.size() == 21);
    BOOST_TEST((results_of(model) == content_of(released / (name + ".outputs"))));
  }
}

BOOST_AUTO_TEST_CASE(a_later_version_asks_for_an_update) {
  const device::TemporaryFolder folder;
  const fs::path file = folder.path() / "model.itc";
  save(random_model(0), file);
  std::fstream(file, std::ios::in | std::ios::out | std::ios::binary).seekp(8).put(99);
  BOOST_CHECK_EXCEPTION(std::ignore = load(file), UserError, [](const UserError& error) {
    return std::string(error.what()).find("format version 99") != std::string::npos;
  });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace itc::lir::testing
