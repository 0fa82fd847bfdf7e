#pragma once

#include <cmath>

#include <pullback/engine/named.h>

namespace pullback {
namespace detail {

/// Turns host state whose size varies into named float64 vectors for a checkpoint, and back. It may be made
/// of numbers, enums, lists, and structs whose `pack` names their members. Each member is one vector, with
/// its values from every item of the lists around it; a list's lengths are in "<name>.size".
class Packer {
 public:
  template <class State>
  static Tensors pack(State state) {
    Packer packer;
    state.pack(packer);
    Tensors all;
    for (const auto& [name, column] : packer.columns_) all.add(name, tensor(column.numbers));
    return all;
  }

  /// As for a learner, what is under "metrics." may come and go between releases.
  template <class State>
  static State unpack(const Tensors& saved) {
    Packer packer;
    packer.is_reading_ = true;
    for (const auto& [name, part] : saved) {
      const std::span<const double> numbers = part.template data<double>();
      packer.columns_[name].numbers.assign(numbers.begin(), numbers.end());
      packer.count_ += std::ssize(numbers);
    }
    State state{};
    state.pack(packer);
    for (const auto& [name, column] : packer.columns_) {
      if (column.used < column.numbers.size() && !is_metric(name))
        fail("the saved state has too much of '", name, '\'');
    }
    return state;
  }

  template <class T>
  void operator()(const std::string& name, T& value) {
    if constexpr (requires { value.pack(*this); }) {
      const size_t outer = prefix_.size();
      prefix_.append(name).append(".");
      value.pack(*this);
      prefix_.resize(outer);
    } else if constexpr (requires { value.size(); }) {
      int64_t size = std::ssize(value);
      (*this)(name + ".size", size);
      if (is_reading_ && (size < 0 || size > count_)) fail_as_damaged(name);
      value.resize(size);
      for (auto& item : value) (*this)(name, item);
    } else if (!is_reading_) {
      columns_[prefix_ + name].numbers.push_back(static_cast<double>(value));
    } else {
      using Wide = std::conditional_t<std::is_floating_point_v<T>, T, int64_t>;
      const double number = next(prefix_ + name);
      if (std::is_integral_v<Wide> && !(std::fabs(number) <= 0x1p53)) fail_as_damaged(name);
      value = static_cast<T>(static_cast<Wide>(number));
    }
  }

 private:
  struct Column {
    std::vector<double> numbers;
    size_t used = 0;
  };

  static bool is_metric(const std::string& name) { return name.starts_with("metrics."); }

  double next(const std::string& name) {
    Column& column = columns_[name];
    if (column.used < column.numbers.size()) return column.numbers[column.used++];
    if (!is_metric(name)) fail("the saved state has too little of '", name, '\'');
    return 0;
  }

  [[noreturn]] void fail_as_damaged(const std::string& name) const {
    fail("the saved state's '", prefix_, name, "' is damaged");
  }

  std::map<std::string, Column> columns_;
  std::string prefix_;
  bool is_reading_ = false;
  int64_t count_ = 0;  ///< Of all the numbers to read, which no list can outnumber
};

}  // namespace detail

using detail::Packer;

}  // namespace pullback
