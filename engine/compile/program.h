#pragma once

#include <pullback/engine/graph/trace.h>

// What the compiler's passes read and rewrite: a list of kernel launches over numbered values. Shapes and
// views are gone by now; a value is a run of elements.
namespace pullback::compiler {

enum class Home : std::uint8_t { undecided, argument, variable, constant, result, arena };

struct Value {
  DType dtype;
  int64_t count;
  Home home = Home::undecided;
  int64_t place = 0;  ///< Which argument, variable, constant or result; in the arena, the offset in bytes

  int64_t bytes() const { return count * size_of(dtype); }
};

struct Reference {
  int value;
  int64_t offset = 0;  ///< In elements
  auto operator<=>(const Reference&) const = default;
};

/// Which of the launches a step is, that share one kernel's work among threads.
struct Part {
  int index = 0, count = 1;
  bool follows =
      false;  ///< Whether it continues the sums of the part before it. Otherwise they are independent.
};

struct Step {
  kernels::Kernel kernel;
  std::vector<Reference> inputs, outputs;
  const Node* origin = nullptr;  ///< For messages, on steps that can fail
  Part part{};
  int number = -1;            ///< Its place before steps changed their order, if they have
  std::vector<Step> fused{};  ///< Those that a fused kernel stands for

  template <class Kernel>
  const Kernel* as() const {
    return std::get_if<Kernel>(&kernel);
  }
  bool is_check() const { return as<kernels::CheckFinite>() != nullptr; }
  bool is_put() const;
  bool can_fail() const {
    return is_check() || as<kernels::Indexed>() != nullptr || as<kernels::IndexedGemm>() != nullptr;
  }
};

struct Assignment {
  int variable;  ///< Its number among the tape's bindings
  int old_value, value;
};

/// Until row blocks are made, each value is written once, whole, before any step reads it.
struct Program {
  Device device;
  std::vector<Value> values;
  std::vector<Step> steps;
  std::vector<int> results;
  std::vector<Assignment> assignments;
  std::vector<Tensor> constants;
  std::vector<std::string> variable_names;
  int64_t arena_bytes = 0;
  bool repeats = false;  ///< Whether it is for `repeat`, which may write rows after a check has failed
  int threads = 1;       ///< How many it is laid out for. Any number can run it.

  int add_value(const Value& value);
  /// Appends a step that copies `from` into a new value with the given home.
  int add_copy(int from, Home home = Home::undecided, int64_t place = 0);

  /// A number that two values share only if they live in one variable.
  int64_t storage_of(int value) const {
    return values[value].home == Home::variable ? -1 - values[value].place : value;
  }
  /// For each value, how many inputs, results and assignments read it.
  std::vector<int> use_counts() const;
  /// For each value, the last step that writes it, or -1.
  std::vector<int> producers() const;
};

Program import(const Tape& tape, const std::vector<Tensor>& results);

std::ostream& operator<<(std::ostream& out, const Program& program);

}  // namespace pullback::compiler
