// cuBLAS's matrix products as plain column-major loops, behind its rules for arguments and workspaces.
#include <algorithm>

#include <cublas_v2.h>

#include <pullback/tests/emulator/driver.h>

using namespace pullback::emulator;

struct cublasContext {
  cudaStream_t stream = nullptr;
  const void* workspace = nullptr;
};

namespace {

Handles<cublasContext>& contexts() {
  static auto& handles = *new Handles<cublasContext>;
  return handles;
}

cublasStatus_t blas_api(const char* function, auto body) {
  switch (api(function, body)) {
    case cudaSuccess: return CUBLAS_STATUS_SUCCESS;
    case cudaErrorInvalidValue: return CUBLAS_STATUS_INVALID_VALUE;
    case cudaErrorInsufficientDriver:
    case cudaErrorNoDevice:
    case cudaErrorInvalidResourceHandle: return CUBLAS_STATUS_NOT_INITIALIZED;
    case cudaErrorStreamCaptureUnsupported: return CUBLAS_STATUS_NOT_SUPPORTED;
    default: return CUBLAS_STATUS_EXECUTION_FAILED;
  }
}

// A batch of matrices, each `rows` by `columns` once `op` has been applied.
template <class T>
struct Matrices {
  const char* name;
  T* data;
  cublasOperation_t op;
  long long rows, columns, leading, stride;

  long long stored_rows() const { return op == CUBLAS_OP_N ? rows : columns; }
  long long stored_columns() const { return op == CUBLAS_OP_N ? columns : rows; }

  T& at(int batch, long long row, long long column) const {
    return data[batch * stride + (op == CUBLAS_OP_N ? row + column * leading : column + row * leading)];
  }

  void check_shape() const {
    require(op <= CUBLAS_OP_C, cudaErrorInvalidValue, "an unknown operation on ", name);
    require(rows >= 0 && columns >= 0, cudaErrorInvalidValue, name, " has a negative size");
    require(leading >= std::max(1ll, stored_rows()), cudaErrorInvalidValue, "the leading dimension of ", name,
            " is ", leading, " for ", stored_rows(), " rows");
  }

  void check_memory(Memory& memory, int batches) const {
    const std::size_t bytes = ((stored_columns() - 1) * leading + stored_rows()) * sizeof(T);
    require(memory.locate(data, bytes) != Space::kPageable, cudaErrorIllegalAddress, name,
            " is a host pointer");
    require(reinterpret_cast<std::uintptr_t>(data) % sizeof(T) == 0, cudaErrorIllegalAddress, name,
            " is misaligned");
    const std::size_t spread = std::abs(stride) * (batches - 1) * sizeof(T);
    memory.locate(stride < 0 ? data + stride * (batches - 1) : data, spread + bytes);
  }
};

// With beta 0, C is not read. With alpha 0, neither A nor B is.
template <class T>
void multiply(T alpha, Matrices<const T> a, Matrices<const T> b, T beta, Matrices<T> c, int batches) {
  const long long m = c.rows, depth = alpha == 0 ? 0 : a.columns;
  static auto& scratch = *new std::vector<T>;
  scratch.resize(m * (depth + 1));
  T *sums = scratch.data(), *packed = sums + m;
  for (int batch = 0; batch < batches; ++batch) {
    for (long long p = 0; p < depth; ++p)
      for (long long i = 0; i < m; ++i) packed[p * m + i] = a.at(batch, i, p);
    for (long long j = 0; j < c.columns; ++j) {
      std::fill_n(sums, m, T{0});
      for (long long p = 0; p < depth; ++p) {
        const T factor = b.at(batch, p, j);
        for (long long i = 0; i < m; ++i) sums[i] += packed[p * m + i] * factor;
      }
      T* column = &c.at(batch, 0, j);
      for (long long i = 0; i < m; ++i) column[i] = alpha * sums[i] + (beta == 0 ? 0 : beta * column[i]);
    }
  }
}

template <class T>
cublasStatus_t gemm(const char* function, cublasHandle_t handle, const T* alpha, Matrices<const T> a,
                    Matrices<const T> b, const T* beta, Matrices<T> c, int batches) {
  return blas_api(function, [&](Driver& driver) {
    const cublasContext context = contexts().at(handle);
    a.check_shape();
    b.check_shape();
    c.check_shape();
    require(batches >= 0, cudaErrorInvalidValue, "a negative batch count");
    for (const T* scalar : {alpha, beta})
      require(driver.memory.locate(scalar, sizeof(T)) != Space::kDevice, cudaErrorInvalidValue,
              "alpha and beta must be on the host");
    if (c.rows == 0 || c.columns == 0 || batches == 0) return;
    require(batches == 1 || std::abs(c.stride) >= c.rows, cudaErrorInvalidValue, "the matrices of C overlap");

    Work work{.name = function, .run = {}, .pointers = {c.data}, .is_launch = true};
    const auto count = [](const auto& matrix) { return std::int64_t{matrix.rows} * matrix.columns; };
    work.global_bytes = batches * (count(a) + count(b) + count(c)) * std::int64_t{sizeof(T)};
    c.check_memory(driver.memory, batches);
    if (*alpha != 0 && a.columns > 0) {
      for (const auto& input : {a, b}) {
        input.check_memory(driver.memory, batches);
        work.pointers.push_back(input.data);
      }
    }
    work.run = [=, &driver, frozen_alpha = *alpha, frozen_beta = *beta] {
      if (context.workspace && !driver.memory.is_live(context.workspace))
        fault("the workspace is freed memory");
      multiply(frozen_alpha, a, b, frozen_beta, c, batches);
    };
    Stream& stream = driver.stream(context.stream);
    if (stream.capture && !context.workspace) driver.forbid_in_capture("cuBLAS without a workspace", &stream);
    driver.submit(stream, std::move(work));
    if (!stream.capture) ++driver.counters.cublas_calls;
  });
}

}  // namespace

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  return blas_api(__func__, [&](Driver& driver) {
    driver.forbid_in_capture("an allocation");
    output(handle) = contexts().create();
  });
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  return blas_api(__func__, [&](Driver& driver) {
    driver.forbid_in_capture("freeing memory");
    contexts().destroy(handle);
    driver.synchronise_all();
  });
}

