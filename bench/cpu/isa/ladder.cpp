// GEMM on the CPU, one idea at a time; docs/kernels.md is the guide. The compiler's own vectoriser and loop
// transformations are off here, so each rung has only the ideas that it shows.
#include <pullback/bench/cpu/tables.h>
#include <pullback/kernels/cpu/isa/simd.h>

namespace pullback::bench::PULLBACK_ISA {
namespace {

using kernels::cpu::PULLBACK_ISA::smaller;
using S = kernels::cpu::PULLBACK_ISA::Simd<float>;
using Pack = S::Pack;

/// A matrix, or a part of one.
template <class T>
struct View {
  T* data;
  int64_t pitch;

  T& operator()(int64_t row, int64_t column) const { return data[row * pitch + column]; }
  View from(int64_t row, int64_t column) const { return {data + row * pitch + column, pitch}; }
};
using In = View<const float>;
using Out = View<float>;

// Every rung adds a b to c, for c of m by n.

/// 1. The definition. Each addition waits for the one before, and b is read down its columns.
void plain(In a, In b, Out c, int64_t m, int64_t n, int64_t k) {
  for (int64_t row = 0; row < m; ++row) {
    for (int64_t column = 0; column < n; ++column) {
      float sum = c(row, column);
      for (int64_t i = 0; i < k; ++i) sum += a(row, i) * b(i, column);
      c(row, column) = sum;
    }
  }
}

/// 2. Swap the inner loops. Memory is read in order, and neighbouring additions are independent.
void loop_order(In a, In b, Out c, int64_t m, int64_t n, int64_t k) {
  for (int64_t row = 0; row < m; ++row) {
    for (int64_t i = 0; i < k; ++i) {
      const float from_a = a(row, i);
      for (int64_t column = 0; column < n; ++column) c(row, column) += from_a * b(i, column);
    }
  }
}

/// 3. Do a vector's worth of columns in one instruction. Each multiply-add still takes two loads and a store.
void vectors(In a, In b, Out c, int64_t m, int64_t n, int64_t k) {
  const int64_t whole = n / S::kLanes * S::kLanes;
  for (int64_t row = 0; row < m; ++row) {
    for (int64_t i = 0; i < k; ++i) {
      const Pack from_a = S::splat(a(row, i));
      for (int64_t column = 0; column < whole; column += S::kLanes)
        S::store(&c(row, column), S::multiply_add(from_a, S::load(&b(i, column)), S::load(&c(row, column))));
    }
  }
  if (whole < n) loop_order(a, b.from(0, whole), c.from(0, whole), m, n - whole, k);
}

/// Holds `rows` by `packs` vectors of c in registers while k runs.
template <int rows, int packs>
void tile(In a, In b, Out c, int64_t k) {
  Pack sums[rows][packs];
  const auto each = [&](auto f) {
#pragma GCC unroll 16
    for (int at = 0; at < rows * packs; ++at)
      f(sums[at / packs][at % packs], at / packs, at % packs * S::kLanes);
  };
  each([&](Pack& sum, int row, int column) { sum = S::load(&c(row, column)); });
  for (int64_t i = 0; i < k; ++i) {
    each([&](Pack& sum, int row, int column) {
      sum = S::multiply_add(S::splat(a(row, i)), S::load(&b(i, column)), sum);
    });
  }
  each([&](Pack& sum, int row, int column) { S::store(&c(row, column), sum); });
}

/// Covers c with such tiles, and leaves its ragged edges to a lower rung.
template <int rows, int packs, auto lower_rung>
__attribute__((flatten, noinline)) void cover(In a, In b, Out c, int64_t m, int64_t n, int64_t k) {
  constexpr int kColumns = packs * S::kLanes;
  const int64_t tall = m / rows * rows, wide = n / kColumns * kColumns;
  for (int64_t row = 0; row < tall; row += rows) {
    for (int64_t column = 0; column < wide; column += kColumns)
      tile<rows, packs>(a.from(row, 0), b.from(0, column), c.from(row, column), k);
  }
  if (wide < n) lower_rung(a, b.from(0, wide), c.from(0, wide), tall, n - wide, k);
  if (tall < m) lower_rung(a.from(tall, 0), b, c.from(tall, 0), m - tall, n, k);
}

/// 4. Keep a piece of c's row in registers. That leaves one load for each multiply-add, and no store.
constexpr auto registers = cover<1, 4, vectors>;

/// 5. Keep several rows, so that each load serves several multiply-adds: 12 of them take 8 loads.
constexpr auto tiles = cover<6, 2, registers>;

/// A panel of b takes 16 kB, which is half of a small L1 cache.
constexpr int64_t kPanelColumns = 32, kPanelDepth = 128;

/// 6. Take b a panel at a time, so that it stays in cache while all the rows of a pass by.
template <auto multiply_panel>
void in_panels(In a, In b, Out c, int64_t m, int64_t n, int64_t k) {
  for (int64_t i = 0; i < k; i += kPanelDepth) {
    for (int64_t column = 0; column < n; column += kPanelColumns) {
      multiply_panel(a.from(0, i), b.from(i, column), c.from(0, column), m,
                     smaller(kPanelColumns, n - column), smaller(kPanelDepth, k - i));
    }
  }
}

/// 7. Copy the panel first. Rows that lie a power of two apart would compete for a few of the cache's sets.
void packed(In a, In b, Out c, int64_t m, int64_t n, int64_t k) {
  alignas(64) float panel[kPanelDepth][kPanelColumns];
  for (int64_t i = 0; i < k; ++i) std::memcpy(panel[i], &b(i, 0), n * sizeof(float));
  tiles(a, {panel[0], kPanelColumns}, c, m, n, k);
}

// 8 is the library's own kernel, in kernels/cpu/isa/.

template <auto rung>
void from_zero(const Product& p) {
  std::memset(p.c, 0, p.m * p.n * sizeof(float));
  rung({p.a, p.k}, {p.b, p.n}, {p.c, p.n}, p.m, p.n, p.k);
}

}  // namespace

extern const Ladder kLadder;
const Ladder kLadder{{{"plain", from_zero<plain>},
                      {"loop_order", from_zero<loop_order>},
                      {"vectors", from_zero<vectors>},
                      {"registers", from_zero<registers>},
                      {"tiles", from_zero<tiles>},
                      {"panels", from_zero<in_panels<tiles>>},
                      {"packing", from_zero<in_panels<packed>>}}};

}  // namespace pullback::bench::PULLBACK_ISA
