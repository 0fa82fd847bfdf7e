#include <pullback/kernels/cpu/isa/gemm_finish.h>
#include <pullback/kernels/cpu/isa/gemm_packed.h>
#include <pullback/kernels/cpu/isa/gemm_tiles.h>
#include <pullback/kernels/cpu/workspace.h>

namespace pullback::kernels::cpu::PULLBACK_ISA {
namespace {

/// A strip is a few rows of a, and a panel a few packs of b's columns. One of each makes a tile.
constexpr int kStripRows = 6, kPanelPacks = Simd<float>::kLanes == 16 ? kWidestTile : kWidestTile - 1;
constexpr int64_t kLineBytes = 64;

template <class T>
PULLBACK_SHARED void prefetch(const T* start, int64_t count) {
  for (int64_t at = 0; at < count; at += kLineBytes / sizeof(T)) PULLBACK_PREFETCH(start + at);
}

/// Rows of memory that will soon be needed. Asking for all at once would stall, so each turn asks for a few
/// lines.
template <class T>
class Lookahead {
 public:
  Lookahead(const T* corner, int64_t pitch, int64_t rows, int64_t columns, int64_t turns)
      : next_(corner),
        pitch_(pitch),
        rows_(rows),
        columns_(columns),
        lines_(divided_up(rows * divided_up(columns, kLine), turns)) {}

  PULLBACK_SHARED void take_turn() {
    for (int64_t left = lines_; left > 0 && rows_ > 0; --left) {
      prefetch(next_ + column_, 1);
      column_ += kLine;
      if (column_ >= columns_) column_ = 0, next_ += pitch_, --rows_;
    }
  }

 private:
  static constexpr int64_t kLine = kLineBytes / sizeof(T);
  const T* next_;
  int64_t pitch_, rows_, columns_, lines_, column_ = 0;
};

/// A row of whole tiles, each with a panel of b. A tile pauses once for each of its rows, to prefetch.
template <class Words, class T>
[[gnu::noinline, gnu::flatten]] void multiply_strip(Block<T> block, int64_t panels, int64_t panel_pitch,
                                                    Lookahead<T> ahead) {
  constexpr int64_t kWidth = kPanelPacks * Simd<T>::kLanes;
  const int64_t stretch = block.depth / kStripRows;
  block.columns = kWidth;
  for (; panels > 0; --panels) {
    Tile<T, kStripRows, kPanelPacks> tile(block, 0);
    const T *a = block.a, *b = block.b;
    tile.begin(0);
    for (int64_t row = 0, left = block.depth; row < kStripRows; ++row, left -= stretch) {
      prefetch(block.c + (block.resume ? row + kStripRows : row) * block.c_pitch, kWidth);
      if (block.saved != nullptr) prefetch(block.saved + row * block.c_pitch, kWidth);
      ahead.take_turn();
      accumulate<Words>(tile, block, a, b, row + 1 < kStripRows ? stretch : left);
    }
    tile.end(0);
    block.b += panel_pitch, block.c += kWidth;
    if (block.addend != nullptr) block.addend += kWidth;
    if (block.saved != nullptr) block.saved += kWidth;
  }
}

/// Less than a whole tile. Every shape of tile for bfloat16 too would add a quarter of a megabyte to a
/// program.
template <class Words, class T>
void multiply_edge(const Block<T>& edge) {
  constexpr int64_t kLanes = Simd<T>::kLanes;
  const auto one_pack = [&](int64_t column, auto... lanes) {
    edge.rows == kStripRows ? tiles<Words, kStripRows, 1>(edge, 0, column, lanes...)
                            : tiles<Words, 1, 1>(edge, 0, column, lanes...);
  };
  if constexpr (Words::kValues == 1) {
    multiply_block(edge);
  } else if (edge.columns == kPanelPacks * kLanes) {
    tiles<Words, 1, kPanelPacks>(edge, 0, 0);
  } else {
    int64_t column = 0;
    for (; column + kLanes <= edge.columns; column += kLanes) one_pack(column);
    if (column < edge.columns) one_pack(column, edge.columns - column);
  }
}

/// One block of b, times all the rows of a.
template <class Words, class T>
class PackedProduct {
 public:
  static void multiply(const Block<T>& whole, bool transpose_b) {
    const int64_t depth = even_share(whole.depth, kDeepest * kValues, kLanes > 1 ? kLanes : kValues);
    const int64_t widest = cached_bytes() / sizeof(T) / (depth / kValues) / kWidth * kWidth;
    const int64_t width = even_share(whole.columns, widest, kWidth);
    for (int64_t column = 0; column < whole.columns; column += width) {
      for (int64_t k = 0; k < whole.depth; k += depth)
        PackedProduct(whole.part({0, whole.rows}, {column, width}, {k, depth}, transpose_b), transpose_b)
            .run();
    }
  }

