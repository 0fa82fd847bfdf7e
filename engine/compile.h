#pragma once

#include <algorithm>
#include <functional>
#include <iosfwd>
#include <list>

#include <pullback/engine/compile/plan.h>
#include <pullback/engine/compile/signature.h>
#include <pullback/engine/ops.h>

namespace pullback {

/// None of these changes what a compiled function computes.
struct CompileOptions {
  /// What `profile` calls it.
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

template <class Function>
class Compiled;

/// A function that is traced once for each signature and then replayed, with no allocation and no graph.
///
/// Arguments and the result are tensors, or vectors, tuples, `Tensors` or structs of them.
/// Integer, bool and enum arguments are allowed too, and each value gets its own plan. The function may call
/// `grad`, draw random numbers, and read and assign variables. It is traced again once a tensor or a variable
/// that it captured has been replaced. A plain number is frozen: keep what changes in a `Variable`.
///
/// A struct of your own takes part by listing all its members, since any other would be frozen too:
///
///   struct Batch {
///     Tensor observations, actions;
///     auto members() { return std::tie(observations, actions); }
///   };
///
/// Results have no history, so `grad` refuses an output that uses one which came from parameters.
/// On tracked tensors, or inside another compiled function, it simply runs. One thread uses it at a time.
template <class Result, class... Args>
class Compiled<Result(Args...)> {
 public:
  static constexpr size_t kMaxPlans = 16;

  explicit Compiled(std::function<Result(const Args&...)> function, CompileOptions options = {})
      : function_(std::move(function)), options_(std::move(options)) {}
  /// Plans own their memory, so it cannot be copied. A `std::function` can hold it by `std::ref`.
  Compiled(Compiled&&) noexcept = default;
  Compiled& operator=(Compiled&&) noexcept = default;

  Result operator()(const Args&... args) {
    note_signature(args...);
    if (signature_.must_run_inline()) return run_inline(args...);
    if (!find_plan(/*repeats=*/false, args...)) return run_eagerly(args...);
    Entry& entry = plans_.front();
    const std::span<const Tensor> values = entry.plan.run(signature_.tensors);
    if constexpr (!std::is_void_v<Result>) {
      Result result = entry.pattern;
      detail::for_each_tensor(result, [next = values.begin()](Tensor& slot) mutable { slot = *next++; });
      return result;
    }
  }

  /// Calls it so many times. A GPU does that in one kernel if the function's rows never meet, as in a step of
  /// a rollout. If one call then fails, none commits an `assign`, though other rows may have been written.
  void repeat(int64_t times) requires(std::is_void_v<Result> && sizeof...(Args) == 0) {
    note_signature();
    if (!signature_.must_run_inline() && times > 0 && find_plan(/*repeats=*/true))
      return void(plans_.front().plan.run({}, times));
    while (times-- > 0) (*this)();
  }

  /// The same result, from running the function itself.
  Result without_plan(const Args&... args) {
    note_signature(args...);
    return signature_.must_run_inline() ? run_inline(args...) : run_eagerly(args...);
  }

 private:
  /// A trace costs tens of eager calls. So beyond the first few, each has to be earned by this many calls.
  static constexpr int64_t kCallsPerTrace = 256, kMostCredit = kMaxPlans * kCallsPerTrace;

  using Pattern = std::conditional_t<std::is_void_v<Result>, std::tuple<>, Result>;

  struct Entry {
    std::vector<int64_t> key;
    bool repeats;
    Pattern pattern;  ///< The traced result, which has the structure of every later one
    detail::Plan plan;
  };

  void note_signature(const Args&... args) {
    signature_.clear();
    (detail::walk(args, signature_), ...);
  }

  /// Brings the one for the noted signature to the front, unless there is none and a trace has not been
  /// earned.
  bool find_plan(bool repeats, const Args&... args) {
    credit_ = std::min(credit_ + 1, kMostCredit);
    const auto found = std::ranges::find_if(
        plans_, [&](const Entry& entry) { return entry.repeats == repeats && entry.key == signature_.key; });
    if (found != plans_.end() && !found->plan.may_be_stale()) {
      plans_.splice(plans_.begin(), plans_, found);
      return true;
    }
    if (found != plans_.end()) plans_.erase(found);
    if (credit_ < kCallsPerTrace) return false;
    trace(repeats, args...);
    credit_ -= kCallsPerTrace;
    return true;
  }

  template <class Substitute>
  Result call(const Substitute& substitute, const Args&... args) {
    std::tuple<Args...> copies(args...);
    detail::for_each_tensor(copies, [&](Tensor& slot) { slot = substitute(slot); });
    return std::apply(function_, copies);
  }

  /// As in a plan, the function can call `grad` even if its caller is in a NoGrad scope.
  Result run_inline(const Args&... args) {
    const bool wants_constants = NoGrad::active();
    const NoGrad recording(false);
    if constexpr (std::is_void_v<Result>) {
      call(detail::inline_argument, args...);
    } else {
      Result result = call(detail::inline_argument, args...);
      if (wants_constants) detail::for_each_tensor(result, [](Tensor& slot) { slot = stop_gradient(slot); });
      return result;
    }
  }

  /// Gives what a plan would.
  Result run_eagerly(const Args&... args) {
    detail::EagerCall eager;
    if constexpr (std::is_void_v<Result>) {
      call(std::ref(eager), args...);
    } else {
      Result result = call(std::ref(eager), args...);
      detail::for_each_tensor(result, [&](Tensor& slot) { slot = eager.without_history(slot); });
      return result;
    }
  }

  void trace(bool repeats, const Args&... args) {
    Pattern pattern{};
    const auto traced = [&](const detail::Plan::Substitute& placeholder) {
      if constexpr (std::is_void_v<Result>) {
        call(placeholder, args...);
      } else {
        pattern = call(placeholder, args...);
      }
      std::vector<Tensor> results;
      detail::for_each_tensor(pattern, [&](const Tensor& result) { results.push_back(result); });
      return results;
    };
    detail::Plan plan(traced, options_, repeats);
    note_signature(args...);  // The function may have called itself.
    if (plans_.size() == kMaxPlans) plans_.pop_back();
    plans_.push_front({signature_.key, repeats, std::move(pattern), std::move(plan)});
  }

  std::function<Result(const Args&...)> function_;
  CompileOptions options_;
  detail::Signature signature_;
  std::list<Entry> plans_;  ///< The most recently used first
  int64_t credit_ = kMostCredit;
};

namespace detail {
template <class Result, class... Args>
Compiled<Result(std::decay_t<Args>...)> compiled_type(const std::function<Result(Args...)>&);
}

/// `function` must spell out its arguments' types.
template <class F>
auto compile(F function, CompileOptions options = {}) {
  return decltype(detail::compiled_type(std::function(function)))(std::move(function), std::move(options));
}

}  // namespace pullback
