#pragma once

#include <iostream>

#include <nlohmann/json.hpp>

#include <pullback/engine/named.h>
#include <pullback/engine/support/names.h>
#include <pullback/kernels/error.h>

// What several commands share.
namespace pullback::cli {

/// Takes numbers, and vectors of float64.
inline nlohmann::json to_json(const Tensors& values) {
  nlohmann::json object = nlohmann::json::object();
  for (const auto& [name, value] : values) {
    if (value.rank() > 0) {
      object[name] = value.to_vector<double>();
    } else if (is_float(value.dtype())) {
      object[name] = value.item();
    } else {
      object[name] = value.data<int64_t>()[0];
    }
  }
  return object;
}

inline void print_json(const nlohmann::json& object) {
  std::cout << object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << '\n';
}

}  // namespace pullback::cli
