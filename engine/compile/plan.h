#pragma once

#include <functional>
#include <iosfwd>

#include <pullback/engine/tensor.h>

namespace pullback {

struct CompileOptions {
  /// What a `Profiler` calls it.
  std::string name{};
  /// Passes to leave out, from `pass_names()`. On the CPU no pass changes a bit of the result.
  std::vector<std::string> skip{};
  /// Receives the program as traced, and again after each pass.
  std::ostream* listing = nullptr;
};

/// The compiler's passes, in the order they run.
std::vector<std::string> pass_names();

/// Whether this thread is tracing a function for `compile`, and so cannot read values.
bool is_tracing();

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

  /// The arguments must be like those that were traced.
  std::span<const Tensor> run(std::span<const Tensor* const> arguments);

 private:
  struct State;
  [[noreturn]] void explain_failure(std::span<const Tensor* const> arguments, size_t launch) const;

  std::unique_ptr<State> state_;
};

}  // namespace pullback
