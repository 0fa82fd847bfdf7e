#pragma once

#include <cmath>
#include <tuple>

#include <pullback/engine/error.h>
#include <pullback/engine/tensor.h>

// Host state whose size varies, as one float64 vector for a checkpoint. It may be made of numbers, enums,
// vectors, and structs with `members()`.
namespace pullback::packing {

template <class T>
void write(T& value, std::vector<double>& numbers) {
  if constexpr (requires { value.members(); }) {
    std::apply([&](auto&... members) { (write(members, numbers), ...); }, value.members());
  } else if constexpr (requires { value.size(); }) {
    numbers.push_back(static_cast<double>(value.size()));
    for (auto& item : value) write(item, numbers);
  } else {
    numbers.push_back(static_cast<double>(value));
  }
}

template <class T>
void read(T& value, std::span<const double>& numbers) {
  if constexpr (requires { value.members(); }) {
    std::apply([&](auto&... members) { (read(members, numbers), ...); }, value.members());
  } else if constexpr (requires { value.size(); }) {
    int64_t size = 0;
    read(size, numbers);
    if (size < 0 || size > std::ssize(numbers)) fail("the saved state is damaged");
    value.resize(size);
    for (auto& item : value) read(item, numbers);
  } else {
    if (numbers.empty()) fail("the saved state ends early");
    using Wide = std::conditional_t<std::is_floating_point_v<T>, T, int64_t>;
    if (std::is_integral_v<Wide> && !(std::fabs(numbers[0]) <= 0x1p53)) fail("the saved state is damaged");
    value = static_cast<T>(static_cast<Wide>(numbers[0]));
    numbers = numbers.subspan(1);
  }
}

template <class T>
Tensor pack(T value) {
  std::vector<double> numbers;
  write(value, numbers);
  return tensor(numbers);
}

template <class T>
T unpack(const Tensor& packed) {
  std::span<const double> numbers = packed.data<double>();
  T value{};
  read(value, numbers);
  if (!numbers.empty()) fail("the saved state is too long");
  return value;
}

}  // namespace pullback::packing
