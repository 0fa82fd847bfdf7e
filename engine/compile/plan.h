#pragma once

#include <functional>

#include <pullback/engine/tensor.h>

namespace pullback {

struct CompileOptions;
class Stopwatch;

namespace detail {

/// One trace of a function, made into a fixed list of launches with its own memory.
class Plan {
 public:
  using Substitute = std::function<Tensor(const Tensor&)>;

  /// Traces `function`, which turns its arguments into placeholders with the `Substitute`, and returns
  /// results.
  Plan(const std::function<std::vector<Tensor>(const Substitute&)>& function, const CompileOptions& options);
  Plan(Plan&&) noexcept;
  Plan& operator=(Plan&&) noexcept;
  ~Plan();

  /// Whether a tensor or a variable that the function captured has since lost an owner. That is what becomes
  /// of one that is replaced.
  bool may_be_stale() const;

  /// The arguments must be like those that were traced.
  std::span<const Tensor> run(std::span<const Tensor* const> arguments);

 private:
  struct Capture;
  struct State;
  /// Compiles the tape for the threads that are in use.
  void build(const Stopwatch& compiling);
  [[noreturn]] void explain_failure(std::span<const Tensor* const> arguments, size_t launch) const;

  std::unique_ptr<State> state_;
};

}  // namespace detail
}  // namespace pullback
