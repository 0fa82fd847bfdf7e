// One kernel runs every map, by interpreting its terms over a tile of positions. The program is a kernel
// parameter and the virtual registers are in shared memory. A thread keeps to its own positions, so there are
// no barriers, and it takes several positions through each instruction, which spreads the cost of decoding.
#include <cstring>

#include <pullback/cuda/kernels/launch.cuh>
#include <pullback/engine/error.h>
#include <pullback/kernels/scalar_math.h>

namespace pullback::cuda {
namespace {

using kernels::Map;
using kernels::Term;

constexpr int kRegisterBytes = 32 * 1024, kLargestTile = 4 * kThreads;

struct Instruction {
  enum class Kind : std::uint8_t { load, literal, formula, cast, where, store };

  Kind kind;
  DType dtype;          ///< Of the operands; for `where`, of the branches
  std::uint8_t detail;  ///< formula: the op; cast: the new type; load: 0 if dense, or else the number of axes
  std::uint8_t result, a, b, c;  ///< Registers. A strided load keeps its first axis's number in `a`.
  union {
    uint64_t bits;
    void* memory;
  };
};

struct Program {
  int64_t count;
  int tile, length;
  Fault fault;
  Instruction instructions[2 * Map::kMaxTerms];
  kernels::Axis axes[Map::kMaxTerms];
};
static_assert(sizeof(Program) <= 4096, "the limit on a kernel's parameters");

/// One thread's view of a tile. A `Slot` holds any one value that the program uses.
template <class Slot>
struct Tile {
  Slot* registers;
  int size, count;
  int64_t begin;

  template <class T>
  __device__ T get(int reg, int position) const {
    const Slot slot = registers[reg * size + position];
    T value;
    memcpy(&value, &slot, sizeof value);
    return value;
  }