// This also returns the handle to the default workspace, even if the stream is the same.
cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  return blas_api(__func__,
                  [&](Driver&) { contexts().at(handle) = {.stream = stream, .workspace = nullptr}; });
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, std::size_t bytes) {
  return blas_api(__func__, [&](Driver& driver) {
    cublasContext& context = contexts().at(handle);
    require(reinterpret_cast<std::uintptr_t>(workspace) % 256 == 0, cudaErrorInvalidValue,
            "the workspace is not aligned to 256 bytes");
    require(bytes == 0 || driver.memory.locate(workspace, bytes) == Space::kDevice, cudaErrorInvalidValue,
            "the workspace is a host pointer");
    context.workspace = bytes == 0 ? nullptr : workspace;
  });
}

// Every mode computes at full precision here.
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  return blas_api(__func__, [&](Driver&) {
    contexts().at(handle);
    require(mode <= CUBLAS_TF32_TENSOR_OP_MATH, cudaErrorInvalidValue, "an unknown mode");
  });
}

const char* cublasGetStatusString(cublasStatus_t status) {
  switch (status) {
    case CUBLAS_STATUS_SUCCESS: return "success";
    case CUBLAS_STATUS_NOT_INITIALIZED: return "the library is not initialised";
    case CUBLAS_STATUS_ALLOC_FAILED: return "an allocation failed";
    case CUBLAS_STATUS_INVALID_VALUE: return "an argument is invalid";
    case CUBLAS_STATUS_EXECUTION_FAILED: return "the work failed to run";
    case CUBLAS_STATUS_NOT_SUPPORTED: return "the request is not supported";
  }
  return "unknown status";
}

cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                              int n, int k, const float* alpha, const float* a, int lda, const float* b,
                              int ldb, const float* beta, float* c, int ldc) {
  return cublasSgemmStridedBatched(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0,
                                   1);
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t op_a,
                                         cublasOperation_t op_b, int m, int n, int k, const float* alpha,
                                         const float* a, int lda, long long stride_a, const float* b, int ldb,
                                         long long stride_b, const float* beta, float* c, int ldc,
                                         long long stride_c, int batches) {
  return gemm<float>("cublasSgemm", handle, alpha, {"A", a, op_a, m, k, lda, stride_a},
                     {"B", b, op_b, k, n, ldb, stride_b}, beta, {"C", c, CUBLAS_OP_N, m, n, ldc, stride_c},
                     batches);
}

cublasStatus_t cublasDgemm_v2(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                              int n, int k, const double* alpha, const double* a, int lda, const double* b,
                              int ldb, const double* beta, double* c, int ldc) {
  return cublasDgemmStridedBatched(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0,
                                   1);
}

cublasStatus_t cublasDgemmStridedBatched(cublasHandle_t handle, cublasOperation_t op_a,
                                         cublasOperation_t op_b, int m, int n, int k, const double* alpha,
                                         const double* a, int lda, long long stride_a, const double* b,
                                         int ldb, long long stride_b, const double* beta, double* c, int ldc,
                                         long long stride_c, int batches) {
  return gemm<double>("cublasDgemm", handle, alpha, {"A", a, op_a, m, k, lda, stride_a},
                      {"B", b, op_b, k, n, ldb, stride_b}, beta, {"C", c, CUBLAS_OP_N, m, n, ldc, stride_c},
                      batches);
}
