// The stand-in for cuBLAS multiplies correctly and keeps cuBLAS's rules.
#include <random>

#include <cublas_v2.h>

#include <pullback/tests/emulator/fixture.h>

#define EXPECT_CUBLAS(call) EXPECT_EQ(call, CUBLAS_STATUS_SUCCESS)

namespace pullback::emulator {
namespace {

class Cublas : public Emulated {
 protected:
  Cublas() {
    EXPECT_CUBLAS(cublasCreate_v2(&handle));
    EXPECT_CUBLAS(cublasSetStream_v2(handle, stream));
  }
  ~Cublas() override { EXPECT_CUBLAS(cublasDestroy_v2(handle)); }

  // Small integers make every product exact.
  template <class T>
  void check_random_product(std::mt19937& random, auto batched_gemm) {
    const auto draw = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
    const auto values = [&](int count) {
      std::vector<T> result(count);
      for (T& value : result) value = draw(-4, 4);
      return result;
    };
    const int m = draw(1, 9), n = draw(1, 9), k = draw(0, 9), batches = draw(1, 3);
    const bool flip_a = draw(0, 1), flip_b = draw(0, 1);
    const int lda = (flip_a ? k : m) + draw(1, 2), ldb = (flip_b ? n : k) + draw(1, 2), ldc = m + draw(0, 2);
    const int stride = 100, stride_b = stride * draw(0, 1);
    const T alpha = draw(-2, 2), beta = draw(-2, 2);
    const std::vector<T> left = values(3 * stride), right = values(3 * stride);
    std::vector<T> expected = values(3 * stride);
    T* result = upload(expected);
    EXPECT_CUBLAS(batched_gemm(handle, flip_a ? CUBLAS_OP_T : CUBLAS_OP_N, flip_b ? CUBLAS_OP_T : CUBLAS_OP_N,
                               m, n, k, &alpha, upload(left), lda, stride, upload(right), ldb, stride_b,
                               &beta, result, ldc, stride, batches));
    for (int batch = 0; batch < batches; ++batch) {
      for (int i = 0; i < m; ++i) {
        for (int j = 0; j < n; ++j) {
          T& entry = expected[batch * stride + j * ldc + i];
          entry *= beta;
          for (int p = 0; p < k; ++p)
            entry += alpha * left[batch * stride + (flip_a ? i * lda + p : p * lda + i)] *
                     right[batch * stride_b + (flip_b ? p * ldb + j : j * ldb + p)];
        }
      }
    }
    EXPECT_EQ(download(result, expected.size()), expected);
  }

  // C = alpha A B, where A is 2 by 3 and B is 3 by 1.
  cublasStatus_t product(const float& alpha = 1, int lda = 2, int ldb = 3, int ldc = 2) {
    const float zero = 0;
    return cublasSgemm_v2(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 1, 3, &alpha, a, lda, b, ldb, &zero, c, ldc);
  }

  cublasHandle_t handle = nullptr;
  float *a = upload<float>({1, 2, 3, 4, 5, 6}), *b = upload<float>({1, 10, 100}), *c = allocate<float>(2);
};

TEST_F(Cublas, ProductsMatchAPlainLoop) {
  std::mt19937 random(1);
  for (int i = 0; i < 100; ++i) {
    check_random_product<float>(random, cublasSgemmStridedBatched);
    check_random_product<double>(random, cublasDgemmStridedBatched);
  }
}

TEST_F(Cublas, MatricesAreColumnMajorAndAZeroBetaIgnoresGarbage) {
  EXPECT_CUBLAS(product());
  EXPECT_EQ(download(c, 2), (std::vector<float>{531, 642}));
}

TEST_F(Cublas, BadArgumentsAreRefused) {
  EXPECT_REFUSED(product(1, 1, 3, 2), CUBLAS_STATUS_INVALID_VALUE, "leading dimension of A");
  EXPECT_REFUSED(product(1, 2, 2, 2), CUBLAS_STATUS_INVALID_VALUE, "leading dimension of B");
  EXPECT_REFUSED(product(1, 2, 3, 1), CUBLAS_STATUS_INVALID_VALUE, "leading dimension of C");
  EXPECT_REFUSED(product(1, 3, 3, 2), CUBLAS_STATUS_INVALID_VALUE, "overrun");
  EXPECT_REFUSED(product(*a), CUBLAS_STATUS_INVALID_VALUE, "must be on the host");
  EXPECT_REFUSED(cublasSetWorkspace_v2(handle, allocate<char>(512) + 128, 256), CUBLAS_STATUS_INVALID_VALUE,
                 "aligned");
  EXPECT_EQ(cublasSetMathMode(nullptr, CUBLAS_DEFAULT_MATH), CUBLAS_STATUS_NOT_INITIALIZED);
  float host[3] = {};
  b = host;
  EXPECT_REFUSED(product(), CUBLAS_STATUS_EXECUTION_FAILED, "B is a host pointer");
}

TEST_F(Cublas, CaptureFreezesAlpha) {
  EXPECT_CUBLAS(cublasSetWorkspace_v2(handle, allocate<char>(1024), 1024));
  float alpha = 2;
  begin_capture();
  EXPECT_CUBLAS(product(alpha));
  cudaGraphExec_t graph = end_capture();
  alpha = 3;
  EXPECT_CUDA(cudaGraphLaunch(graph, stream));
  EXPECT_EQ(download(c, 2), (std::vector<float>{1062, 1284}));
  EXPECT_CUDA(cudaGraphExecDestroy(graph));
}

using CublasDeathTest = Cublas;

TEST_F(CublasDeathTest, AFreedWorkspaceAborts) {
  void* workspace = nullptr;
  EXPECT_CUDA(cudaMalloc(&workspace, 1024));
  EXPECT_CUBLAS(cublasSetWorkspace_v2(handle, workspace, 1024));
  EXPECT_CUDA(cudaFree(workspace));
  EXPECT_DEATH((product(), cudaStreamSynchronize(stream)), "the workspace is freed memory");
}

TEST_F(Cublas, SettingTheStreamDropsTheWorkspaceThatCaptureNeeds) {
  EXPECT_CUBLAS(cublasSetWorkspace_v2(handle, allocate<char>(1024), 1024));
  EXPECT_CUBLAS(cublasSetStream_v2(handle, stream));
  begin_capture();
  EXPECT_REFUSED(product(), CUBLAS_STATUS_NOT_SUPPORTED, "without a workspace");
  expect_invalidated_capture();
}

}  // namespace
}  // namespace pullback::emulator
