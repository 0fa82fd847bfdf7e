// Runs a map one tile at a time: each term is a vectorised loop over a tile, and the tiles stay in L1.
#include <algorithm>
#include <cstring>

#include <pullback/kernels/cpu/routine.h>

namespace pullback::kernels::cpu {
namespace {

constexpr int64_t kScratchBytes = 32 * 1024;
constexpr int64_t kMinTile = 64, kMaxTile = 1024;
static_assert(Map::kMaxTerms * kMinTile * 8 <= kScratchBytes);

/// Copies positions [begin, begin + count) of a strided array into a dense one.
template <class T>
void expand(const Layout& layout, const void* source, int64_t begin, int64_t count, void* target) {
  const std::vector<Axis>& axes = layout.axes();
  const int last = static_cast<int>(axes.size()) - 1;
  std::array<int64_t, Map::kMaxRank> index{};
  const auto* in = static_cast<const char*>(source);
  constexpr auto kSize = static_cast<int64_t>(sizeof(T));
  int64_t offset = 0;
  for (int axis = last; axis >= 0 && begin > 0; --axis) {
    index[axis] = begin % axes[axis].extent;
    begin /= axes[axis].extent;
    offset += index[axis] * axes[axis].stride;
  }
  const auto [extent, stride] = axes[last];
  for (auto* out = static_cast<char*>(target); count > 0;) {
    const int64_t run = std::min(count, extent - index[last]);
    for (int64_t i = 0; i < run; ++i) std::memcpy(out + i * kSize, in + (offset + i * stride) * kSize, kSize);
    out += run * kSize;
    count -= run;
    offset -= index[last] * stride;
    index[last] = 0;
    for (int axis = last - 1; axis >= 0; --axis) {
      offset += axes[axis].stride;
      if (++index[axis] < axes[axis].extent) break;
      offset -= axes[axis].extent * axes[axis].stride;
      index[axis] = 0;
    }
  }
}

class TiledMap {
 public:
  TiledMap(const Map& map, const KernelSet& set) : count_(map.count) {
    const int terms = static_cast<int>(map.terms.size());
    std::vector<int> output_of(terms, -1), last_use(terms, -1);
    for (int term = 0; term < terms; ++term) {
      for (const int operand : map.terms[term].operands) {
        if (operand >= 0) last_use[operand] = term;
      }
    }
    // A computed term is written straight to its first output. Other stores are copies, made at the end.
    std::vector<int> copied;
    for (int output = 0; output < std::ssize(map.stores); ++output) {
      const int term = map.stores[output];
      if (output_of[term] < 0 && !is_in_memory(map.terms[term])) {
        output_of[term] = output;
      } else {
        copied.push_back(output);
        last_use[term] = terms;
      }
    }

    std::vector<Place> places(terms);
    std::vector<int> free_registers;
    int registers = 0;
    int64_t widest = 1;
    for (int index = 0; index < terms; ++index) {
      const Term& term = map.terms[index];
      widest = std::max(widest, size_of(term.dtype));
      if (term.kind == Term::Kind::literal) {
        places[index] = {
            .base = kLiterals, .offset = static_cast<int>(8 * literals_.size()), .uniform = true};
        literals_.push_back(term.bits);
        continue;
      }
      if (is_in_memory(term)) {
        places[index] = argument(term.input, term.dtype, term.layout.is_uniform() && count_ > 1);
        continue;
      }
      if (output_of[index] >= 0) {
        places[index] = argument(map.inputs + output_of[index], term.dtype, false);
      } else {
        if (free_registers.empty()) free_registers.push_back(registers++);
        places[index] = {.base = kScratch, .offset = free_registers.back()};
        free_registers.pop_back();
      }
      add_instruction(map, set, index, places);
      for (int earlier = 0; earlier < index; ++earlier) {
        const Place& place = places[earlier];
        if (last_use[earlier] == index && place.base == kScratch) free_registers.push_back(place.offset);
      }
    }
    for (const int output : copied) {
      const int term = map.stores[output];
      const DType dtype = map.terms[term].dtype;
      instructions_.push_back({.loop = set.cast(dtype, dtype),
                               .operands = {places[term]},
                               .result = argument(map.inputs + output, dtype, false),
                               .uniform = places[term].uniform ? 1U : 0U});
    }
    size_tiles(registers, widest);
  }

