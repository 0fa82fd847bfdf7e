#include <pullback/bench/cpu/tables.h>
#include <pullback/kernels/cpu/isa/simd.h>

namespace pullback::bench::PULLBACK_ISA {
namespace {

using S = kernels::cpu::PULLBACK_ISA::Simd<float>;

/// A row-major matrix is its own transpose to column-major Eigen, so this asks for cᵀ = bᵀ aᵀ.
void by_eigen(const Product& p) {
  using Matrix = Eigen::Map<const Eigen::MatrixXf, Eigen::Aligned64>;
  const Matrix a(p.a, p.transpose_a ? p.m : p.k, p.transpose_a ? p.k : p.m);
  const Matrix b(p.b, p.transpose_b ? p.k : p.n, p.transpose_b ? p.n : p.k);
  Eigen::Map<Eigen::MatrixXf, Eigen::Aligned64> c(p.c, p.n, p.m);
  const auto times_a = [&](const auto& left) {
    if (p.transpose_a) {
      c.noalias() = left * a.transpose();
    } else {
      c.noalias() = left * a;
    }
  };
  p.transpose_b ? times_a(b.transpose()) : times_a(b);
}

// Enough independent chains to keep every pipe busy, and few enough to stay in registers.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kChains = 24;
#else
constexpr int kChains = 14;
#endif
constexpr int kRounds = 8192;

void multiply_adds(float* counts, int64_t jobs, void* /*stream*/) {
  static const volatile float kOne = 1;  // The compiler must not know.
  for (int64_t job = 0; job < jobs; ++job) {
    const S::Pack one = S::splat(kOne);
    S::Pack chains[kChains], total{};
#pragma GCC unroll 24
    for (int i = 0; i < kChains; ++i) chains[i] = S::splat(static_cast<float>(i));
    for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 24
      for (S::Pack& chain : chains) chain = S::multiply_add(chain, one, one);
    }
#pragma GCC unroll 24
    for (int i = 0; i < kChains; ++i) total += chains[i] - static_cast<float>(i);
    counts[job] = S::sum(total);
  }
}

float read(const float* values, int64_t count) {
  constexpr int kSums = 8;
  S::Pack sums[kSums] = {}, total{};
  for (int64_t at = 0; at < count; at += kSums * S::kLanes) {
    for (int i = 0; i < kSums; ++i) sums[i] += S::load(values + at + i * S::kLanes);
  }
  for (const S::Pack& sum : sums) total += sum;
  return S::sum(total);
}

}  // namespace

extern const Yardsticks kYardsticks;
const Yardsticks kYardsticks{by_eigen, multiply_adds, int64_t{kChains} * S::kLanes* kRounds, read};

}  // namespace pullback::bench::PULLBACK_ISA
