#pragma once

#include <pullback/engine/named.h>

// Checks of arguments that must match. Each throws in the name of `op`.
namespace pullback {

void require_same_shape(const char* op, const Tensor& a, const Tensor& b);

/// The message has the names that only one side has. Both lists must be sorted.
void require_same_names(const char* op, const std::vector<std::string>& expected,
                        const std::vector<std::string>& given);

/// Each of `expected` must be given a `noun`, such as "gradient", of its own shape and type.
template <class T>
void require_alike(const char* op, const Named<T>& expected, const Tensors& given, const char* noun) {
  require_same_names(op, expected.names(), given.names());
  for (const auto& [name, model] : expected) {
    const Tensor& value = given[name];
    if (value.shape() == model.shape() && value.dtype() == model.dtype()) continue;
    fail(op, ": '", name, "' is ", model.dtype(), model.shape(), ", but its ", noun, " is ", describe(value));
  }
}

}  // namespace pullback
