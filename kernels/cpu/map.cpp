// Runs a map one tile at a time: each term is a vectorised loop over a tile, and the tiles stay in L1.
#include <algorithm>

#include <pullback/kernels/cpu/expand.h>
#include <pullback/kernels/cpu/patterns.h>
#include <pullback/kernels/cpu/routine.h>

namespace pullback::kernels::cpu {
namespace {

constexpr int64_t kScratchBytes = 32 * 1024;
constexpr int64_t kMinTile = 64, kMaxTile = 1024;
static_assert(Map::kMaxTerms * kMinTile * 8 <= kScratchBytes);

/// Whether loops can read the term where it already is.
bool is_in_memory(const Term& term) {
  return is_uniform(term) || (term.kind == Term::Kind::load && term.layout.is_dense());
}

/// Computes a term from operands that are somewhere already.
struct Operation {
  Loop loop;
  unsigned uniform = 0;

  Operation(const Map& map, const Term& term, const KernelSet& set) {
    const DType first = map.terms[term.operands[0]].dtype;
    loop = term.kind == Term::Kind::formula ? set.formula(term.op, first, map.count)
           : term.kind == Term::Kind::cast  ? set.cast(first, term.dtype)
                                            : set.where(term.dtype);
    for (int i = 0; i < 3 && term.operands[i] >= 0; ++i)
      uniform |= is_uniform(map.terms[term.operands[i]]) ? 1U << i : 0U;
  }
};

/// Most eager ops are one loop, which needs no tiles and costs far less to prepare.
class LoneOp {
 public:
  static bool fits(const Map& map) {
    return map.stores.size() == 1 && map.stores[0] + 1 == std::ssize(map.terms) &&
           map.terms.back().operands[0] >= 0 &&
           std::all_of(map.terms.begin(), map.terms.end() - 1, is_in_memory);
  }

  LoneOp(const Map& map, const KernelSet& set)
      : operation_(map, map.terms.back(), set), count_(map.count), output_(map.inputs) {
    for (int i = 0; i < 3; ++i) {
      const std::array<int, 3>& operands = map.terms.back().operands;
      const Term& operand = map.terms[operands[operands[i] < 0 ? 0 : i]];
      inputs_[i] = operand.input;
      literals_[i] = operand.bits;
    }
  }

  bool operator()(Arguments arguments) const {
    const auto at = [&](int i) -> const void* {
      return inputs_[i] < 0 ? &literals_[i] : arguments[inputs_[i]];
    };
    if (count_ > 0) operation_.loop(at(0), at(1), at(2), arguments[output_], count_, operation_.uniform);
    return true;
  }

 private:
  Operation operation_;
  int64_t count_;
  int output_;
  std::array<int, 3> inputs_{};
  std::array<uint64_t, 3> literals_{};
};

class TiledMap {
 public:
  TiledMap(const Map& map, const KernelSet& set) : count_(map.count) {
    const int terms = static_cast<int>(map.terms.size());
    const std::vector<PatternUse> patterns = find_patterns(map);
    Roles roles;
    std::vector<int> copied;
    for (int term = 0; term < terms; ++term) {
      for (const int operand : map.terms[term].operands) {
        if (operand >= 0) roles[operand].last_use = term;
      }
    }
    for (const PatternUse& use : patterns) {
      roles[use.root].pattern = &use;
      for (int term = 0; term < use.root; ++term) roles[term].is_inner |= (use.inner_terms >> term & 1) != 0;
      for (const int operand : use.operands) {
        if (operand >= 0) roles[operand].last_use = std::max(roles[operand].last_use, use.root);
      }
    }
    // A computed term is written straight to its first output. Other stores are copies, made at the end.
    for (int output = 0; output < std::ssize(map.stores); ++output) {
      const int term = map.stores[output];
      if (roles[term].output < 0 && !is_in_memory(map.terms[term])) {
        roles[term].output = map.inputs + output;
      } else {
        copied.push_back(output);
        roles[term].last_use = terms;
      }
    }
    add_terms(map, set, roles);
    for (const int output : copied) {
      const auto term = static_cast<Index>(map.stores[output]);
      const DType dtype = map.terms[term].dtype;
      const auto target = static_cast<Index>(terms + output);
      in_arguments_.push_back({target, map.inputs + output, size_of(dtype)});
      instructions_.push_back(
          {set.cast(dtype, dtype), {term, term, term}, target, is_uniform(map.terms[term]) ? 1U : 0U});
    }
  }

  bool operator()(Arguments arguments) const {
    alignas(64) char scratch[kScratchBytes];
    void* at[2 * Map::kMaxTerms];  // Where each term is for this tile, and then each output that is a copy
    for (const auto& [term, offset] : in_scratch_) at[term] = scratch + offset;
    for (const auto& [term, bits] : literals_) at[term] = const_cast<uint64_t*>(&bits);
    for (int64_t begin = 0; begin < count_; begin += tile_) {
      const int64_t count = std::min(tile_, count_ - begin);
      for (const auto& [term, argument, step] : in_arguments_)
        at[term] = static_cast<char*>(arguments[argument]) + begin * step;
      for (const auto& [loop, operands, result, uniform] : instructions_) {
        if (loop != nullptr) [[likely]] {
          loop(at[operands[0]], at[operands[1]], at[operands[2]], at[result], count, uniform);
        } else if (uniform == kPattern) {
          const Pattern& pattern = patterns_[operands[0]];
          const void* slots[pattern::kSlots];
          for (int slot = 0; slot < pattern::kSlots; ++slot) slots[slot] = at[pattern.operands[slot]];
          pattern.loop(slots, at[result], count);
        } else {
          const StridedLoad& load = strided_loads_[operands[0]];
          load.expand(load.layout, arguments[load.argument], begin, count, at[result]);
        }
      }
    }
    return true;
  }

