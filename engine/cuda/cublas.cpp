#include <algorithm>

#include <dlfcn.h>

#include <pullback/engine/cuda/cublas.h>
#include <pullback/kernels/error.h>

namespace pullback::cuda {
namespace {

void* open_cublas() {
  // The loader's own search comes first, and then the toolkit that this was built with.
  for (const char* name : {PULLBACK_CUBLAS_NAME, PULLBACK_CUBLAS_FOLDER "/" PULLBACK_CUBLAS_NAME}) {
    if (void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL)) return library;
  }
  fail("cannot load cuBLAS (", dlerror(), "). Put ", PULLBACK_CUBLAS_NAME,
       " on LD_LIBRARY_PATH, or do without it by setting PULLBACK_CUDA_GEMM=own");
}

}  // namespace

Cublas::Cublas(CachingAllocator& memory)
    : library_(open_cublas()), workspace_(memory.allocate(kWorkspaceBytes)) {
  check(create_(&handle_), "cublasCreate");
  check(set_math_mode_(handle_, CUBLAS_DEFAULT_MATH), "cublasSetMathMode");  // Full float32, without TF32
}

template <class Function>
Function* Cublas::load(const char* name) const {
  void* address = dlsym(library_, name);
  if (address == nullptr) fail(PULLBACK_CUBLAS_NAME, " has no ", name);
  return reinterpret_cast<Function*>(address);
}

void Cublas::check(cublasStatus_t status, const char* call) const {
  if (status != CUBLAS_STATUS_SUCCESS) fail(call, " failed: ", status_string_(status));
}

bool Cublas::accepts(const kernels::Gemm& kernel) {
  const auto [smallest, largest] = std::minmax({kernel.batch, kernel.m, kernel.n, kernel.k});
  return smallest > 0 && largest <= INT32_MAX && kernel.precision == Precision::float32;
}

Routine Cublas::prepare(const kernels::Gemm& kernel) const {
  return {[this, kernel](const Call& call) {
    std::vector<Grid> grids{{[this, kernel, call](cudaStream_t stream) { queue(kernel, call, stream); }}};
    add_epilogue(kernel, call, grids);
    return grids;
  }};
}

void Cublas::queue(const kernels::Gemm& kernel, const Call& call, cudaStream_t stream) const {
  check(set_stream_(handle_, stream), "cublasSetStream");  // This resets the workspace.
  check(set_workspace_(handle_, workspace_, kWorkspaceBytes), "cublasSetWorkspace");

  // A row-major matrix is its own transpose to column-major cuBLAS, so ask for cᵀ = bᵀ aᵀ.
  const auto m = static_cast<int>(kernel.m), n = static_cast<int>(kernel.n), k = static_cast<int>(kernel.k);
  const cublasOperation_t of_a = kernel.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N;
  const cublasOperation_t of_b = kernel.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N;
  const int a_pitch = kernel.transpose_a ? m : k, b_pitch = kernel.transpose_b ? k : n;
  const auto multiply = [&]<class T>(T one, auto single, auto batched) {
    const T kept = kernel.resume ? 1 : 0;
    const T *a = call.at<T>(0), *b = call.at<T>(1);
    T* c = call.at<T>(kernel.inputs());
    if (kernel.batch == 1)
      return single(handle_, of_b, of_a, n, m, k, &one, b, b_pitch, a, a_pitch, &kept, c, n);
    return batched(handle_, of_b, of_a, n, m, k, &one, b, b_pitch, kernel.k * n, a, a_pitch, kernel.m * k,
                   &kept, c, n, kernel.m * n, static_cast<int>(kernel.batch));
  };
  check(kernel.dtype == DType::float32 ? multiply(1.0F, sgemm_, sgemm_batched_)
                                       : multiply(1.0, dgemm_, dgemm_batched_),
        "cuBLAS's GEMM");
}

}  // namespace pullback::cuda
