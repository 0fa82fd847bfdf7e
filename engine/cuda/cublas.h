#pragma once

#include <cublas_v2.h>

#include <pullback/engine/cuda/allocator.h>
#include <pullback/kernels/cuda/routine.h>

namespace pullback::cuda {

/// cuBLAS, loaded with dlopen. Linking it would make every program need its half a gigabyte just to start.
class Cublas {
 public:
  static constexpr size_t kWorkspaceBytes = size_t{32}
                                            << 20;  ///< What NVIDIA recommends for its largest cards

  /// Throws if the library is missing. It is given a workspace, so that it allocates nothing while being
  /// captured.
  explicit Cublas(CachingAllocator& memory);

  /// cuBLAS takes 32-bit sizes, and none that are 0.
  static bool accepts(const kernels::Gemm& kernel);
  /// The product, and then its epilogue as a second kernel.
  Routine prepare(const kernels::Gemm& kernel) const;

 private:
  void queue(const kernels::Gemm& kernel, const Call& call, cudaStream_t stream) const;
  template <class Function>
  Function* load(const char* name) const;
  void check(cublasStatus_t status, const char* call) const;

  void* library_;
  void* workspace_;
  cublasHandle_t handle_ = nullptr;

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration.
#define PULLBACK_LOADED(member, function) decltype(function)* member = load<decltype(function)>(#function)
  PULLBACK_LOADED(create_, cublasCreate_v2);
  PULLBACK_LOADED(set_stream_, cublasSetStream_v2);
  PULLBACK_LOADED(set_workspace_, cublasSetWorkspace_v2);
  PULLBACK_LOADED(set_math_mode_, cublasSetMathMode);
  PULLBACK_LOADED(status_string_, cublasGetStatusString);
  PULLBACK_LOADED(sgemm_, cublasSgemm_v2);
  PULLBACK_LOADED(dgemm_, cublasDgemm_v2);
  PULLBACK_LOADED(sgemm_batched_, cublasSgemmStridedBatched);
  PULLBACK_LOADED(dgemm_batched_, cublasDgemmStridedBatched);
#undef PULLBACK_LOADED
};

}  // namespace pullback::cuda
