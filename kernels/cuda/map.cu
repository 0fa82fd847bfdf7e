// Turns a map's terms into the interpreter's instructions.
#include <pullback/kernels/cuda/map.cuh>
#include <pullback/kernels/error.h>

namespace pullback::cuda {
namespace {

using kernels::Map;
using kernels::Term;

class Assembler {
 public:
  explicit Assembler(const Map& map) : is_wide_(map.count > UINT32_MAX), register_of_(map.terms.size()) {
    const int terms = static_cast<int>(map.terms.size());
    std::vector<int> last_use(terms);
    for (int index = 0; index < terms; ++index) {
      last_use[index] = index;
      for (const int operand : map.terms[index].operands) {
        if (operand >= 0) last_use[operand] = index;
      }
      if (map.terms[index].kind == Term::Kind::load) add_term(map, index);
    }
    program_.loads = program_.length;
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
    program_.count = map.count;
    program_.threads = std::min(kThreads, MapProgram::kRegisterBytes / (registers_ * 16) / kWarp * kWarp);
  }

  std::vector<Grid> operator()(const Call& call) const {
    MapProgram program = program_;
    program.guard = call.guard;
    for (const auto& [instruction, argument] : pointers_)
      program.instructions[instruction].memory = call.arguments[argument];
    return {is_wide_ ? grid_of(MapJob<uint64_t>{program}) : grid_of(MapJob<uint32_t>{program})};
  }

 private:
  Instruction& append(Instruction::Kind kind, DType dtype, int argument) {
    if (program_.length == std::ssize(program_.instructions))
      fail("a map has more terms and stores than a plan may give it");
    if (argument >= 0) pointers_.emplace_back(program_.length, argument);
    Instruction& next = program_.instructions[program_.length++];
    next.kind = kind;
    next.dtype = dtype;
    next.bytes = static_cast<std::uint8_t>(size_of(dtype));
    return next;
  }

  void add_term(const Map& map, int index) {
    static_assert(static_cast<int>(Term::Kind::where) == static_cast<int>(Instruction::Kind::where));
    const Term& term = map.terms[index];
    is_wide_ = is_wide_ || size_of(term.dtype) == 8;
    const bool converts = term.kind == Term::Kind::formula || term.kind == Term::Kind::cast;
    Instruction& next = append(static_cast<Instruction::Kind>(term.kind),
                               converts ? map.terms[term.operands[0]].dtype : term.dtype, term.input);
    std::uint8_t* const operands[] = {&next.a, &next.b, &next.c};
    for (int i = 0; i < 3 && term.operands[i] >= 0; ++i) *operands[i] = register_of_[term.operands[i]];
    next.bits = term.bits;
    if (term.kind == Term::Kind::formula) next.detail = static_cast<std::uint8_t>(term.op);
    if (term.kind == Term::Kind::cast) next.detail = static_cast<std::uint8_t>(term.dtype);
    if (term.kind == Term::Kind::load && !term.layout.is_dense()) {
      const std::vector<kernels::Axis>& axes = term.layout.axes();
      if (axes_ + axes.size() > std::size(program_.axes))
        fail("a map has more strided axes than a plan may give it");
      next.a = static_cast<std::uint8_t>(axes_);
      next.detail = static_cast<std::uint8_t>(axes.size());
      for (const kernels::Axis& axis : axes) program_.axes[axes_++] = axis;
    }
    if (free_.empty()) free_.push_back(static_cast<std::uint8_t>(registers_++));
    next.result = register_of_[index] = free_.back();
    free_.pop_back();
  }

  MapProgram program_{};
  bool is_wide_;
  int registers_ = 0;
  size_t axes_ = 0;
  std::vector<std::uint8_t> register_of_, free_;
  std::vector<std::pair<int, int>> pointers_;  ///< Which instruction takes which of the launch's arguments
};

}  // namespace

Routine prepare(const Map& kernel) { return {Assembler(kernel)}; }

}  // namespace pullback::cuda