 private:
  using S = Simd<T>;
  static constexpr int64_t kLanes = S::kLanes, kWidth = kPanelPacks * kLanes, kValues = Words::kValues;
  /// The deepest slice of k, in words, and the room for one line of them, which is no multiple of a page.
  static constexpr int64_t kDeepest = 256, kLineRoom = kDeepest + 16;
  /// A transposed a is packed for a group of strips at once, which between them use whole cache lines. A
  /// strip then has kStripStep words for each k.
  static constexpr int64_t kGroup = 8, kGroupRows = kGroup * kStripRows, kStripStep = 8;

  struct Memory {
    T panels[kMostCachedBytes / sizeof(T)];
    T strips[2][kGroup][kLineRoom * kStripStep];  ///< One group is packed while the other is used.
    T staging[16 * kLineRoom];
  };
  static_assert(sizeof(Memory) <= kWorkspaceBytes && kStripRows <= kStripStep);

  /// The multiple of `unit` that cuts `total` into the fewest and most equal pieces of at most `most`.
  static int64_t even_share(int64_t total, int64_t most, int64_t unit) {
    return divided_up(divided_up(total, divided_up(total, most)), unit) * unit;
  }

  PackedProduct(const Block<T>& block, bool transpose_b)
      : block_(block),
        words_(divided_up(block.depth, kValues)),
        transpose_a_(block.a_step != 1),
        transpose_b_(transpose_b),
        memory_(*static_cast<Memory*>(workspace())) {}

  /// Whether b is as good as packed where it is: in whole cache lines, and close together. A narrow panel
  /// would then fall in a few of L1's sets, which only a few strips can afford.
  bool b_is_compact() const {
    const int64_t pitch = block_.b_pitch * sizeof(T);
    return kValues == 1 && !transpose_b_ && pitch % kLineBytes == 0 &&
           block_.depth * pitch <= cached_bytes() &&
           (kWidth * sizeof(T) >= 4 * kLineBytes || block_.rows <= 96);
  }

  [[gnu::noinline]] void run() {
    const bool packs_b = !b_is_compact();
    const int64_t panel_pitch = packs_b ? kWidth * words_ : kWidth;
    if (packs_b) transpose_b_ ? pack_transposed_b() : pack_b();
    for (int64_t turn = 0; transpose_a_ && turn < kGroup; ++turn) pack_group(0, turn);
    for (int64_t row = 0; row < block_.rows; row += kStripRows) {
      const int64_t group = row / kGroupRows, turn = row / kStripRows % kGroup;
      Block<T> strip = block_.part({row, kStripRows}, {0, block_.columns}, {0, block_.depth}, false);
      const Lookahead<T> ahead = transpose_a_ ? look_at(group_part(group + 1, turn)) : look_at(below(row));
      if (transpose_a_) {
        strip.a = memory_.strips[group % 2][turn], strip.a_step = kStripStep;
      } else if constexpr (kValues > 1) {
        stage_along(strip.a, strip.a_pitch, strip.rows);
        strip.a = memory_.staging, strip.a_pitch = kLineRoom;
      }
      if (packs_b) strip.b = memory_.panels, strip.b_pitch = kWidth;
      strip.depth = words_;
      cover(strip, panel_pitch, ahead);
      if (transpose_a_) pack_group(group + 1, turn);
    }
  }

  static void cover(const Block<T>& strip, int64_t panel_pitch, const Lookahead<T>& ahead) {
    int64_t panel = strip.rows == kStripRows && strip.depth >= kStripRows ? strip.columns / kWidth : 0;
    if (panel > 0) multiply_strip<Words>(strip, panel, panel_pitch, ahead);
    for (; panel * kWidth < strip.columns; ++panel) {
      Block<T> edge = strip.part({0, kStripRows}, {panel * kWidth, kWidth}, {0, strip.depth}, false);
      edge.b = strip.b + panel * panel_pitch;
      multiply_edge<Words>(edge);
    }
    finish_if_tanh(strip);
  }

