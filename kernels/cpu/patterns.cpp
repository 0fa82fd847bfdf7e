#include <bit>

#include <pullback/kernels/cpu/patterns.h>

namespace pullback::kernels::cpu {
namespace {

static_assert(Map::kMaxTerms <= 64);

uint64_t bit(int term) { return uint64_t{1} << term; }

class PatternFinder {
 public:
  explicit PatternFinder(const Map& map) : map_(map) {
    uint64_t used = 0;
    for (const Term& term : map.terms) {
      for (const int operand : term.operands) {
        if (operand < 0) continue;
        shared_ |= used & bit(operand);
        used |= bit(operand);
      }
    }
    for (const int term : map.stores) stored_ |= bit(term);
  }

  template <size_t number = 0>
  const PatternUse* ending_at(int root) {
    if constexpr (number == std::tuple_size_v<pattern::All>) {
      return nullptr;
    } else {
      use_ = {number, root, {}, 0};
      use_.operands.fill(-1);
      return fits(std::tuple_element_t<number, pattern::All>(), root) && can_wait()
                 ? &use_
                 : ending_at<number + 1>(root);
    }
  }

 private:
  /// A pattern reads its operands late, at its root. An output before that might have overwritten one.
  bool can_wait() const {
    return (stored_ & (bit(use_.root) - bit(std::countr_zero(use_.inner_terms)))) == 0;
  }

  bool bind(int slot, int term) {
    if (use_.operands[slot] < 0) use_.operands[slot] = term;
    return use_.operands[slot] == term;
  }

  template <int slot>
  bool fits(pattern::Varying<slot>, int term) {
    return !is_uniform(map_.terms[term]) && bind(slot, term);
  }
  template <int slot>
  bool fits(pattern::Uniform<slot>, int term) {
    return is_uniform(map_.terms[term]) && bind(slot, term);
  }
  template <ElementOp op, class... Operands>
  bool fits(pattern::Apply<op, Operands...>, int index) {
    const Term& term = map_.terms[index];
    if (term.kind != Term::Kind::formula || term.op != op || term.dtype != DType::float32) return false;
    if (index != use_.root) {
      if (((shared_ | stored_) & bit(index)) != 0) return false;
      use_.inner_terms |= bit(index);
    }
    const int* operand = term.operands.data();
    return (fits(Operands(), *operand++) && ...);
  }

  const Map& map_;
  uint64_t shared_ = 0, stored_ = 0;
  PatternUse use_{};
};

}  // namespace

bool is_uniform(const Term& term) {
  return term.kind == Term::Kind::literal || (term.kind == Term::Kind::load && term.layout.is_uniform());
}

std::vector<PatternUse> find_patterns(const Map& map) {
  constexpr int64_t kFewestValues = 16, kFewestTerms = 5;
  if (map.count < kFewestValues || std::ssize(map.terms) < kFewestTerms) return {};
  std::vector<PatternUse> uses;
  PatternFinder finder(map);
  uint64_t taken = 0;
  for (int root = static_cast<int>(map.terms.size()) - 1; root >= 0; --root) {
    if (const PatternUse* use = (taken & bit(root)) == 0 ? finder.ending_at(root) : nullptr) {
      taken |= use->inner_terms;
      uses.push_back(*use);
    }
  }
  return uses;
}

}  // namespace pullback::kernels::cpu