  bool operator()(Arguments arguments) const {
    alignas(64) char scratch[kScratchBytes];
    const void* own[] = {literals_.data(), scratch};
    for (int64_t begin = 0; begin < count_; begin += tile_) {
      const int64_t count = std::min(tile_, count_ - begin);
      const auto at = [&](const Place& place) {
        const void* base = place.base < 0 ? own[place.base - kLiterals] : arguments[place.base];
        return const_cast<char*>(static_cast<const char*>(base)) + place.offset + begin * place.step;
      };
      for (const Instruction& next : instructions_) {
        const auto& [a, b, c] = next.operands;
        if (next.loop != nullptr) [[likely]] {
          next.loop(at(a), at(b), at(c), at(next.result), count, next.uniform);
        } else {
          next.expand(next.layout, at(a), begin, count, at(next.result));
        }
      }
    }
    return true;
  }

 private:
  static constexpr int kLiterals = -2, kScratch = -1;

  struct Place {
    int base = kScratch;  ///< An argument's number, or one of the two above
    int offset = 0;       ///< In bytes; a register's number until the tile's size is known
    int step = 0;         ///< Bytes for each position before the tile
    bool uniform = false;
  };

  struct Instruction {
    Loop loop = nullptr;
    std::array<Place, 3> operands{};
    Place result{};
    unsigned uniform = 0;
    decltype(&cpu::expand<char>) expand = nullptr;
    Layout layout{};
  };

  /// Whether loops can read the term where it already is.
  static bool is_in_memory(const Term& term) {
    return term.kind == Term::Kind::literal ||
           (term.kind == Term::Kind::load && (term.layout.is_dense() || term.layout.is_uniform()));
  }

  static Place argument(int number, DType dtype, bool uniform) {
    return {.base = number, .step = uniform ? 0 : static_cast<int>(size_of(dtype)), .uniform = uniform};
  }

  void add_instruction(const Map& map, const KernelSet& set, int index, const std::vector<Place>& places) {
    const Term& term = map.terms[index];
    Instruction next{.result = places[index]};
    if (term.kind == Term::Kind::load) {
      next.expand = with_type(term.dtype, []<class T>(T) { return &expand<T>; });
      next.layout = term.layout;
      next.operands[0] = {.base = term.input};
    } else {
      const DType first = map.terms[term.operands[0]].dtype;
      next.loop = term.kind == Term::Kind::formula ? set.formula(term.op, first, count_)
                  : term.kind == Term::Kind::cast  ? set.cast(first, term.dtype)
                                                   : set.where(term.dtype);
      for (int i = 0; i < 3 && term.operands[i] >= 0; ++i) {
        next.operands[i] = places[term.operands[i]];
        next.uniform |= next.operands[i].uniform ? 1U << i : 0U;
      }
    }
    instructions_.push_back(std::move(next));
  }

  void size_tiles(int registers, int64_t widest) {
    const int64_t fitting = kScratchBytes / (std::max(registers, 1) * widest) / kMinTile * kMinTile;
    tile_ = std::min({kMaxTile, fitting, (count_ / kMinTile + 1) * kMinTile});
    const auto scale = [&](Place& place) {
      if (place.base == kScratch) place.offset *= static_cast<int>(tile_ * widest);
    };
    for (Instruction& instruction : instructions_) {
      std::ranges::for_each(instruction.operands, scale);
      scale(instruction.result);
    }
  }

  int64_t count_, tile_ = kMinTile;
  std::vector<uint64_t> literals_;
  std::vector<Instruction> instructions_;
};

bool is_float_transpose(const Map& map) {
  if (map.terms.size() != 1 || map.stores.size() != 1 || !is_float(map.terms[0].dtype)) return false;
  const std::vector<Axis>& axes = map.terms[0].layout.axes();
  return axes.size() == 2 && axes[0].stride == 1 && axes[1].stride == axes[0].extent;
}

}  // namespace

Routine prepare_map(const Map& map, const KernelSet& set) {
  if (!is_float_transpose(map)) return TiledMap(map, set);
  const Term& load = map.terms[0];
  return [transpose = set.transpose, dtype = load.dtype, rows = load.layout.axes()[1].extent,
          columns = load.layout.axes()[0].extent](Arguments arguments) {
    transpose(dtype, arguments[0], arguments[1], rows, columns);
    return true;
  };
}

}  // namespace pullback::kernels::cpu
