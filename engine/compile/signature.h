#pragma once

#include <tuple>

#include <pullback/engine/named.h>

// Finds the tensors in a compiled function's arguments and result.
namespace pullback::detail {

/// Tells `visitor` of each tensor in `value`, and of each number that decides its structure.
template <class T, class Visitor>
void walk(T& value, Visitor& visitor) {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Plain, Tensor>) {
    visitor.number(value.defined());
    if (value.defined()) visitor.tensor(value);
  } else if constexpr (std::is_integral_v<Plain> || std::is_enum_v<Plain>) {
    visitor.number(static_cast<int64_t>(value));
  } else if constexpr (std::is_same_v<Plain, Tensors>) {
    visitor.number(static_cast<int64_t>(value.size()));
    for (auto& [name, tensor] : value) {
      visitor.number(static_cast<int64_t>(std::hash<std::string>()(name)));
      walk(tensor, visitor);
    }
  } else if constexpr (requires(Plain plain) { plain.members(); }) {
    auto members = const_cast<Plain&>(value).members();
    walk(members, visitor);
  } else if constexpr (requires { std::tuple_size<Plain>::value; }) {
    std::apply([&](auto&... members) { (walk(members, visitor), ...); }, value);
  } else {
    static_assert(
        requires { value.begin(); },
        "A compiled function takes and returns tensors, integers, and containers of them. "
        "Pass a float as a Tensor, and capture a Variable.");
    visitor.number(std::ssize(value));
    for (auto& element : value) walk(element, visitor);
  }
}

template <class T, class F>
void for_each_tensor(T& value, F f) {
  struct {
    F& tensor;
    static void number(int64_t) {}
  } visitor{f};
  walk(value, visitor);
}

/// One call's tensors, and everything about the call that a plan depends on.
struct Signature {
  std::vector<const Tensor*> tensors;
  std::vector<int64_t> key;
  bool any_tracked = false;

  void clear() {
    tensors.clear();
    key.clear();
    any_tracked = false;
  }
  void number(int64_t value) { key.push_back(value); }
  void tensor(const Tensor& value);
  bool must_run_inline() const;
};

/// What an argument becomes when the function runs inline: like a placeholder, a tensor of its own that
/// `grad` can be taken with respect to.
Tensor inline_argument(const Tensor& value);

/// A call that stands in for a plan which is not worth making.
class EagerCall {
 public:
  /// What an argument becomes.
  Tensor operator()(const Tensor& value);
  /// A result as a plan gives it: a constant, which `grad` refuses if it came from parameters.
  Tensor without_history(const Tensor& result) const;

 private:
  bool wants_constants_ = NoGrad::active();
  NoGrad recording_{false};
  std::vector<Tensor> arguments_;
};

}  // namespace pullback::detail