 private:
  using Index = std::uint8_t;

  struct Instruction {
    Loop loop;  ///< Null for a strided load or a pattern, whose number is then the first operand
    std::array<Index, 3> operands;
    Index result;
    unsigned uniform;
  };

  static constexpr unsigned kPattern = ~0U;  ///< In place of `uniform`

  struct Pattern {
    PatternLoop loop;
    std::array<Index, pattern::kSlots> operands;
  };

  /// What becomes of a term.
  struct Role {
    int output = -1, last_use = -1;
    const PatternUse* pattern = nullptr;  ///< The one that computes it
    bool is_inner = false;
  };
  using Roles = std::array<Role, Map::kMaxTerms>;

  struct StridedLoad {
    Expand expand;
    Layout layout;
    int argument;
  };

  struct InArgument {
    int term, argument;
    int64_t step;  ///< Bytes for each position before the tile
  };

  void add_terms(const Map& map, const KernelSet& set, const Roles& roles) {
    std::vector<int64_t> free_registers;
    int64_t registers = 0, widest = 1;
    for (int index = 0; index < std::ssize(map.terms); ++index) {
      if (roles[index].is_inner) continue;
      const Term& term = map.terms[index];
      widest = std::max(widest, size_of(term.dtype));
      if (term.kind == Term::Kind::literal) {
        literals_.emplace_back(index, term.bits);
      } else if (is_in_memory(term)) {
        in_arguments_.push_back({index, term.input, is_uniform(term) ? 0 : size_of(term.dtype)});
      } else if (roles[index].output >= 0) {
        in_arguments_.push_back({index, roles[index].output, size_of(term.dtype)});
      } else {
        if (free_registers.empty()) free_registers.push_back(registers++);
        in_scratch_.emplace_back(index, free_registers.back());
        free_registers.pop_back();
      }
      if (roles[index].pattern != nullptr) {
        add_pattern(*roles[index].pattern, set);
      } else if (!is_in_memory(term)) {
        add_instruction(map, set, static_cast<Index>(index));
      }
      for (const auto& [earlier, reg] : in_scratch_) {
        if (roles[earlier].last_use == index) free_registers.push_back(reg);
      }
    }
    const int64_t fitting = kScratchBytes / (std::max<int64_t>(registers, 1) * widest) / kMinTile * kMinTile;
    tile_ = std::min({kMaxTile, fitting, (count_ / kMinTile + 1) * kMinTile});
    for (auto& [term, reg] : in_scratch_) reg *= tile_ * widest;
  }

  void add_pattern(const PatternUse& use, const KernelSet& set) {
    instructions_.push_back(
        {nullptr, {static_cast<Index>(patterns_.size())}, static_cast<Index>(use.root), kPattern});
    Pattern& pattern = patterns_.emplace_back(Pattern{set.pattern(use.pattern), {}});
    for (int slot = 0; slot < pattern::kSlots; ++slot)
      pattern.operands[slot] = static_cast<Index>(use.operands[use.operands[slot] < 0 ? 0 : slot]);
  }

  void add_instruction(const Map& map, const KernelSet& set, Index index) {
    const Term& term = map.terms[index];
    Instruction& next = instructions_.emplace_back(Instruction{nullptr, {index, index, index}, index, 0});
    if (term.kind == Term::Kind::load) {
      next.operands[0] = static_cast<Index>(strided_loads_.size());
      strided_loads_.push_back({expander(term.dtype), term.layout, term.input});
      return;
    }
    const Operation operation(map, term, set);
    next.loop = operation.loop;
    next.uniform = operation.uniform;
    for (int i = 0; i < 3 && term.operands[i] >= 0; ++i)
      next.operands[i] = static_cast<Index>(term.operands[i]);
  }

  int64_t count_, tile_ = kMinTile;
  std::vector<Instruction> instructions_;
  std::vector<InArgument> in_arguments_;
  std::vector<std::pair<int, int64_t>> in_scratch_;  ///< Each such term, and its offset in bytes
  std::vector<std::pair<int, uint64_t>> literals_;
  std::vector<StridedLoad> strided_loads_;
  std::vector<Pattern> patterns_;
};

bool is_float_transpose(const Map& map) {
  if (map.terms.size() != 1 || map.stores.size() != 1 || !is_float(map.terms[0].dtype)) return false;
  const std::vector<Axis>& axes = map.terms[0].layout.axes();
  return axes.size() == 2 && axes[0].stride == 1 && axes[1].stride >= axes[0].extent;
}

}  // namespace

Routine prepare_map(const Map& map, const KernelSet& set) {
  if (LoneOp::fits(map)) return LoneOp(map, set);
  if (!is_float_transpose(map)) return TiledMap(map, set);
  const Term& load = map.terms[0];
  return [transpose = set.transpose, dtype = load.dtype, rows = load.layout.axes()[1].extent,
          columns = load.layout.axes()[0].extent, pitch = load.layout.axes()[1].stride](Arguments arguments) {
    transpose(dtype, arguments[0], pitch, arguments[1], rows, columns);
    return true;
  };
}

}  // namespace pullback::kernels::cpu
