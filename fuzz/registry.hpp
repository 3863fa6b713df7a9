#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace itc::fuzz {

class Growth;

/// Adds one use of an operator to a growing model. If PyTorch rejects it, the model stays as it was.
using Generator = std::function<void(Growth&)>;

struct Operator {
  std::string name;        ///< Such as "relu".
  std::string torch_name;  ///< Such as "torch.nn.functional.relu".
  double weight = 1;       ///< How often it is chosen, relative to the others.
  Generator generate;      ///< Empty for the two leaves, `arg` and `constant`, whose weights decide among operands.
};

/// Operators' names with their weights. Of two for one operator, the later counts.
using Weights = std::vector<std::pair<std::string, double>>;

/// The operators that random graphs are made of. Each method throws UserError for a name or weight that it cannot use.
class Registry {
 public:
  /// A registry of only the leaves.
  Registry();
  /// A registry of every operator that the importer knows.
  [[nodiscard]] static Registry standard();

  void add(Operator op);

  /// Takes the registry's name or PyTorch's. `arg_0`, `arg_1`... all name `arg`.
  [[nodiscard]] const Operator& get(std::string_view name) const { return operators_[position_of(name)]; }
  [[nodiscard]] const std::vector<Operator>& list() const { return operators_; }

  void set_weight(std::string_view name, double weight);
  /// Sets all of them, or none.
  void set_weights(const Weights& weights);

 private:
  [[nodiscard]] size_t position_of(std::string_view name) const;

  std::vector<Operator> operators_;
};

}  // namespace itc::fuzz
