#include <cstdlib>

#include <dlfcn.h>

#include <pullback/bench/cpu/blas.h>
#include <pullback/kernels/error.h>

namespace pullback::bench {
namespace {

/// The Fortran routine, which every BLAS has.
using Sgemm = void (*)(const char* of_a, const char* of_b, const int* m, const int* n, const int* k,
                       const float* alpha, const float* a, const int* a_pitch, const float* b,
                       const int* b_pitch, const float* beta, float* c, const int* c_pitch);
Sgemm openblas = nullptr, pytorch = nullptr;

/// A row-major matrix is its own transpose to a column-major BLAS, so this asks for cᵀ = bᵀ aᵀ.
template <const Sgemm& sgemm>
void by(const Product& p) {
  const auto m = static_cast<int>(p.m), n = static_cast<int>(p.n), k = static_cast<int>(p.k);
  const float one = 1, zero = 0;
  sgemm(p.transpose_b ? "T" : "N", p.transpose_a ? "T" : "N", &n, &m, &k, &one, p.b, p.transpose_b ? &k : &n,
        p.a, p.transpose_a ? &m : &k, &zero, p.c, &n);
}

template <class Function>
Function find(const char* library, const char* name) {
  void* loaded = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  return reinterpret_cast<Function>(loaded == nullptr ? nullptr : dlsym(loaded, name));
}

/// Left to itself, OpenBLAS gives a processor that is newer than it the slowest kernels of all.
const char* core_type([[maybe_unused]] std::string_view kernel_set) {
#ifdef __x86_64__
  if (kernel_set == "avx512") return "SkylakeX";
  if (kernel_set == "avx2") return __builtin_cpu_is("amd") ? "Zen" : "Haswell";
  if (__builtin_cpu_supports("sse4.2")) return "Nehalem";
#endif
  return nullptr;
}

}  // namespace

std::vector<Contender> load_blas(std::string_view kernel_set, Notes& notes) {
  for (const char* threads : {"OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"})
    setenv(threads, "1", 1);
  if (const char* core = core_type(kernel_set)) setenv("OPENBLAS_CORETYPE", core, 0);
  if (kernel_set != "avx512") setenv("MKL_ENABLE_INSTRUCTIONS", kernel_set == "avx2" ? "AVX2" : "SSE4_2", 0);

  std::vector<Contender> found;
  openblas = find<Sgemm>("libopenblas.so.0", "sgemm_");
  if (const auto configuration = find<const char* (*)()>("libopenblas.so.0", "openblas_get_config")) {
    notes.emplace_back("OpenBLAS", text(configuration(), ", on one thread"));
    found.push_back(contender("OpenBLAS", by<openblas>));
  } else {
    notes.emplace_back("OpenBLAS", "absent; Debian has it in libopenblas-dev");
  }
  if (const char* library = std::getenv("PULLBACK_BENCH_LIBTORCH")) {
    pytorch = find<Sgemm>(library, "sgemm_");
    if (pytorch == nullptr) fail<InputError>("PULLBACK_BENCH_LIBTORCH: there is no BLAS in ", library);
    found.push_back(contender("PyTorch", by<pytorch>));
  }
  return found;
}

}  // namespace pullback::bench
