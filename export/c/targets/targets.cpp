#include <fmt/ranges.h>

#include <algorithm>

#include "export/c/emit.hpp"
#include "export/c/target.hpp"
#include "export/c/targets/cortex_m4/kernels.hpp"
#include "ir/error.hpp"

namespace itc::c {
namespace {

const std::vector<Target>& all_targets() {
  static const std::vector<Target> targets = {
      {.name = "generic", .alignment = 16, .code_size = 2, .reports_cycles = false},
      {.name = "cortex-m0"},
      {.name = "cortex-m4", .kernels = m4::kernels},
      {.name = "cortex-m55"},
      {.name = "rv32imc"},
      {.name = "aarch64", .reports_cycles = false},
      {.name = "x86-avx2", .reports_cycles = false},
      {.name = "x86-avx512", .reports_cycles = false},
  };
  return targets;
}

}  // namespace

const Target& find_target(std::string_view name) {
  const auto found = std::ranges::find(all_targets(), name == "host" ? host_target() : name, &Target::name);
  if (found == all_targets().end()) {
    throw UserError("there is no target '{}': choose one of {} or host", name, fmt::join(target_names(), ", "));
  }
  return *found;
}

std::vector<std::string_view> target_names() {
  std::vector<std::string_view> names;
  for (const Target& target : all_targets()) names.push_back(target.name);
  return names;
}

std::string_view host_target() {
#if defined(__aarch64__)
  return "aarch64";
#elif defined(__x86_64__)
  if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw")) return "x86-avx512";
  return __builtin_cpu_supports("avx2") ? "x86-avx2" : "generic";
#else
  return "generic";
#endif
}

}  // namespace itc::c
