#pragma once

#include <pullback/engine/tensor.h>

namespace pullback {

class Variable;

namespace detail {
class Plan;
class Trace;
/// A variable's own memory, to be read without a copy. Unlike any other tensor, it changes with each write.
const Tensor& live(const Variable& variable);
}  // namespace detail

/// State that changes: a weight, a moment, a counter, a buffer of rows. Copies of a `Variable` are the same
/// variable, which one thread uses at a time. Its memory never moves, so compiled plans can point at it.
class Variable {
 public:
  /// Starts as a copy of `initial`. Reading it gives constants.
  explicit Variable(const Tensor& initial, std::string name = {})
      : Variable(initial, std::move(name), false) {}
  /// A variable to differentiate with respect to: reading it gives tracked tensors.
  static Variable parameter(const Tensor& initial, std::string name = {}) {
    return {initial, std::move(name), true};
  }

  /// Needs no initial value beside it, and on the CPU takes room only as it is written.
  static Variable zeros(const Shape& shape, DType dtype, Device device, std::string name = {});

  const std::string& name() const;
  const Shape& shape() const;
  DType dtype() const;
  Device device() const;
  bool is_parameter() const;

  /// A snapshot, which later writes do not change. Reads between two writes give the same tensor.
  Tensor read() const;
  operator Tensor() const { return read(); }
  /// The value of a one-element variable, without a snapshot.
  double item() const;

  /// The new value carries no history.
  void assign(const Tensor& value) const;

  /// Reads or writes the slices at `indices` of the first axis, as constants, without copying the rest.
  Tensor read_rows(const Tensor& indices) const;
  void write_rows(const Tensor& indices, const Tensor& rows) const;
  /// The same for neighbouring rows, where the first axis is a whole number of such blocks and `index` is one
  /// integer.
  Tensor read_block(const Tensor& index, int64_t rows) const;
  void write_block(const Tensor& index, const Tensor& rows) const;

  /// Whether the two are one variable, and not merely equal.
  bool is(const Variable& other) const { return state_ == other.state_; }

 private:
  friend class detail::Plan;
  friend class detail::Trace;
  friend const Tensor& detail::live(const Variable& variable);
  struct State;

  Variable(const Tensor& initial, std::string name, bool is_parameter);
  explicit Variable(std::shared_ptr<State> state) : state_(std::move(state)) {}
  /// A leaf that stands for this variable's value, and has no memory yet.
  detail::Node leaf() const;
  const Tensor& live() const;
  /// These two work on its memory in another shape.
  Tensor take_from(const Shape& view, const Tensor& indices) const;
  void put_into(const Shape& view, const Tensor& indices, const Tensor& rows) const;
  Shape in_blocks_of(int64_t rows) const;
  void note_write() const;

  std::shared_ptr<State> state_;
};

}  // namespace pullback
