#pragma once

#include <pullback/nn/mlp.h>

namespace pullback::bench {

struct GemmShape {
  int64_t m, n, k;
};

/// A network, and the rows that pass through it at once.
struct NetworkShape {
  std::vector<int64_t> sizes;  ///< The inputs, each hidden layer's width, and the outputs
  Activation activation;
  int64_t rows;

  Mlp mlp() const {
    return {"net", sizes.front(), {sizes.begin() + 1, sizes.end() - 1}, sizes.back(), activation};
  }
  /// "3-64-64-1/relu/256"
  std::string name() const;
};

/// The sizes at which rows run. A family with none has no rows.
struct Shapes {
  std::vector<GemmShape> gemms{}, ladders{};
  std::vector<int64_t> elements{}, envs{};
  std::vector<NetworkShape> updates{}, ablations{}, policies{};
  bool has_fixed_rows = false;  ///< Whether to add those that have no size to choose

  static Shapes defaults(Device device);
  /// Takes one of the flags in `kHelp`. Throws `InputError` if it is unknown or out of range.
  void add_flag(std::string_view flag);

  static const char* const kHelp;
};

}  // namespace pullback::bench
