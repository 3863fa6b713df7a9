#include "tests/export/c/check.hpp"

#include <boost/test/unit_test.hpp>
#include <numeric>

#include "driver/device/harness.hpp"
#include "driver/device/process.hpp"
#include "tests/lir_support/random_program.hpp"

namespace itc::c::testing {

Source check_c(const lir::Program& program, Options options, device::Toolchain toolchain) {
  if (options.name.empty()) options.name = "model";
  Source source = emit(program, options);
  const device::TemporaryFolder folder;
  write_file(folder.path() / (options.name + ".c"), source.code);
  write_file(folder.path() / (options.name + ".h"), source.header);
  std::vector<std::vector<lir::Bytes>> samples;
  for (const uint64_t seed : {0, 1, 2, 3, 4}) samples.push_back(lir::testing::random_inputs(program, seed));
  toolchain.strict = true;
  const device::Verdict verdict =
      device::verify({options.name, options.target, program}, folder.path(), samples, toolchain);
  BOOST_TEST(!verdict.mismatch, verdict.ran_on << ": " << verdict.mismatch.value_or(""));
  if (toolchain.optimization == "-O2" && toolchain.compiler != device::Toolchain::Compiler::Clang) {
    BOOST_TEST(verdict.stack_bytes.value_or(0) <= source.cost.stack_bytes);
    BOOST_TEST(verdict.flash_bytes.value_or(0) <= source.cost.flash_bytes);
  }
  return source;
}

std::vector<uint64_t> seeds(int count) {
  const auto& suite = boost::unit_test::framework::master_test_suite();
  std::vector<uint64_t> list(suite.argc > 1 ? std::stoi(suite.argv[1]) : count);
  std::iota(list.begin(), list.end(), 1);
  return list;
}

}  // namespace itc::c::testing
