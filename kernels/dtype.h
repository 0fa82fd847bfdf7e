#pragma once

#include <cstdint>
#include <type_traits>

#include <pullback/kernels/portable.h>

namespace pullback {

using std::int32_t;
using std::int64_t;
using std::uint32_t;
using std::uint64_t;

/// What a float32 product rounds its operands to. Its sums and its result are float32 either way.
enum class Precision : std::uint8_t { float32, bfloat16 };

/// The type of a tensor's elements. uint8 is for storing images: it is moved, compared and cast, but not
/// added.
enum class DType : std::uint8_t { float32, float64, int32, int64, boolean, uint8 };

namespace detail {
template <class T>
inline constexpr bool is_element =
    std::is_same_v<T, float> || std::is_same_v<T, double> || std::is_same_v<T, int32_t> ||
    std::is_same_v<T, int64_t> || std::is_same_v<T, bool> || std::is_same_v<T, std::uint8_t>;
}

/// `dtype_of<float>` is `DType::float32`.
template <class T, class = std::enable_if_t<detail::is_element<T>>>
inline constexpr DType dtype_of = std::is_same_v<T, float>     ? DType::float32
                                  : std::is_same_v<T, double>  ? DType::float64
                                  : std::is_same_v<T, int32_t> ? DType::int32
                                  : std::is_same_v<T, int64_t> ? DType::int64
                                  : std::is_same_v<T, bool>    ? DType::boolean
                                                               : DType::uint8;

PULLBACK_SHARED constexpr bool is_float(DType dtype) {
  return dtype == DType::float32 || dtype == DType::float64;
}
PULLBACK_SHARED constexpr bool is_integer(DType dtype) {
  return dtype == DType::int32 || dtype == DType::int64;
}

/// The bytes of one element.
PULLBACK_SHARED constexpr int64_t size_of(DType dtype) {
  return dtype >= DType::boolean ? 1 : dtype == DType::float32 || dtype == DType::int32 ? 4 : 8;
}

/// As NumPy spells it.
constexpr const char* name_of(DType dtype) {
  constexpr const char* names[] = {"float32", "float64", "int32", "int64", "bool", "uint8"};
  return names[static_cast<int>(dtype)];
}

}  // namespace pullback
