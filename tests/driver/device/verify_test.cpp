#include "driver/device/verify.hpp"

#include <boost/test/unit_test.hpp>

#include "driver/device/harness.hpp"
#include "driver/device/process.hpp"
#include "ir/error.hpp"
#include "ir/lir/elements.hpp"
#include "tests/lir_support/random_program.hpp"

namespace itc::device {
namespace {

constexpr std::string_view kHeader = R"(#include <stdint.h>
#define MODEL_ARENA_BYTES 9
#define MODEL_ARENA_ALIGNMENT 4
int8_t* model_input0(void* arena);
int model_run(void* arena);
const int8_t* model_output0(const void* arena);
)";

/// Verifies hand-written C against a program that copies four bytes. `extra` runs after the copy.
Verdict verify_copy(const std::string& target, std::string_view extra, const Toolchain& toolchain = {}) {
  lir::testing::ProgramMaker maker(0);
  const Quantizer bytes{.min = -128, .max = 127, .bits = 8};
  maker.node(lir::Copy{{4}, {0, {1}}}, {maker.input({4}, bytes)}, {4}, bytes);
  const lir::SavedModel model{"model", target, maker.finish()};
  const TemporaryFolder folder;
  write_file(folder.path() / "model.h", kHeader);
  write_file(folder.path() / "model.c", fmt::format(R"(#include "model.h"
int8_t* model_input0(void* arena) {{ return arena; }}
const int8_t* model_output0(const void* arena) {{ return (const int8_t*)arena + 4; }}
int model_run(void* arena) {{
  volatile int8_t* a = arena;
  for (int i = 0; i < 4; ++i) a[4 + i] = a[i];
  {}
  return 0;
}})",
                                                    extra));
  return verify(model, folder.path(), default_inputs(model), toolchain);
}

void expect_mismatch(const Verdict& verdict, std::string_view words) {
  const std::string found = verdict.mismatch.value_or("no mismatch");
  BOOST_TEST(found.find(words) != std::string::npos, found);
}

}  // namespace

BOOST_AUTO_TEST_CASE(right_code_passes_on_every_target_with_both_compilers) {
  for (const char* target : {"generic", "x86-avx2", "aarch64", "cortex-m0", "cortex-m4", "cortex-m55", "rv32imc"}) {
    for (const auto compiler : {Toolchain::Compiler::Gcc, Toolchain::Compiler::Clang}) {
      const Verdict verdict = verify_copy(target, "", {.compiler = compiler, .strict = true});
      BOOST_TEST(!verdict.mismatch, target << ": " << verdict.mismatch.value_or(""));
      BOOST_TEST(verdict.arena_bytes == 9);
    }
  }
}

BOOST_AUTO_TEST_CASE(wrong_code_is_caught) {
  for (const char* target : {"generic", "cortex-m4", "rv32imc"}) {
    expect_mismatch(verify_copy(target, "a[6] ^= 1;"), "element 2 of output 0 (layer copy0)");
    expect_mismatch(verify_copy(target, "a[9] ^= 1;"), "outside its arena");
    expect_mismatch(verify_copy(target, "__builtin_trap();"), "did not run to its end");
  }
  expect_mismatch(verify_copy("generic", "a[-1] ^= 1;"), "outside its arena");
  expect_mismatch(verify_copy("generic", "a[4] += a[8];"), "element 0");
  expect_mismatch(verify_copy("generic", "if (a[0] == 127) return 1;"), "the C returned 1");
  expect_mismatch(verify_copy("generic", "nonsense"), "does not build");
  expect_mismatch(verify_copy("generic", "a[8] = a[9];", {.sanitize = true}), "AddressSanitizer");
  expect_mismatch(verify_copy("cortex-m0", "a[8] = (int8_t)*(volatile int32_t*)(a + (a[0] & 2 ? 1 : 2));"), "fault");
}

BOOST_AUTO_TEST_CASE(stack_and_flash_are_measured) {
  constexpr std::string_view kUses =
      "static const int8_t table[{}] = {{1}}; volatile int8_t local[400]; local[0] = table[a[0] & 127]; a[8] = "
      "local[0];";
  // The second table is too large for the Cortex-M4's own board.
  for (const auto& [target, size] : {std::pair{"cortex-m4", 5000}, {"cortex-m4", 17000000}, {"rv32imc", 5000}}) {
    const Verdict verdict = verify_copy(target, fmt::format(kUses, size));
    BOOST_TEST_REQUIRE(!verdict.mismatch, verdict.mismatch.value_or(""));
    BOOST_TEST((verdict.stack_bytes >= 400 && verdict.stack_bytes < 450), *verdict.stack_bytes);
    BOOST_TEST((verdict.flash_bytes > size && verdict.flash_bytes < size + 150), *verdict.flash_bytes);
  }
}

BOOST_AUTO_TEST_CASE(x86_can_run_under_the_emulator) {
  const Verdict verdict = verify_copy("x86-avx2", "", {.emulated_cpu = "Haswell"});
  BOOST_TEST(!verdict.mismatch, verdict.mismatch.value_or(""));
  BOOST_TEST(verdict.ran_on.ends_with("qemu-x86_64 (Haswell)"));
  BOOST_TEST(!verdict.microseconds);
}

BOOST_AUTO_TEST_CASE(a_missing_tool_is_named_with_its_package) {
  const std::string path = std::getenv("PATH");
  setenv("PATH", "/nonexistent", 1);
  const std::string found = obstacle("cortex-m4").value_or("");
  BOOST_CHECK_THROW(verify_copy("cortex-m4", ""), UserError);
  setenv("PATH", path.c_str(), 1);
  BOOST_TEST(found.find("apt-get install gcc-arm-none-eabi") != std::string::npos);
}

BOOST_AUTO_TEST_CASE(a_program_that_hangs_is_stopped) {
  const TemporaryFolder folder;
  BOOST_TEST(run_program({"sleep", "60"}, folder.path(), std::chrono::seconds(0)).value_or("") ==
             "sleep did not end within 0 s");
}

BOOST_AUTO_TEST_CASE(default_token_ids_stay_within_those_of_the_stored_samples) {
  lir::SavedModel model{.samples = {{lir::encode(std::vector<int64_t>{7, 3, 90}, 4)}}};
  model.program.tensors.push_back({.shape = {3}});
  model.program.inputs.push_back({.meaning = lir::Meaning::Integer, .shape = {3}});
  const auto samples = default_inputs(model);
  BOOST_TEST(samples.size() > 4);
  for (const auto& sample : samples) {
    for (const int64_t id : lir::decode(sample[0], 4)) BOOST_TEST((id >= 3 && id <= 90));
  }
}

}  // namespace itc::device
