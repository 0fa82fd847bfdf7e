// A user's op with a GPU kernel of its own.
#include <thread>

#include <cuda_runtime.h>
#include <emulator.h>

#include <pullback/pullback.h>
#include <pullback/tests/autodiff/planted.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

template <class T>
__global__ void cube_kernel(const T* x, T* y) {
  y[threadIdx.x] = x[threadIdx.x] * x[threadIdx.x] * x[threadIdx.x];
}

TEST(CustomKernel, RunsInAGpusPlanAndPassesGradcheck) {
  // The host's kernel is wrong, so it cannot be what ran.
  OpDefinition definition = elementwise_op("cube", std::sin, right_cube_rule);
  definition.cuda_forward = []<class T>(const Arrays<T>& arrays) {
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(1);
    config.blockDim = dim3(static_cast<unsigned>(arrays.output().size()));
    config.stream = static_cast<cudaStream_t>(arrays.stream());
    EXPECT_EQ(cudaLaunchKernelEx(&config, cube_kernel<T>, arrays.input(0).data(), arrays.output().data()),
              cudaSuccess);
  };
  const CustomOp op(definition);
  const auto f = [&](const Tensor& x) { return op(x + 1); };
  auto compiled = compile(f);
  for (const double x : {1, 2})
    EXPECT_TRUE(close(compiled(reals({x, -x})), {std::pow(1 + x, 3), std::pow(1 - x, 3)}));
  const Gradcheck result = gradcheck(f, reals({0.5, -2}), {.order = 3, .compiled = true});
  EXPECT_TRUE(result.passed()) << result;
}

TEST(Host, ThatSynchronisesTheDeviceDuringACaptureOnlyDelaysIt) {
  for (const int spoiled : {1, 1000}) {
    OpDefinition definition = elementwise_op("cube", std::sin, right_cube_rule);
    definition.cuda_forward = [left = std::make_shared<int>(spoiled)]<class T>(const Arrays<T>& arrays) {
      if (*left > 0) std::thread([&] { *left -= cudaDeviceSynchronize() != cudaSuccess ? 1 : 0; }).join();
      const cudaLaunchConfig_t config{1, 2, 0, static_cast<cudaStream_t>(arrays.stream()), nullptr, 0};
      cudaLaunchKernelEx(&config, cube_kernel<T>, arrays.input(0).data(), arrays.output().data());
    };
    auto cube = compile([op = CustomOp(definition)](const Tensor& x) { return op(x); });
    const int64_t before = emulator::counters().graph_launches;
    EXPECT_TRUE(close(cube(reals({2, 3})), {8, 27}));
    EXPECT_EQ(emulator::counters().graph_launches - before, spoiled == 1 ? 1 : 0);
  }
}

TEST(Host, ThatHasChosenAnotherGpuDoesNotMoveOurWork) {
  const Tensor x = reals({1, 2});
  setenv("PULLBACK_EMULATE", "two_devices", 1);
  EXPECT_EQ(cudaSetDevice(1), cudaSuccess);
  EXPECT_TRUE(close(x + x, {2, 4}));
  int current = -1;
  EXPECT_EQ(cudaGetDevice(&current), cudaSuccess);
  EXPECT_EQ(current, 0);
  unsetenv("PULLBACK_EMULATE");
}

}  // namespace
}  // namespace pullback::test
