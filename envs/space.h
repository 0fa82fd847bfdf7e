#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace pullback {

/// The values that an observation, an action or a task may have. Whatever its kind, one travels as a row of
/// `size()` floats. Make one as a `Box`, `Discrete`, `MultiDiscrete`, `MultiBinary` or `Dict`.
struct Space {
  enum class Kind : std::uint8_t {
    box,
    discrete,
    multi_discrete,
    multi_binary,
    parts,    ///< Its parts' rows, end to end
    one_hot,  ///< Its one part, with a float for each alternative of each choice
    masked,   ///< Its first part's row, and then a mask of the actions that are its second
  };

  /// The name of a part, which for a Python Tuple is a number.
  struct Key {
    std::string name;
    bool is_number = false;

    bool operator==(const Key&) const = default;
  };

  Kind kind = Kind::box;
  std::vector<double> low{},
      high{};           ///< Of each float, unless it has parts. A choice is a whole number between them.
  int64_t choices = 0;  ///< Those of a `Discrete`, or the floats of a mask
  std::vector<int64_t> shape{};
  std::string dtype =
      "float32";  ///< A box's, by NumPy's name. A policy rounds its actions unless it is a float.
  std::vector<Key> keys{};
  std::vector<Space> parts{};
  bool is_flat = false;  ///< Whether to take it as plain numbers, though it may look like an image

  int64_t size() const {
    return kind == Kind::parts || kind == Kind::masked ? size_of_parts() : std::ssize(low);
  }
  bool is_image() const {
    return kind == Kind::box && shape.size() == 3 && size() > 0 && (dtype == "uint8" || dtype == "bool") &&
           !is_flat;
  }
  int64_t mask_size() const { return kind == Kind::masked ? choices : 0; }
  const Space& unmasked() const { return kind == Kind::masked ? parts[0] : *this; }
  bool is_discrete() const { return kind == Kind::discrete; }
  /// Whether each of its floats is a choice.
  bool has_choices() const {
    return is_discrete() || kind == Kind::multi_discrete || kind == Kind::multi_binary;
  }
  bool is_integer() const { return has_choices() || !dtype.starts_with("float"); }
  int64_t alternatives(int64_t element) const {
    return static_cast<int64_t>(high[element] - low[element]) + 1;
  }
  /// Some environments write the largest float where they mean infinity.
  bool is_bounded(int64_t element) const { return low[element] > -1e30 && high[element] < 1e30; }

  /// Throws `InputError`, in the name of `what`, if a choice in this row is not one of its alternatives.
  void require_choices(const float* row, const char* what) const;
  /// Whether this row's mask, if it has one, allows this action; or without one, any.
  bool allows(const float* row, const float* action = nullptr) const noexcept;
  /// Calls `f` with each part that has no parts, or with itself, and where that begins in the row.
  template <class F>
  void for_each_leaf(const F& f, int64_t at = 0) const {  // NOLINT(misc-no-recursion)
    if (kind == Kind::masked) return parts[0].for_each_leaf(f, at);
    if (kind != Kind::parts) return f(*this, at);
    for (size_t i = 0; i < parts.size(); at += parts[i++].size()) parts[i].for_each_leaf(f, at);
  }
  /// The same space, with its images taken as plain numbers.
  Space flattened() const;
  /// Whether their floats mean the same, whatever their bounds and types.
  bool has_layout_of(const Space& other) const;

 private:
  int64_t size_of_parts() const;
};

/// Numbers, each between its bounds: `Box(3)`, `Box(3, -1, 1)` or `Box({0, -1}, {5, 1})`.
struct Box : Space {
  static constexpr float kUnbounded = std::numeric_limits<float>::infinity();

  explicit Box(int64_t size, float lowest = -kUnbounded, float highest = kUnbounded);
  Box(const std::vector<float>& lowest, const std::vector<float>& highest);
  Box(std::initializer_list<float> lowest, std::initializer_list<float> highest)
      : Box(std::vector(lowest), std::vector(highest)) {}
  /// Of any shape and type, as in `Box({84, 84, 4}, {0}, {255}, "uint8")`. One bound may stand for all.
  Box(std::vector<int64_t> extents, std::vector<double> lowest, std::vector<double> highest,
      std::string type);
};

/// A choice among `count`, numbered from `start`.
struct Discrete : Space {
  explicit Discrete(int64_t count, int64_t start = 0);
};

/// Several choices, each among its count, and numbered from its start or from 0.
struct MultiDiscrete : Space {
  explicit MultiDiscrete(const std::vector<int64_t>& counts, std::vector<int64_t> starts = {});
};

/// So many choices between 0 and 1.
struct MultiBinary : Space {
  explicit MultiBinary(int64_t count);
};

/// Named parts, in this order: `Dict({{"position", Box(3)}, {"gear", Discrete(5)}})`.
struct Dict : Space {
  explicit Dict(const std::vector<std::pair<std::string, Space>>& named);
};

/// Parts without names, in this order.
struct Tuple : Space {
  explicit Tuple(const std::vector<Space>& all);
};

/// An observation that ends with an action mask: a float for each alternative of each choice, which forbids
/// it if it is 0. An environment that has `action_masks` gets this unasked.
struct Masked : Space {
  Masked(const Space& observation, const Space& action);
};

/// A `Discrete` or a `MultiDiscrete` as Gymnasium flattens it, for an environment that does so itself.
struct OneHot : Space {
  explicit OneHot(Space choices_to_spread);
};

}  // namespace pullback
