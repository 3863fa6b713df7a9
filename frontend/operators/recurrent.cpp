#include "frontend/operators/table.hpp"

namespace itc::frontend {
namespace {

int64_t directions(const Call& call) { return call.flag("bidirectional") ? 2 : 1; }

int64_t parameters_per_cell(const Call& call) { return call.flag("has_biases") ? 4 : 2; }

/// An LSTM with projections has more parameters, and is unrolled.
bool is_plain(const Call& call) {
  return std::ssize(tensors_in(*call.find("params"))) ==
         call.integer("num_layers") * directions(call) * parameters_per_cell(call);
}

Values recurrent(Call& call) {
  supported_if(call.has("input"), "packed sequences have sizes that depend on the data; pad them instead");
  const bool is_lstm = call.name() == "lstm";
  const Values states = call.values("hx");
  const Values parameters = call.values("params");
  call.describe(is_lstm ? "LSTM" : "GRU", {{"input_size", call[0].size(-1)},
                                           {"hidden_size", states[0].size(-1)},
                                           {"num_layers", call.integer("num_layers")},
                                           {"bias", call.flag("has_biases")},
                                           {"batch_first", call.flag("batch_first")},
                                           {"bidirectional", call.flag("bidirectional")}});
  const auto steps_first = [&](const Value& x) { return call.flag("batch_first") ? transpose(x, 0, 1) : x; };
  Value x = steps_first(call[0]);
  // LibTorch's LSTM does not check this.
  supported_if(states[0].size(1) == x.size(1), "its state has another batch size than its input");
  Values last_hidden;
  Values last_cell;
  for (int64_t layer = 0; layer < call.integer("num_layers"); ++layer) {
    Values sequences;
    for (int64_t direction = 0; direction < directions(call); ++direction) {
      const int64_t cell = layer * directions(call) + direction;
      const auto weights = [&](int64_t which) {
        const int64_t first = cell * parameters_per_cell(call) + which;
        return weights_from(parameters[first], call.flag("has_biases") ? parameters[first + 2] : Value());
      };
      Values operands = {x};
      for (const Value& state : states) operands.push_back(squeeze(slice(state, 0, cell, 1), 0));
      using enum hir::Recurrent::Cell;
      const Values results =
          emit_all(hir::Recurrent{is_lstm ? Lstm : Gru, direction == 1, weights(0), weights(1)}, operands);
      sequences.push_back(results[0]);
      last_hidden.push_back(slice(results[0], 0, direction == 1 ? 0 : x.size(0) - 1, 1));
      if (is_lstm) last_cell.push_back(unsqueeze(results[1], 0));
    }
    x = concat(sequences, 2);
  }
  return {steps_first(x), concat(last_hidden, 0), is_lstm ? concat(last_cell, 0) : Value()};
}

}  // namespace

Rules recurrent_rules() { return {{"lstm gru", recurrent, is_plain}}; }

}  // namespace itc::frontend
