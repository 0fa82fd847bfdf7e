#include <algorithm>
#include <bit>
#include <numeric>

#include <pullback/bench/harness/checks.h>
#include <pullback/bench/harness/clock.h>
#include <pullback/bench/harness/launch.h>
#include <pullback/bench/harness/peaks.h>
#include <pullback/engine/graph/node.h>

namespace pullback::bench {
namespace {

/// Long enough to hide a clock's cost and a launch's, and short enough that some bursts go undisturbed.
constexpr double kBurstSeconds = 1e-3;

/// Adds jobs until they fill a burst, and so the device.
Trial multiply_add_trial(const Target& target) {
  const auto& [launch, per_job] = target.multiply_adds;
  for (int64_t jobs = 1;; jobs *= 2) {
    const Tensor counts = unwritten(jobs, target.device);
    const auto run = planned(
        [jobs, loop = launch](void* const* arguments, void* stream) {
          loop(static_cast<float*>(arguments[0]), jobs, stream);
        },
        {counts});
    const auto is_brief = [&] { return seconds_per_run(target.device, run, 1) < kBurstSeconds; };
    if (is_brief() || is_brief()) continue;  // NOLINT(misc-redundant-expression): the first may be cold.
    const Numbers expected(jobs, static_cast<double>(per_job));
    return {{.flops = 2.0 * static_cast<double>(jobs * per_job)}, run, [=] {
              require_close(numbers(counts), expected);
            }};
  }
}

/// Small whole numbers, whose sum is exact below 2^24. Large arrays repeat them, which is quick.
Tensor filler(int64_t bytes, Device device) {
  const std::vector<float> pattern = Values{1021, -3, 3, DType::float32, true}.on({}, 1).to_vector<float>();
  std::vector<float> values;
  const size_t count = bytes / sizeof(float);
  values.reserve(count + pattern.size());
  while (values.size() < count) values.insert(values.end(), pattern.begin(), pattern.end());
  return {values.data(), {static_cast<int64_t>(count)}, DType::float32, device};
}

Trial copy_trial(Device device, int64_t bytes) {
  const Tensor from = filler(bytes / 2, device), to = unwritten(from.count(), device);
  return {{.bytes = static_cast<double>(bytes)},
          [=] { device.backend().copy(to.node().data(), from.node().data(), bytes / 2); },
          [=] {
            if (to.to_vector<float>() != from.to_vector<float>()) fail("the copy differs from its source");
          }};
}

Trial read_trial(const Target& target, int64_t bytes) {
  const Tensor held = filler(bytes, target.device);
  const std::span<const float> values = held.data<float>();
  const auto sum = std::make_shared<float>();
  return {{.bytes = static_cast<double>(bytes)},
          [held, values, sum, read = target.read] { *sum = read(values.data(), std::ssize(values)); },
          [=] {
            require_close({*sum}, {std::accumulate(values.begin(), values.end(), 0.0)}, {.relative = 1e-6});
          }};
}

/// Flops or bytes a second, whichever the trial has, in the fastest of the bursts that fit in `budget`.
double best_rate(Device device, const Trial& trial, double budget) {
  trial.run();
  trial.check();
  double best = 0;
  for (int64_t runs = 1; budget > 0 || best == 0;) {
    const double each = seconds_per_run(device, trial.run, runs), burst = each * static_cast<double>(runs);
    budget -= burst;
    if (burst < kBurstSeconds / 2) {
      runs *= 2;
    } else {
      best = std::max(best, (trial.work.flops + trial.work.bytes) / each);
    }
  }
  return best;
}

}  // namespace

double Peaks::seconds_for(const Work& work) {
  return std::max(work.flops > 0 ? work.flops / flop_rate() : 0,
                  work.bytes > 0 ? work.bytes / byte_rate(work.bytes) : 0);
}

double Peaks::flop_rate() {
  if (flop_rate_ == 0) flop_rate_ = best_rate(target_.device, multiply_add_trial(target_), 0.05);
  return flop_rate_;
}

double Peaks::byte_rate(double bytes) {
  // Rows share a measurement if their sizes agree in the top two bits. Rounding down errs towards the faster
  // cache, so it flatters none of them.
  const auto size = static_cast<uint64_t>(std::max(bytes, 16384.0)), unit = std::bit_floor(size) / 2;
  const auto footprint = static_cast<int64_t>(size / unit * unit);
  double& rate = byte_rates_[footprint];
  if (rate > 0) return rate;
  rate = best_rate(target_.device, copy_trial(target_.device, footprint), 0.01);
  if (target_.read != nullptr)
    rate = std::max(rate, best_rate(target_.device, read_trial(target_, footprint), 0.01));
  return rate;
}

void add_peak_rows(Target& target) {
  target.add("Peak/multiply_add", [&target] { return multiply_add_trial(target); });
  // Sizes for each level of cache, and for main memory.
  for (const int64_t kib :
       target.device.is_host() ? std::vector{16, 256, 4096, 131072} : std::vector{16384, 524288}) {
    target.add(text("Peak/copy/", kib, "KiB"),
               [&target, kib] { return copy_trial(target.device, kib << 10); });
    if (target.read != nullptr)
      target.add(text("Peak/read/", kib, "KiB"), [&target, kib] { return read_trial(target, kib << 10); });
  }
}

}  // namespace pullback::bench
