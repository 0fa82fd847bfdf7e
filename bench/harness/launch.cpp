#include <bit>

#include <pullback/bench/harness/launch.h>
#include <pullback/engine/generator.h>
#include <pullback/engine/graph/node.h>
#include <pullback/engine/ops.h>
#include <pullback/kernels/cost.h>
#include <pullback/kernels/error.h>

namespace pullback::bench {

Tensor Values::on(Device device, uint64_t seed) const {
  Tensor values = low + (high - low) * Generator(seed, "benchmark").uniform({count});
  // Rounding may have carried a value up to `high`, which an index must stay below.
  if (whole) values = minimum(floor(values), high - 1);
  if (whole && low < 0) values = where(values < 0, values, values + 1);
  return cast(values, dtype).to(device);
}

Tensor unwritten(int64_t count, Device device, DType dtype) {
  return {std::string(count * size_of(dtype), '\xFF').data(), {count}, dtype, device};
}

Work work_of(const kernels::Kernel& kernel) {
  const auto [flops, bytes] = kernels::cost(kernel);
  return {flops, bytes};
}

std::function<void()> planned(const kernels::Kernel& kernel, const std::vector<Tensor>& arguments) {
  Launch launch{kernel, {}, {{0, std::make_exception_ptr(Error(text(kernel, " failed")))}}};
  for (const Tensor& argument : arguments) launch.arguments.push_back({argument.node().data()});
  const std::shared_ptr<Executable> executable = arguments.at(0).device().backend().prepare({launch}, {});
  return [arguments, executable, failure = launch.failures.at(0)] {
    if (executable->run({})) std::rethrow_exception(failure);
  };
}

std::function<void()> planned(Launcher launcher, const std::vector<Tensor>& arguments) {
  // The kernel's only parameter is the launcher's address.
  const auto call_out = [](void* const* memory, const std::vector<int64_t>& parameters, void* stream) {
    (*std::bit_cast<const Launcher*>(static_cast<intptr_t>(parameters[0])))(memory, stream);
  };
  const auto kept = std::make_shared<const Launcher>(std::move(launcher));
  const kernels::External kernel{"benchmark", call_out, {std::bit_cast<intptr_t>(kept.get())}};
  return [kept, launch = planned(kernel, arguments)] { launch(); };
}

Contender contender(std::string name, Multiply multiply) {
  return {std::move(name), [multiply](const kernels::Gemm& gemm) -> Launcher {
            return [multiply, gemm](void* const* arguments, void* stream) {
              multiply({static_cast<float*>(arguments[0]), static_cast<float*>(arguments[1]),
                        static_cast<float*>(arguments[2]), gemm.m, gemm.n, gemm.k, gemm.transpose_a,
                        gemm.transpose_b, stream});
            };
          }};
}

}  // namespace pullback::bench
