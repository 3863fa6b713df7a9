#pragma once

// The standard operators, by family. A generator may assume nothing about its operands that it does not ask for, but
// need not be always right: what PyTorch rejects is tried again.

#include <string>

#include "fuzz/growth.hpp"
#include "fuzz/registry.hpp"

namespace itc::fuzz {

void add_arithmetic(Registry& registry);
void add_activations(Registry& registry);
void add_layout(Registry& registry);
void add_products(Registry& registry);
void add_windows(Registry& registry);
void add_reductions(Registry& registry);
void add_selections(Registry& registry);
void add_spectra(Registry& registry);
void add_rarities(Registry& registry);

/// Registers torch.NAME.
inline void add_torch(Registry& registry, const std::string& name, double weight, Generator generate) {
  registry.add({name, "torch." + name, weight, std::move(generate)});
}

/// Registers torch.nn.functional.NAME.
inline void add_functional(Registry& registry, const std::string& name, double weight, Generator generate) {
  registry.add({name, "torch.nn.functional." + name, weight, std::move(generate)});
}

/// Registers torch.Tensor.NAME.
inline void add_method(Registry& registry, const std::string& name, double weight, Generator generate) {
  registry.add({name, "torch.Tensor." + name, weight, std::move(generate)});
}

}  // namespace itc::fuzz
