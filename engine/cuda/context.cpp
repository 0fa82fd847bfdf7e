#include <cstdlib>
#include <memory>

#include <pullback/engine/cuda/context.h>
#include <pullback/engine/support/names.h>
#include <pullback/kernels/error.h>

namespace pullback::cuda {
namespace {

std::string version_text(int version) { return text(version / 1000, '.', version % 1000 / 10); }

int count_gpus() {
  int driver = 0, runtime = 0, count = 0;
  check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
  if (driver == 0) fail<InputError>("no NVIDIA driver is installed");
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver && cudaRuntimeGetVersion(&runtime) == cudaSuccess) {
    fail<InputError>("the NVIDIA driver supports CUDA ", version_text(driver), ", but this build needs ",
                     version_text(runtime));
  }
  if (status != cudaSuccess || count == 0) {
    fail<InputError>("the NVIDIA driver finds no GPU (", cudaGetErrorString(status), ')');
  }
  return count;
}

cudaDeviceProp properties_of(const Context& context) {
  context.enter();
  int number = 0;
  check(cudaGetDevice(&number), "cudaGetDevice");
  cudaDeviceProp gpu{};
  check(cudaGetDeviceProperties(&gpu, number), "cudaGetDeviceProperties");
  return gpu;
}

std::string describe_gpu(const cudaDeviceProp& gpu) {
  const std::string name = text(gpu.name, ", compute capability ", gpu.major, '.', gpu.minor);
  if (10 * gpu.major + gpu.minor < 75)
    fail<InputError>("the GPU is too old: ", name, ", where 7.5 is needed");
  return text(name, ", ", gpu.totalGlobalMem >> 20, " MiB");
}

/// Which choice an environment variable names. The first is the default.
size_t choice_of(const char* variable, const std::vector<std::string>& choices) {
  const char* wanted = std::getenv(variable);
  return wanted == nullptr || *wanted == '\0' ? 0 : find_name(variable, wanted, choices);
}

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  return stream;
}

}  // namespace

void check(cudaError_t status, const char* call) {
  if (status != cudaSuccess) fail("CUDA: ", call, " failed: ", cudaGetErrorString(status));
}

Context::Context(int turn)
    : gpu_(turn % count_gpus()),
      description_(describe_gpu(properties_of(*this))),
      products_(static_cast<Products>(choice_of("PULLBACK_CUDA_GEMM", {"auto", "cublas", "own"}))),
      fuses_(choice_of("PULLBACK_CUDA_FUSION", {"on", "off"}) == 0),
      most_shared_bytes_(static_cast<int>(properties_of(*this).sharedMemPerBlockOptin)),
      stream_(new_stream()),
      capture_stream_(new_stream()),
      memory_(stream_, choice_of("PULLBACK_CUDA_CACHE", {"on", "off"}) == 0) {
  description_ += products_ == Products::own      ? ", GEMM by our own kernel"
                  : products_ == Products::cublas ? ", GEMM by cuBLAS"
                                                  : ", GEMM by our own kernel and cuBLAS";
}

bool Context::is_for(int turn) const { return gpu_ == turn % count_gpus(); }

void Context::enter() const {
  check(cudaSetDevice(gpu_), "cudaSetDevice");  // The host may have chosen another for this thread.
}

Routine Context::prepare(const kernels::Kernel& kernel) {
  enter();
  const auto* gemm = std::get_if<kernels::Gemm>(&kernel);
  if (gemm == nullptr || products_ == Products::own ||
      (products_ == Products::by_width && gemm->is_one_launch) || !Cublas::accepts(*gemm)) {
    const auto routine = [&]<class Kernel>(const Kernel& alternative) -> Routine {
      if constexpr (std::is_same_v<Kernel, kernels::Fused>) {
        return cuda::prepare(*alternative.steps, most_shared_bytes_).value();
      } else if constexpr (std::is_same_v<Kernel, kernels::IndexedGemm>) {
        fail("only the CPU joins products to their windows");
      } else {
        return cuda::prepare(alternative);
      }
    };
    return std::visit(routine, kernel);
  }
  const auto held = lock();
  if (!cublas_) cublas_.emplace(memory_);
  return cublas_->prepare(*gemm);
}

cudaGraphExec_t Context::capture(const std::function<void(cudaStream_t)>& queue) {
  // Even in thread-local mode, another library's cudaDeviceSynchronize invalidates a capture.
  constexpr int kAttempts = 8;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    check(cudaStreamBeginCapture(capture_stream_, cudaStreamCaptureModeThreadLocal),
          "cudaStreamBeginCapture");
    std::exception_ptr failure;
    try {
      queue(capture_stream_);
    } catch (...) {
      failure = std::current_exception();
    }
    cudaGraph_t graph = nullptr;
    const cudaError_t ended = cudaStreamEndCapture(capture_stream_, &graph);
    const std::unique_ptr<std::remove_pointer_t<cudaGraph_t>, decltype(&cudaGraphDestroy)> owner(
        graph, cudaGraphDestroy);
    if (ended == cudaErrorStreamCaptureInvalidated) {
      cudaGetLastError();  // Or the host's next check would find it.
      continue;
    }
    if (failure) std::rethrow_exception(failure);
    check(ended, "cudaStreamEndCapture");
    cudaGraphExec_t executable = nullptr;
    check(cudaGraphInstantiate(&executable, graph, 0), "cudaGraphInstantiate");
    return executable;
  }
  return nullptr;
}

void Context::copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) const {
  if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, kind, stream()), "cudaMemcpyAsync");
}

void Context::wait() const { check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize"); }

void Context::fill_fault(Failures* failures, bool failed) const {
  check(cudaMemsetAsync(failures, failed ? 1 : 0, sizeof *failures, stream()), "cudaMemsetAsync");
}

std::optional<size_t> Context::take_fault(Failures* failures) const {
  Failures found{};
  copy(&found, failures, sizeof found, cudaMemcpyDeviceToHost);
  wait();
  if (found.this_run == 0) return std::nullopt;
  fill_fault(failures, false);
  return Fault::launch_of(found.earlier != 0 ? found.earlier : found.this_run);
}

}  // namespace pullback::cuda
