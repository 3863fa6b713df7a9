#include "export/onnx/model_file.hpp"

#include <ATen/ATen.h>

#include <boost/test/unit_test.hpp>

#include "driver/device/process.hpp"
#include "ir/error.hpp"
#include "tests/export/onnx/shared_runtime.hpp"

namespace itc::onnx_export {
namespace {

BOOST_AUTO_TEST_SUITE(model_file)

BOOST_AUTO_TEST_CASE(constants_beyond_the_limit_go_to_a_second_file) {
  const at::Tensor a = at::arange(3000, at::kFloat);
  const at::Tensor b = a.flip(0).square();
  Builder builder;
  const Id x = builder.input("x", at::kFloat, fixed({3000}));
  const Id y = builder.add("Add", {builder.add("Mul", {x, builder.constant(a)}), builder.constant(b)});
  builder.output("y", {builder.reshape(y, {3, 1000}), at::kFloat, fixed({3, 1000})});
  const device::TemporaryFolder folder;
  const std::filesystem::path file = folder.path() / "model.onnx";
  save(builder.model(), file);
  BOOST_TEST(!exists(folder.path() / "model.onnx.data"));
  save(builder.model(), file, 20'000);
  BOOST_TEST(file_size(file) < 1000);
  BOOST_TEST(shared_runtime().run(file, {{at::ones({3000})}})[0][0].flatten().equal(a + b));
}

BOOST_AUTO_TEST_CASE(a_faulty_model_is_our_error) {
  const device::TemporaryFolder folder;
  for (const std::string_view op : {"Not", "NoSuchOperator"}) {
    Builder builder;
    builder.output("y", {builder.add(op, {builder.input("x", at::kFloat, fixed({2}))}), at::kFloat, fixed({2})});
    BOOST_CHECK_THROW(save(builder.model(), folder.path() / "model.onnx"), InternalError);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace itc::onnx_export
