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
  Plan(const std::function<std::vector<Tensor>(const Substitute&)>& function, const CompileOptions& options,
       bool repeats = false);
  Plan(Plan&&) noexcept;
  Plan& operator=(Plan&&) noexcept;
  ~Plan();

  /// Whether a tensor or a variable that the function captured has since lost an owner. That is what becomes
  /// of one that is replaced.
  bool may_be_stale() const;

  /// The arguments must be like those that were traced.
  std::span<const Tensor> run(std::span<const Tensor* const> arguments, int64_t times = 1);

 private:
  struct Capture;
  struct Form;
  struct State;
  /// Compiles the tape for the threads that are in use.
  void build(const Stopwatch& compiling);
  /// A profile leaves out one that is made without a stopwatch.
  Form make_form(const CompileOptions& options, const Stopwatch* compiling) const;
  Form plain_form(const Stopwatch* compiling) const;
  void check_against_plain_form(int64_t times);
  [[noreturn]] void explain_failure(std::span<const Tensor* const> arguments, size_t launch) const;

  std::unique_ptr<State> state_;
};

}  // namespace detail
}  // namespace pullback
