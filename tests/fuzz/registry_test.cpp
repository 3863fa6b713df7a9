#include "fuzz/registry.hpp"

#include <ATen/ATen.h>

#include <boost/test/unit_test.hpp>

#include "frontend/operator_list.hpp"
#include "frontend/operators/table.hpp"
#include "fuzz/growth.hpp"
#include "ir/error.hpp"

namespace itc::fuzz {
namespace {

int uses(const Registry& registry, std::string_view op) {
  int count = 0;
  for (uint64_t seed = 0; seed < 10; ++seed)
    count += std::ranges::count(Growth::grow(registry, seed).calls, op, &Call::op);
  return count;
}

BOOST_AUTO_TEST_SUITE(registry)

BOOST_AUTO_TEST_CASE(names_are_ours_or_pytorchs) {
  const Registry registry = Registry::standard();
  for (const char* name : {"arg", "arg_0", "arg_17"}) BOOST_TEST(registry.get(name).name == "arg");
  BOOST_TEST(registry.get("torch.matmul").name == "matmul");
  BOOST_TEST(registry.get("torch.add").name == "add");
  BOOST_TEST(registry.get("torch.nn.functional.relu").name == "relu");
  BOOST_TEST(registry.get("torch.relu").name == "relu");
  for (const char* name : {"", "arg_", "arg_x", "torch.", "torch.nothing", "numpy.add"}) {
    BOOST_CHECK_THROW(std::ignore = registry.get(name), UserError);
  }
}

BOOST_AUTO_TEST_CASE(weights_are_set_all_or_not_at_all) {
  Registry registry = Registry::standard();
  registry.set_weights({{"add", 2}, {"torch.mm", 3}});
  BOOST_TEST(registry.get("mm").weight == 3);
  for (const double weight : {0.0, -1.0, std::nan(""), HUGE_VAL}) {
    BOOST_CHECK_THROW(registry.set_weight("add", weight), UserError);
  }
  BOOST_CHECK_THROW(registry.set_weights({{"add", 5}, {"nothing", 1}}), UserError);
  BOOST_TEST(registry.get("add").weight == 2);
}

BOOST_AUTO_TEST_CASE(a_new_operator_is_chosen_by_its_weight) {
  Registry registry = Registry::standard();
  const Operator added{"halve", "", 1e-9, [](Growth& g) { g.call("mul.Tensor", {g.operand(), 0.5}); }};
  registry.add(added);
  BOOST_CHECK_THROW(registry.add(added), UserError);
  BOOST_TEST(uses(registry, "halve") == 0);
  registry.set_weight("halve", 1e9);
  BOOST_TEST(uses(registry, "halve") >= 10);
}

BOOST_AUTO_TEST_CASE(a_seed_gives_one_model) {
  const Registry registry = Registry::standard();
  BOOST_TEST(listing(Growth::grow(registry, 5)) == listing(Growth::grow(registry, 5)));
  BOOST_TEST(listing(Growth::grow(registry, 5)) != listing(Growth::grow(registry, 6)));
}

BOOST_AUTO_TEST_CASE(every_rule_of_the_importer_has_a_generator_that_works) {
  const Registry standard = Registry::standard();
  std::set<const frontend::Rule*> reached;
  for (const Operator& op : standard.list()) {
    if (!op.generate) continue;
    Registry alone;
    alone.add(op);
    for (uint64_t seed = 1; seed <= 3; ++seed) {
      const Model model = Growth::grow(alone, seed);
      const auto is_complex = [&](Ref ref) { return model[ref].samples[0].is_complex(); };
      for (const Call& call : model.calls) {
        const std::string name = call.target.substr(0, call.target.find('.'));
        const bool has_complex = std::ranges::any_of(operands_of(call), is_complex) || is_complex(call.results[0]);
        reached.insert(has_complex ? frontend::find_complex_rule(name) : frontend::find_rule(name));
      }
    }
  }
  for (const frontend::OperatorGroup& group : frontend::supported_operators()) {
    for (const std::string& name : group.names) {
      BOOST_TEST(reached.contains(frontend::find_rule(name)), "fuzz/generators has nothing for " << name);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace itc::fuzz
