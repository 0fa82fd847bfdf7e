#include <cstdlib>

#include <dlfcn.h>

#include <pullback/bench/cpu/openblas.h>
#include <pullback/engine/error.h>

namespace pullback::bench {
namespace {

// From cblas.h, which need not be installed.
constexpr int kRowMajor = 101, kAsItIs = 111, kTransposed = 112;
void (*sgemm)(int order, int of_a, int of_b, int m, int n, int k, float alpha, const float* a, int a_pitch,
              const float* b, int b_pitch, float beta, float* c, int c_pitch) = nullptr;

void by_openblas(const Product& p) {
  const auto m = static_cast<int>(p.m), n = static_cast<int>(p.n), k = static_cast<int>(p.k);
  sgemm(kRowMajor, p.transpose_a ? kTransposed : kAsItIs, p.transpose_b ? kTransposed : kAsItIs, m, n, k, 1,
        p.a, p.transpose_a ? m : k, p.b, p.transpose_b ? k : n, 0, p.c, n);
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

std::optional<Contender> load_openblas(std::string_view kernel_set, Notes& notes) {
  setenv("OPENBLAS_NUM_THREADS", "1", 1);
  setenv("OMP_NUM_THREADS", "1", 1);
  if (const char* core = core_type(kernel_set)) setenv("OPENBLAS_CORETYPE", core, 0);
  void* library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
  const auto find = [&](const char* name) { return library == nullptr ? nullptr : dlsym(library, name); };
  sgemm = reinterpret_cast<decltype(sgemm)>(find("cblas_sgemm"));
  const auto configuration = reinterpret_cast<const char* (*)()>(find("openblas_get_config"));
  if (sgemm == nullptr || configuration == nullptr) {
    notes.emplace_back("OpenBLAS", "absent; Debian has it in libopenblas-dev");
    return std::nullopt;
  }
  notes.emplace_back("OpenBLAS", text(configuration(), ", on one thread"));
  return contender("OpenBLAS", by_openblas);
}

}  // namespace pullback::bench
