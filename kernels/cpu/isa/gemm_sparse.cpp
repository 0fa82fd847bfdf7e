#include <pullback/kernels/cpu/isa/gemm_sparse.h>

namespace pullback::kernels::cpu::PULLBACK_ISA {
namespace {

using S = Simd<float>;
using Pack = S::Pack;
/// A bit for each k of a panel that one row has to visit.
using Visits = uint64_t;

constexpr int kLanes = S::kLanes, kDeepest = 64, kGroup = 16;
/// A narrower strip would spend its time on finding the next k. A wider one would not fit in the registers.
constexpr int kFewestPacks = 48 / kLanes, kMostPacks = kLanes == 16 ? 8 : 13;
/// So few packs are too few chains to hide the multiply-add's latency, so two rows go together. Many units
/// are nearly always on or off, and the pair has little more to visit than one row.
constexpr int kMostPacksInPairs = 5;

/// A bit for each lane. A NaN counts as nonzero.
PULLBACK_SHARED uint64_t nonzero_bits(Pack values) {
#ifdef __AVX512F__
  return _mm512_cmp_ps_mask(values, Pack{}, _CMP_NEQ_UQ);
#else
  return static_cast<unsigned>(_mm256_movemask_ps(_mm256_cmp_ps(values, Pack{}, _CMP_NEQ_UQ)));
#endif
}

/// For `count` rows that are each dense along k.
PULLBACK_SHARED void find_along_rows(const Block<float>& block, const float* a, int64_t count,
                                     Visits* visits) {
  for (int64_t row = 0; row < count; ++row, a += block.a_pitch) {
    Visits bits = 0;
    if (block.depth == kDeepest) {
      PULLBACK_UNROLLED for (int k = 0; k < kDeepest; k += kLanes) bits |= nonzero_bits(S::load(a + k)) << k;
    } else {
      int64_t k = 0;
      for (; k + kLanes <= block.depth; k += kLanes) bits |= nonzero_bits(S::load(a + k)) << k;
      if (k < block.depth) bits |= nonzero_bits(S::load(a + k, block.depth - k)) << k;
    }
    visits[row] = bits;
  }
}

/// For a transposed a, where each lane gathers one row's bits.
template <class... Lanes>
PULLBACK_SHARED void find_across_rows(const Block<float>& block, const float* a, Visits* visits,
                                      Lanes... lanes) {
  const auto gather = [&](int64_t k, int64_t end) {
    BitsPack bits{}, bit = bits + 1;
    for (; k < end; ++k, bit += bit) bits |= S::load(a + k * block.a_step, lanes...) != 0 ? bit : BitsPack{};
    return bits;
  };
  const BitsPack low = gather(0, smaller(32, block.depth)), high = gather(32, block.depth);
  for (int lane = 0; lane < kLanes; ++lane) visits[lane] = Visits{high[lane]} << 32 | low[lane];
}

[[gnu::noinline, gnu::flatten]] void find_visits(const Block<float>& block, int64_t row, int64_t count,
                                                 Visits* visits) {
  const float* a = block.a + row * block.a_pitch;
  if (block.a_step == 1) return find_along_rows(block, a, count, visits);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) find_across_rows(block, a + i, visits + i);
  if (i < count) find_across_rows(block, a + i, visits + i, count - i);
}

/// Visits each k that is in `left`, or that any of the rows needs.
template <int rows, int packs>
PULLBACK_SHARED void multiply_rows(const Block<float>& block, int64_t row, const Visits* visits,
                                   Visits left) {
  Tile<float, rows, packs> tile(block, 0);
  tile.begin(row);
  const float* a[rows];
  for (int i = 0; i < rows; ++i) a[i] = block.a + (row + i) * block.a_pitch, left |= visits[i];
  for (; left != 0; left &= left - 1) {
    const uint64_t k = _tzcnt_u64(left);
    Pack from_a[rows];
    PULLBACK_UNROLLED for (int i = 0; i < rows; ++i) from_a[i] = S::splat(a[i][k * block.a_step]);
    const float* b = block.b + k * packs * kLanes;
    // Or each load would add an index, which Intel's cores issue apart. With AVX2 this gains nothing.
    if (kLanes == 16) asm("" : "+r"(b));
    PULLBACK_UNROLLED for (int j = 0; j < packs; ++j) {
      Pack from_b = S::load(b + j * kLanes);
      if (rows > 1) asm("" : "+v"(from_b));  // Or the compiler would load it again for each row.
      PULLBACK_UNROLLED for (int i = 0; i < rows; ++i) tile.sum(i, j) =
          S::multiply_add(from_a[i], from_b, tile.sum(i, j));
    }
  }
  tile.end(row);
}

/// Copies b into dense, aligned rows, with the last pack where the tiles have it. Returns whether all is
/// finite.
template <int packs>
PULLBACK_SHARED bool fill_panel(const Block<float>& block, bool transpose_b, float* panel) {
  constexpr int64_t kWidth = packs * kLanes, kFirst = kWidth - kLanes;
  const int64_t last = block.columns - kLanes, pitch = block.b_pitch;
  if (transpose_b) {
    transpose_block(block.b, pitch, panel, kWidth, kFirst, block.depth);
    transpose_block(block.b + last * pitch, pitch, panel + kFirst, kWidth, kLanes, block.depth);
  }
  Pack poison[packs] = {};
  for (int64_t k = 0; k < block.depth; ++k) {
    PULLBACK_UNROLLED for (int j = 0; j < packs; ++j) {
      float* const to = panel + k * kWidth + j * kLanes;
      const Pack value =
          S::load(transpose_b ? to : block.b + k * pitch + (j + 1 < packs ? j * kLanes : last));
      if (!transpose_b) S::store(to, value);
      poison[j] = S::multiply_add(value, Pack{}, poison[j]);
    }
  }
  for (int j = 1; j < packs; ++j) poison[0] += poison[j];
  return nonzero_bits(poison[0]) == 0;
}

template <int packs>
[[gnu::noinline, gnu::flatten]] void multiply_panel(const Block<float>& given, bool transpose_b) {
  constexpr int kTogether = packs <= kMostPacksInPairs ? 2 : 1;
  alignas(64) float panel[kPanelBytes / sizeof(float)];
  // 0 times an infinity or a NaN is NaN, so then nothing is skipped.
  const Visits forced = fill_panel<packs>(given, transpose_b, panel) ? 0 : ~Visits{} >> (64 - given.depth);
  Block<float> block = given;
  block.b = panel;
  for (int64_t row = 0; row < block.rows; row += kGroup) {
    const int64_t count = smaller(kGroup, block.rows - row);
    Visits visits[kGroup] = {};
    find_visits(given, row, count, visits);
    int64_t i = 0;
    for (; i + kTogether <= count; i += kTogether)
      multiply_rows<kTogether, packs>(block, row + i, visits + i, forced);
    for (; kTogether > 1 && i < count; ++i) multiply_rows<1, packs>(block, row + i, visits + i, forced);
  }
}

template <int packs = kFewestPacks>
void multiply_panel_of_any_width(const Block<float>& block, bool transpose_b) {
  if constexpr (packs < kMostPacks) {
    if (block.columns > packs * kLanes) return multiply_panel_of_any_width<packs + 1>(block, transpose_b);
  }
  multiply_panel<packs>(block, transpose_b);
}

}  // namespace

