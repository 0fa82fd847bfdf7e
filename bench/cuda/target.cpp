#include <pullback/bench/cuda/kernels.h>
#include <pullback/bench/harness/target.h>
#include <pullback/engine/backend/backend.h>
#include <pullback/engine/cuda/cublas.h>
#include <pullback/kernels/error.h>

// Both GEMMs are reached directly, so they stand side by side whatever PULLBACK_CUDA_GEMM says.
namespace pullback::bench {
namespace {

Launcher launcher_of(const cuda::Routine& routine) {
  const auto workspace = std::make_shared<Buffer>(Device::cuda(), routine.workspace_bytes);
  return [=](void* const* arguments, void* stream) {
    routine.queue({arguments, workspace->data()}, {}, static_cast<cudaStream_t>(stream));
  };
}

Launcher our_gemm(const kernels::Gemm& gemm) { return launcher_of(cuda::prepare(gemm)); }

/// Throws if the library is missing.
const cuda::Cublas& loaded_cublas() {
  static cuda::CachingAllocator memory(nullptr, /*caches=*/false);
  static const cuda::Cublas cublas(memory);
  return cublas;
}

Launcher cublas_gemm(const kernels::Gemm& gemm) { return launcher_of(loaded_cublas().prepare(gemm)); }

}  // namespace

Target cuda_target(Notes& notes) {
  Target target{.device = Device::cuda(),
                .name = "cuda",
                .library = {"pullback", our_gemm, /*has_epilogues=*/true},
                .multiply_adds = {queue_multiply_adds, kMultiplyAddsPerThread}};
  for (const Rung& rung : cuda_ladder()) target.ladder.push_back(contender(rung.name, rung.multiply));
  notes.emplace_back("cuda", target.device.description());
  try {
    loaded_cublas();
    target.peers.push_back({"cuBLAS", cublas_gemm, /*has_epilogues=*/true});
    notes.emplace_back("cuBLAS", "TF32 is off, and an epilogue is a second kernel");
  } catch (const Error& missing) {
    notes.emplace_back("cuBLAS", missing.what());
  }
  return target;
}

}  // namespace pullback::bench