  /// Some rows of a, over some of k. Either count may be 0 or less.
  struct Patch {
    Interval rows, k;
  };
  Patch below(int64_t row) const {
    return {{row + kStripRows, smaller(kStripRows, block_.rows - row - kStripRows)}, {0, block_.depth}};
  }
  /// Each strip of a group takes its turn to pack a part of the next.
  Patch group_part(int64_t group, int64_t turn) const {
    const int64_t row = group * kGroupRows, share = divided_up(words_, kGroup) * kValues;
    return {{row, smaller(kGroupRows, block_.rows - row)},
            {turn * share, smaller(share, block_.depth - turn * share)}};
  }
  const T* corner(const Patch& patch) const {
    return block_.a + patch.rows.first * block_.a_pitch + patch.k.first * block_.a_step;
  }
  Lookahead<T> look_at(const Patch& patch) const {
    const int64_t turns = kStripRows * divided_up(block_.columns, kWidth);
    return transpose_a_ ? Lookahead<T>(corner(patch), block_.a_step, patch.k.count, patch.rows.count, turns)
                        : Lookahead<T>(corner(patch), block_.a_pitch, patch.rows.count, patch.k.count, turns);
  }

  [[gnu::noinline, gnu::flatten]] void pack_group(int64_t group, int64_t turn) {
    const Patch patch = group_part(group, turn);
    if (patch.rows.count <= 0) return;
    const T* from = corner(patch);
    int64_t pitch = block_.a_step;
    // Copies of a fixed size are far quicker, but at the edge they would read beyond a.
    if (kValues > 1 || patch.rows.first + kGroupRows + kStripStep > block_.rows) {
      static_assert(kDeepest / kGroup * kGroupRows + kLanes <= 16 * kLineRoom);
      pack_across(from, pitch, patch.rows.count, patch.k.count,
                  [to = memory_.staging](int64_t word, int64_t row) { return to + word * kGroupRows + row; });
      from = memory_.staging, pitch = kGroupRows;
    }
    auto& strips = memory_.strips[group % 2];
    for (int64_t k = 0; k < patch.k.count; k += kValues, from += pitch) {
      const int64_t at = (patch.k.first + k) / kValues * kStripStep;
      PULLBACK_UNROLLED for (int strip = 0; strip < kGroup; ++strip)
          std::memcpy(strips[strip] + at, from + strip * kStripRows, kStripStep * sizeof(T));
    }
  }

  auto place_in_panels() const {
    return [panels = memory_.panels, words = words_](int64_t word, uint64_t column) {
      return panels + column / kWidth * kWidth * words + word * kWidth + column % kWidth;
    };
  }

  [[gnu::noinline, gnu::flatten]] void pack_b() {
    pack_across(block_.b, block_.b_pitch, block_.columns, block_.depth, place_in_panels());
  }

  [[gnu::noinline, gnu::flatten]] void pack_transposed_b() {
    for (int64_t column = 0; column < block_.columns; column += kLanes) {
      const int64_t count = smaller(kLanes, block_.columns - column), pitch = block_.b_pitch;
      const T* const from = block_.b + column * pitch;
      T* const to = place_in_panels()(0, column);
      if constexpr (kValues > 1) {
        stage_along(from, pitch, count);
        transpose_block(memory_.staging, kLineRoom, to, kWidth, count, words_);
      } else {
        transpose_block(from, pitch, to, kWidth, count, words_);
      }
    }
  }

  /// For `count` lines that are each dense along k.
  [[gnu::noinline, gnu::flatten]] void stage_along(const T* from, int64_t pitch, int64_t count) {
    for (int64_t line = 0; line < count; ++line)
      Words::along(from + line * pitch, block_.depth, memory_.staging + line * kLineRoom);
  }

  /// For `count` lines that lie side by side, with each k in a row of its own.
  template <class Place>
  static void pack_across(const T* from, int64_t pitch, int64_t count, int64_t depth, Place place) {
    for (int64_t k = 0; k < depth; k += kValues, from += kValues * pitch) {
      const auto move = [&](int64_t line, auto... lanes) {
        S::store(place(k / kValues, line), Words::across(from + line, pitch, depth - k, lanes...));
      };
      int64_t line = 0;
      for (; line + kLanes <= count; line += kLanes) move(line);
      if (line < count) move(line, count - line);
    }
  }

  Block<T> block_;
  int64_t words_;
  bool transpose_a_, transpose_b_;
  Memory& memory_;
};

}  // namespace

template <class T>
void multiply_packed(const Block<T>& whole, bool transpose_b) {
  PackedProduct<WholeWords<T>, T>::multiply(whole, transpose_b);
}
template void multiply_packed(const Block<float>&, bool);
template void multiply_packed(const Block<double>&, bool);

void multiply_in_bfloat16(const Block<float>& whole, bool transpose_b) {
#ifdef __AVX512F__
  if (NativeBfloat16::is_supported())
    return PackedProduct<PairedWords<NativeBfloat16>, float>::multiply(whole, transpose_b);
#endif
  PackedProduct<PairedWords<PlainBfloat16>, float>::multiply(whole, transpose_b);
}

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
