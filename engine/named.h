#pragma once

#include <map>

#include <pullback/engine/variable.h>
#include <pullback/kernels/error.h>

namespace pullback {

namespace detail {
[[noreturn]] void no_such_entry(std::string_view name, const std::vector<std::string>& names);
}

/// Values by name, in alphabetical order. Names are paths with dots, such as "actor.0.weight".
template <class T>
class Named {
 public:
  Named() = default;
  Named(std::initializer_list<std::pair<std::string, T>> entries) {
    for (const auto& [name, value] : entries) add(name, value);
  }

  void add(const std::string& name, T value) {
    if (!entries_.emplace(name, std::move(value)).second) fail("there are two entries named '", name, "'");
  }
  /// Adds all of `others`, with `prefix` before their names.
  void add_all(const Named& others, const std::string& prefix = {}) {
    for (const auto& [name, value] : others) add(prefix + name, value);
  }

  const T& operator[](std::string_view name) const {
    const auto found = entries_.find(name);
    if (found == entries_.end()) detail::no_such_entry(name, names());
    return found->second;
  }
  bool contains(std::string_view name) const { return entries_.contains(name); }
  size_t size() const { return entries_.size(); }

  std::vector<std::string> names() const {
    std::vector<std::string> all;
    for (const auto& entry : entries_) all.push_back(entry.first);
    return all;
  }

  /// The entries whose names begin with `prefix`, under the same names.
  Named starting_with(std::string_view prefix) const {
    Named chosen;
    for (const auto& [name, value] : entries_) {
      if (name.starts_with(prefix)) chosen.add(name, value);
    }
    return chosen;
  }
  /// The entries with these names, which must all be there.
  Named only(std::initializer_list<std::string> wanted) const {
    Named chosen;
    for (const std::string& name : wanted) chosen.add(name, (*this)[name]);
    return chosen;
  }
  /// The reverse of `add_all`: the entries whose names begin with `prefix`, without it.
  Named under(std::string_view prefix) const {
    Named chosen;
    for (const auto& [name, value] : starting_with(prefix)) chosen.add(name.substr(prefix.size()), value);
    return chosen;
  }

  /// The same names, with `f(name, value)` for each.
  template <class F>
  auto map(F f) const {
    Named<std::invoke_result_t<F, const std::string&, const T&>> results;
    for (const auto& [name, value] : entries_) results.add(name, f(name, value));
    return results;
  }

  /// Variables are read as tensors wherever tensors are wanted.
  template <std::same_as<Tensor> Value>
  operator Named<Value>() const requires std::is_same_v<T, Variable> {
    return map([](const std::string&, const Variable& variable) { return variable.read(); });
  }

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }

 private:
  std::map<std::string, T, std::less<>> entries_;
};

/// A network is a function of one of these, so stored, adapted and target weights are all used alike.
using Tensors = Named<Tensor>;
using Variables = Named<Variable>;

/// New variables with these names and values: to be trained, or to be read as constants.
Variables parameters(const Tensors& initial);
Variables variables(const Tensors& initial);

/// All the elements as one vector, in the order of the names, and the reverse. Gradients flow through both.
Tensor flatten(const Tensors& parts);
Tensors unflatten(const Tensor& flat, const Tensors& like);

/// Moves every variable this share of the way to its namesake, as target networks do. If a name, shape or
/// type differs, it throws and moves none.
void blend(const Variables& targets, const Tensors& values, double share);

/// Assigns every variable its namesake, from any device. If a name, shape or type differs, it throws and
/// assigns nothing.
void assign(const Variables& targets, const Tensors& values);

}  // namespace pullback