  template <class F>
  __device__ void fill(int reg, F value_at) const {
#pragma unroll
    for (int position = static_cast<int>(threadIdx.x), i = 0; i < kLargestTile / kThreads;
         ++i, position += kThreads) {
      if (position >= count) continue;
      const auto value = value_at(position);
      Slot slot = 0;
      memcpy(&slot, &value, sizeof value);
      registers[reg * size + position] = slot;
    }
  }
};

/// 64-bit division is slow, so programs of narrow types and fewer than 2^32 positions avoid it.
template <class Index>
__device__ int64_t strided_offset(const kernels::Axis* axes, int rank, Index position) {
  int64_t offset = 0;
  for (int axis = rank - 1; axis > 0; --axis) {
    const auto extent = static_cast<Index>(axes[axis].extent);
    offset += static_cast<int64_t>(position % extent) * axes[axis].stride;
    position /= extent;
  }
  return offset + static_cast<int64_t>(position) * axes[0].stride;
}

template <class T, class Slot>
__device__ void apply_formula(const Instruction& next, const Tile<Slot>& tile) {
  kernels::with_formula(static_cast<kernels::ElementOp>(next.detail), [&](auto formula) {
    using F = decltype(formula);
    using Result = std::conditional_t<F::kYields == kernels::Yields::boolean, bool, T>;
    if constexpr (contains(F::kDomain, dtype_of<T>)) {
      tile.fill(next.result, [&](int at) {
        const T a = tile.template get<T>(next.a, at),
                b = F::kArity == 2 ? tile.template get<T>(next.b, at) : T{};
        return static_cast<Result>(F::template apply<kernels::ScalarMath<T>>(a, b));
      });
    }
  });
}

template <class T, class Slot>
__device__ void execute(const Program& program, const Instruction& next, const Tile<Slot>& tile) {
  switch (next.kind) {
    case Instruction::Kind::load: {
      const T* memory = static_cast<const T*>(next.memory);
      if (next.detail == 0) return tile.fill(next.result, [&](int at) { return memory[tile.begin + at]; });
      return tile.fill(next.result, [&](int at) {
        return memory[strided_offset(program.axes + next.a, next.detail, static_cast<Slot>(tile.begin + at))];
      });
    }
    case Instruction::Kind::literal:
      return tile.fill(next.result, [&](int) { return static_cast<Slot>(next.bits); });
    case Instruction::Kind::formula: return apply_formula<T>(next, tile);
    case Instruction::Kind::cast:
      return with_type(static_cast<DType>(next.detail), [&](auto zero) {
        using To = decltype(zero);
        if constexpr (sizeof(To) <= sizeof(Slot)) {
          tile.fill(next.result,
                    [&](int at) { return kernels::convert<To>(tile.template get<T>(next.a, at)); });
        }
      });
    case Instruction::Kind::where:
      return tile.fill(next.result, [&](int at) {
        return tile.template get<T>(tile.template get<bool>(next.a, at) ? next.b : next.c, at);
      });
    case Instruction::Kind::store:
      for (int at = static_cast<int>(threadIdx.x); at < tile.count; at += kThreads) {
        static_cast<T*>(next.memory)[tile.begin + at] = tile.template get<T>(next.a, at);
      }
  }
}

// Asking for only four blocks on a multiprocessor leaves the compiler enough registers not to spill.
template <class Slot>
__global__ void __launch_bounds__(kThreads, 4) interpret(const __grid_constant__ Program program) {
  __shared__ Slot registers[kRegisterBytes / sizeof(Slot)];
  const int64_t begin = int64_t{blockIdx.x} * program.tile;
  const Tile<Slot> tile{registers, program.tile,
                        static_cast<int>(smaller(program.tile, program.count - begin)), begin};
  if (static_cast<int>(threadIdx.x) >= tile.count || has_failed(program.fault)) return;
  for (int index = 0; index < program.length; ++index) {
    const Instruction& next = program.instructions[index];
    with_type(next.dtype, [&](auto zero) {
      if constexpr (sizeof zero <= sizeof(Slot)) execute<decltype(zero)>(program, next, tile);
    });
  }
}

class Assembler {
 public:
  explicit Assembler(const Map& map) : is_wide_(map.count > UINT32_MAX) {
    const int terms = static_cast<int>(map.terms.size());
    std::vector<int> last_use(terms);
    for (int index = 0; index < terms; ++index) {
      last_use[index] = index;
      for (const int operand : map.terms[index].operands) {
        if (operand >= 0) last_use[operand] = index;
      }
    }
    for (int index = 0; index < terms; ++index) {
      add_term(map, map.terms[index]);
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
    const int fitting = kRegisterBytes / (registers_ * (is_wide_ ? 8 : 4));
    program_.tile = std::min(kLargestTile, fitting / kWarp * kWarp);
  }

  void operator()(const Call& call) const {
    Program program = program_;
    program.fault = call.fault;
    for (const auto& [instruction, argument] : pointers_)
      program.instructions[instruction].memory = call.arguments[argument];
    launch(is_wide_ ? interpret<uint64_t> : interpret<uint32_t>, ceil_div(program.count, program.tile),
           call.stream, program);
  }

 private:
  Instruction& append(Instruction::Kind kind, DType dtype, int argument) {
    if (program_.length == std::ssize(program_.instructions))
      fail("a map has more terms and stores than a plan may give it");
    if (argument >= 0) pointers_.emplace_back(program_.length, argument);
    Instruction& next = program_.instructions[program_.length++];
    next.kind = kind;
    next.dtype = dtype;
    return next;
  }

  void add_term(const Map& map, const Term& term) {
    static_assert(static_cast<int>(Term::Kind::where) == static_cast<int>(Instruction::Kind::where));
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
    next.result = register_of_.emplace_back(free_.back());
    free_.pop_back();
  }

  Program program_{};
  bool is_wide_;
  int registers_ = 0;
  size_t axes_ = 0;
  std::vector<std::uint8_t> register_of_, free_;
  std::vector<std::pair<int, int>> pointers_;  ///< Which instruction takes which of the launch's arguments
};

}  // namespace

Routine prepare(const Map& kernel) { return {Assembler(kernel)}; }

}  // namespace pullback::cuda
