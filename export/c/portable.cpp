#include "export/c/portable.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "export/c/cut.hpp"
#include "export/c/text.hpp"
#include "ir/error.hpp"
#include "ir/overloaded.hpp"

namespace itc::c {
namespace {

/// On a Cortex-M4.
Profile portable_profile(std::string_view kernel) {
  static const std::map<std::string_view, Profile> profiles = {
      {"add", {440, 96, 30}},          {"compact", {240, 64, 8}},
      {"compare", {400, 96, 24}},      {"conv", {1500, 256, 70, 5}},
      {"copy", {300, 80, 6}},          {"depthwise", {800, 160, 40, 11}},
      {"divide", {480, 176, 130}},     {"extreme", {200, 64, 12, 8}},
      {"fill", {60, 32, 3}},           {"gather", {240, 64, 14}},
      {"matmul", {1500, 288, 60, 6}},  {"matvec", {500, 112, 40, 9}},
      {"multiply", {440, 96, 30}},     {"normalize", {1000, 208, 75}},
      {"pool", {1000, 224, 30, 14}},   {"recurrent", {2400, 288, 400, 20}},
      {"resample", {300, 80, 30, 10}}, {"rescale", {260, 64, 26}},
      {"select", {400, 96, 14}},       {"softmax", {800, 192, 60}},
      {"sum", {240, 64, 30, 8}},       {"table", {200, 48, 24}},
      {"unique", {600, 80, 200}},
  };
  return profiles.at(kernel);
}

int64_t terms_per_output(const Site& site) {
  return std::visit(Overloaded{
                        [&](const lir::Conv& op) { return site.input(1).count() / op.out_channels; },
                        [](const lir::MatMul& op) { return op.depth; },
                        [](const lir::Pool& op) { return op.rows.kernel * op.columns.kernel; },
                        [](const lir::Resample& op) { return op.taps; },
                        [](const lir::Reduce& op) { return op.axis.length; },
                        [](const lir::Recurrent& op) { return op.hidden; },
                        [](const auto&) { return int64_t{0}; },
                    },
                    site.node.op);
}

/// Turns a call on whole tensors into one on a row, whose function has the same parameters.
void make_row_call(lir::KernelCall& call) {
  if (call.kernel.ends_with("pool")) call.arguments.pop_back();
  call.kernel += "_row";
}

std::string c_integer(int64_t value) {
  return std::in_range<int32_t>(value) ? fmt::format("{}", value) : fmt::format("INT64_C({})", value);
}

/// `prepare` may change each of the portable calls, and says what it takes.
Kernel kernel_of_calls(const Site& site, const std::function<Profile(lir::KernelCall&)>& prepare) {
  const bool by_rows = row_window(site.node.op) != nullptr;
  Kernel kernel{.rows = by_rows ? 1 : 0, .lead = by_rows ? std::nullopt : std::optional<int64_t>(0)};
  // A copy's loops promise the compiler that nothing overlaps.
  if (std::holds_alternative<lir::Copy>(site.node.op)) kernel.lead.reset();
  for (lir::KernelCall& call : lir::portable_calls(site.program, site.node)) {
    const Profile profile = prepare(call);
    const double per_output =
        profile.cycles_per_output + profile.cycles_per_term * static_cast<double>(terms_per_output(site));
    kernel.cycles =
        std::max<int64_t>(kernel.cycles, 40 + std::llround(per_output * static_cast<double>(site.output().count())));
    kernel.flash_bytes += profile.code_bytes;
    kernel.stack_bytes = std::max(kernel.stack_bytes, profile.stack_bytes);
    kernel.scratch_bytes = std::max(kernel.scratch_bytes, call.scratch_bytes);
    kernel.can_fail = kernel.can_fail || call.can_fail;
    for (const lir::KernelCall::Argument& argument : call.arguments) {
      if (const auto* array = std::get_if<lir::KernelCall::Array>(&argument))
        kernel.flash_bytes += std::ssize(array->data);
      if (const auto* x = std::get_if<lir::KernelCall::Input>(&argument)) {
        kernel.flash_bytes += std::ssize(site.program.tensors[x->tensor].data);
      }
    }
  }
  kernel.write = [=](Unit& unit, const Operands& operands) {
    std::string statements;
    for (lir::KernelCall& call : lir::portable_calls(site.program, site.node)) {
      const int64_t code_bytes = prepare(call).code_bytes;
      if (by_rows) make_row_call(call);
      statements += write_call(unit, site, operands, call, code_bytes);
    }
    return statements;
  };
  return kernel;
}

}  // namespace

std::string write_call(Unit& unit, const Site& site, const Operands& operands, const lir::KernelCall& call,
                       int64_t code_bytes) {
  using Call = lir::KernelCall;
  const auto position = [](const std::vector<lir::TensorId>& ids, lir::TensorId id) {
    return std::ranges::find(ids, id) - ids.begin();
  };
  std::vector<std::string> parameters;
  std::vector<std::string> forwarded = {"&params"};
  std::vector<std::string> passed;
  const auto pass = [&](std::string_view qualifier, std::string value) {
    forwarded.push_back(fmt::format("p{}", passed.size()));
    parameters.push_back(fmt::format("{}void *{}", qualifier, forwarded.back()));
    passed.push_back(std::move(value));
  };
  for (const Call::Argument& argument : call.arguments) {
    std::visit(Overloaded{
                   [&](const Call::Input& x) { pass("const ", operands.input(position(site.node.inputs, x.tensor))); },
                   [&](const Call::Output& y) { pass("", operands.outputs[position(site.node.outputs, y.tensor)]); },
                   [&](const Call::Array& array) { pass("const ", unit.constant(array.data)); },
                   [&](const Call::Scratch&) { pass("", operands.scratch); },
                   [&](const Call::Null&) { forwarded.emplace_back("NULL"); },
               },
               argument);
  }
  std::vector<std::string> fields;
  fields.reserve(call.fields.size());
  for (const auto& [designator, value] : call.fields)
    fields.push_back(fmt::format(".{} = {}", designator, c_integer(value)));

  unit.include(call.header);
  const std::string_view type = std::string_view(call.kernel).substr(0, call.kernel.rfind("_row"));
  const std::string name =
      unit.define(call.kernel + "_for",
                  fill_template("specialized", {{"result", call.can_fail ? "int" : "void"},
                                                {"return", call.can_fail ? "return " : ""},
                                                {"parameters", fmt::to_string(fmt::join(parameters, ", "))},
                                                {"type", std::string(type)},
                                                {"fields", fmt::to_string(fmt::join(fields, ", "))},
                                                {"kernel", call.kernel},
                                                {"arguments", fmt::to_string(fmt::join(forwarded, ", "))}}),
                  code_bytes);
  const std::string expression = fmt::format("{}({})", name, fmt::join(passed, ", "));
  return call.can_fail ? fmt::format("if ({} != 0) return 1;\n", expression) : expression + ";\n";
}

Kernel portable_kernel(const Site& site, const Target& target) {
  return kernel_of_calls(
      site, [code_size = target.code_size, slowness = target.portable_cycles](lir::KernelCall& call) {
        const Profile profile = portable_profile(call.kernel);
        return Profile{std::llround(static_cast<double>(profile.code_bytes) * code_size), profile.stack_bytes,
                       profile.cycles_per_output * slowness, profile.cycles_per_term * slowness};
      });
}

Kernel variant_kernel(const Site& site, const std::string& name, const std::string& header, const Profile& profile,
                      const std::function<void(lir::KernelCall&)>& adapt) {
  return kernel_of_calls(site, [=](lir::KernelCall& call) {
    call.kernel = name;
    call.header = header;
    if (adapt) adapt(call);
    return profile;
  });
}

}  // namespace itc::c