bool has_zeros_to_skip(const Block<float>& whole) {
  if (whole.rows < 32 || whole.columns < 48 || whole.depth < 32) return false;
  constexpr int64_t kSampled = 256;
  // Multiples of the golden ratio are spread evenly, but fall into step with no width.
  constexpr uint64_t kGolden = 40'503, kOne = 65'536;
  const bool along = whole.a_step == 1;
  const uint64_t lines = along ? whole.rows : whole.depth, span = (along ? whole.depth : whole.rows) - kLanes;
  int64_t nonzero = 0;
  for (uint64_t i = 0; i < kSampled / kLanes; ++i) {
    const float* line = whole.a + i * lines / (kSampled / kLanes) * (along ? whole.a_pitch : whole.a_step);
    nonzero += __builtin_popcountll(nonzero_bits(S::load(line + i * kGolden % kOne * span / kOne)));
  }
  // On Intel's cores, finding the next k takes turns with 512-bit multiply-adds, of which a pair has few.
  const bool takes_turns = kLanes == 16 && __builtin_cpu_is("intel");
  if (divided_up(whole.columns, kLanes) > kMostPacksInPairs)
    return nonzero <= (takes_turns ? kSampled * 2 / 5 : kSampled * 5 / 8);
  return nonzero <= (takes_turns ? kSampled / 4 : kSampled * 7 / 10);
}

void multiply_skipping_zeros(const Block<float>& whole, bool transpose_b) {
  const int64_t packs = divided_up(whole.columns, kLanes), strips = divided_up(packs, kMostPacks);
  const int64_t deepest =
      smaller(kDeepest, kPanelBytes / (divided_up(packs, strips) * int64_t{sizeof(Pack)}));
  // Equal slices, but of whole packs where those fit, which are quicker to search and to transpose.
  const int64_t even = divided_up(whole.depth, divided_up(whole.depth, deepest));
  const int64_t rounded = divided_up(even, kLanes) * kLanes, depth = rounded <= deepest ? rounded : even;
  for (int64_t row = 0; row < whole.rows; row += kPanelRows) {
    for (int64_t strip = 0; strip < strips; ++strip) {
      const int64_t first = packs * strip / strips * kLanes, end = packs * (strip + 1) / strips * kLanes;
      for (int64_t k = 0; k < whole.depth; k += depth) {
        multiply_panel_of_any_width(
            whole.part({row, kPanelRows}, {first, end - first}, {k, depth}, transpose_b), transpose_b);
      }
    }
  }
}

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
