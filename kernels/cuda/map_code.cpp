#include <pullback/kernels/cuda/map_code.h>

namespace pullback::cuda {
namespace {

using kernels::Map;
using kernels::Term;

class Assembler {
 public:
  explicit Assembler(const Map& map) : register_of_(map.terms.size()) {
    code.is_wide = map.count > UINT32_MAX;
    const int terms = static_cast<int>(map.terms.size());
    std::vector<int> last_use(terms);
    for (int index = 0; index < terms; ++index) {
      last_use[index] = index;
      for (const int operand : map.terms[index].operands) {
        if (operand >= 0) last_use[operand] = index;
      }
      if (map.terms[index].kind == Term::Kind::load) add_term(map, index);
    }
    code.loads = static_cast<int>(code.instructions.size());
    for (int index = 0; index < terms; ++index) {
      if (map.terms[index].kind != Term::Kind::load) add_term(map, index);
      for (size_t output = 0; output < map.stores.size(); ++output) {
        if (map.stores[output] != index) continue;
        append(Instruction::Kind::store, map.terms[index].dtype, map.inputs + static_cast<int>(output)).a =
            register_of_[index];
      }
      for (int earlier = 0; earlier <= index; ++earlier) {
        if (last_use[earlier] == index) free_.push_back(register_of_[earlier]);
      }
    }
  }

  MapCode code;

 private:
  Instruction& append(Instruction::Kind kind, DType dtype, int argument) {
    Instruction& next = code.instructions.emplace_back();
    next.bits = argument;
    next.kind = kind;
    next.dtype = dtype;
    next.bytes = static_cast<std::uint8_t>(size_of(dtype));
    return next;
  }

  void add_term(const Map& map, int index) {
    static_assert(static_cast<int>(Term::Kind::where) == static_cast<int>(Instruction::Kind::where));
    const Term& term = map.terms[index];
    code.is_wide = code.is_wide || size_of(term.dtype) == 8;
    const bool converts = term.kind == Term::Kind::formula || term.kind == Term::Kind::cast;
    Instruction& next = append(static_cast<Instruction::Kind>(term.kind),
                               converts ? map.terms[term.operands[0]].dtype : term.dtype, term.input);
    std::uint8_t* const operands[] = {&next.a, &next.b, &next.c};
    for (int i = 0; i < 3 && term.operands[i] >= 0; ++i) *operands[i] = register_of_[term.operands[i]];
    if (term.kind != Term::Kind::load) next.bits = term.bits;
    if (term.kind == Term::Kind::formula) next.detail = static_cast<std::uint8_t>(term.op);
    if (term.kind == Term::Kind::cast) next.detail = static_cast<std::uint8_t>(term.dtype);
    if (term.kind == Term::Kind::load && !term.layout.is_dense()) {
      const std::vector<kernels::Axis>& axes = term.layout.axes();
      next.a = static_cast<std::uint8_t>(code.axes.size());
      next.detail = static_cast<std::uint8_t>(axes.size());
      code.axes.insert(code.axes.end(), axes.begin(), axes.end());
    }
    if (free_.empty()) free_.push_back(static_cast<std::uint8_t>(code.registers++));
    next.result = register_of_[index] = free_.back();
    free_.pop_back();
  }

  std::vector<std::uint8_t> register_of_, free_;
};

}  // namespace

MapCode assemble(const Map& map) { return Assembler(map).code; }

}  // namespace pullback::cuda
