#include "frontend/files/pickle.hpp"

#include <ATen/ATen.h>

#include <boost/test/unit_test.hpp>
#include <string_view>

#include "ir/error.hpp"

namespace itc::frontend {
namespace {

using namespace std::string_view_literals;
using Kind = Pickled::Kind;

/// Python's pickle.dumps({"a": [1, -300, 2**40], "b": (0.5, True, None)}, 2).
constexpr std::string_view kPlain =
    "\x80\x02}q\x00(X\x01\x00\x00\x00"
    "aq\x01]q\x02(K\x01J\xd4\xfe\xff\xff\x8a\x06\x00\x00\x00\x00\x00\x01"
    "eX\x01\x00\x00\x00"
    "bq\x03G?\xe0\x00\x00\x00\x00\x00\x00\x88N\x87q\x04u."sv;

const Pickled& read(Unpickler& unpickler, std::string_view bytes) {
  return unpickler.read(bytes, [](const std::string&, int64_t size) { return at::zeros({size}, at::kByte); });
}

BOOST_AUTO_TEST_CASE(reads_plain_data) {
  Unpickler unpickler;
  const Pickled& dict = read(unpickler, kPlain);
  BOOST_TEST(dict.find("a")->integers() == (Shape{1, -300, int64_t{1} << 40}));
  const std::vector<Pickled*>& tuple = dict.find("b")->items;
  BOOST_TEST(tuple.at(0)->real == 0.5);
  BOOST_TEST((tuple.at(1)->kind == Kind::Bool && tuple.at(2)->kind == Kind::None));
  BOOST_TEST(dict.find("c") == nullptr);
}

BOOST_AUTO_TEST_CASE(a_call_stays_data) {
  Unpickler unpickler;
  const Pickled& call = read(unpickler,
                             "\x80\x02"
                             "cshapes\nCircle\nK\x07\x85R."sv);
  BOOST_TEST(call.text == "shapes.Circle");
  BOOST_TEST(call.integers() == Shape{7});
}

BOOST_AUTO_TEST_CASE(refuses_every_prefix_and_each_malformed_stack) {
  Unpickler unpickler;
  for (size_t size = 0; size < kPlain.size(); ++size)
    BOOST_CHECK_THROW(read(unpickler, kPlain.substr(0, size)), UserError);
  for (const std::string_view bytes :
       {"."sv, "h\x05."sv, "Ne."sv, "N(00t."sv, "NR."sv, "X\xff\xff\xff\xff."sv, "NQ."sv, "Nr\xff\xff\xff\x7f."sv}) {
    BOOST_CHECK_THROW(read(unpickler, bytes), UserError);
  }
}

BOOST_AUTO_TEST_CASE(a_view_must_lie_within_its_storage) {
  const at::Tensor bytes = at::arange(6, at::kFloat).view(at::kByte);
  BOOST_TEST(view_storage(bytes, at::kFloat, {2, 2}, {1, 3}, 1).flatten().equal(at::tensor({1.F, 4.F, 2.F, 5.F})));
  for (const at::Tensor& storage : {bytes, storage_without_data(bytes.numel())}) {
    BOOST_CHECK_THROW((void)view_storage(storage, at::kFloat, {2, 2}, {1, 3}, 2), UserError);
    BOOST_CHECK_THROW((void)view_storage(storage, at::kFloat, {2}, {-1}, 2), UserError);
    BOOST_CHECK_THROW((void)view_storage(storage, at::kFloat, {2}, {INT64_MAX}, 1), UserError);
    BOOST_CHECK_THROW((void)view_storage(storage, at::kFloat, {1 << 20, 1 << 20}, {0, 0}, 0), UserError);
  }
}

}  // namespace
}  // namespace itc::frontend
