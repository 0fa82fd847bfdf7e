#include <benchmark/benchmark.h>

#include <pullback/bench/benchmarks.h>
#include <pullback/engine/error.h>

namespace pullback::bench {

void add(Device device, const std::string& name, Work work,
         const std::function<std::function<void()>()>& prepare) {
  const auto measure = [=](benchmark::State& state) {
    const int calls_per_wait = device.is_host() ? 1 : 20;
    const std::function<void()> call = prepare();
    device.pipeline(call);
    while (state.KeepRunningBatch(calls_per_wait)) {
      device.pipeline([&] {
        for (int i = 0; i < calls_per_wait; ++i) call();
      });
    }
    if (work.flops > 0) state.counters["flops"] = {work.flops, benchmark::Counter::kIsIterationInvariantRate};
    if (work.bytes > 0) state.counters["bytes"] = {work.bytes, benchmark::Counter::kIsIterationInvariantRate};
  };
  if (device.is_host()) {
    benchmark::RegisterBenchmark(name.c_str(), measure);
  } else {
    benchmark::RegisterBenchmark(text(device, '/', name).c_str(), measure)->UseRealTime();
  }
}

}  // namespace pullback::bench

int main(int argc, char** argv) {
  using pullback::Device;
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  for (const auto& [name, find] : {std::pair{"cpu", &Device::cpu}, {"cuda", &Device::cuda}}) {
    try {
      const Device device = find();
      benchmark::AddCustomContext(name, device.description());
      pullback::bench::add_kernel_benchmarks(device);
      pullback::bench::add_engine_benchmarks(device);
      pullback::bench::add_maml_benchmarks(device);
      if (device.is_host()) pullback::bench::add_policy_benchmarks();
    } catch (const pullback::InputError& missing) {
      benchmark::AddCustomContext(name, missing.what());
    }
  }
  return benchmark::RunSpecifiedBenchmarks() > 0 ? 0 : 1;
}
