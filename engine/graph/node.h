#pragma once

#include <atomic>

#include <pullback/engine/backend/backend.h>
#include <pullback/engine/tensor.h>

// The primitives that are not in the elementwise table.
#define PULLBACK_STRUCTURAL_OPS(X) \
  X(leaf)                          \
  X(full)                          \
  X(stop_gradient)                 \
  X(transfer)                      \
  X(cast)                          \
  X(where)                         \
  X(reshape)                       \
  X(broadcast_to)                  \
  X(transpose)                     \
  X(slice)                         \
  X(concatenate)                   \
  X(matmul)                        \
  X(cholesky)                      \
  X(solve_triangular)              \
  X(sum)                           \
  X(max)                           \
  X(take)                          \
  X(scatter_add)                   \
  X(put)                           \
  X(scan)                          \
  X(uniform)                       \
  X(permutation)                   \
  X(check_finite)                  \
  X(external)

namespace pullback {

/// The elementwise ops come first, with the numbers that they have as `kernels::ElementOp`.
enum class Op : std::uint8_t {
#define PULLBACK_ROW(name, ...) name,
#define PULLBACK_NAME(name) name,
  PULLBACK_ELEMENTWISE_OPS(PULLBACK_ROW) PULLBACK_STRUCTURAL_OPS(PULLBACK_NAME)
#undef PULLBACK_ROW
#undef PULLBACK_NAME
};

inline constexpr const char* kOpNames[] = {
#define PULLBACK_ROW(name, ...) #name,
#define PULLBACK_NAME(name) #name,
    PULLBACK_ELEMENTWISE_OPS(PULLBACK_ROW) PULLBACK_STRUCTURAL_OPS(PULLBACK_NAME)
#undef PULLBACK_ROW
#undef PULLBACK_NAME
};

constexpr const char* name_of(Op op) { return kOpNames[static_cast<int>(op)]; }
constexpr bool is_elementwise(Op op) { return op < Op::leaf; }
/// Whether the op's result is its input's memory.
constexpr bool is_view(Op op) { return op == Op::leaf || op == Op::stop_gradient || op == Op::reshape; }

#if defined(__SANITIZE_THREAD__)
#define PULLBACK_HAS_TSAN
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define PULLBACK_HAS_TSAN
#endif
#endif

/// Whether nobody else holds this, so that it may be written. The last other holder may have been another
/// thread, whose reads must come first.
template <class T>
bool is_sole_owner(const std::shared_ptr<T>& pointer) {
  if (pointer.use_count() != 1) return false;
#ifdef PULLBACK_HAS_TSAN
  // ThreadSanitizer cannot see a fence. Dropping a copy orders as much, but costs PPO 1% of its time.
  std::shared_ptr<T>(pointer).reset();
#else
  std::atomic_thread_fence(std::memory_order_acquire);
#endif
  return true;
}

struct OpDefinition;

struct Attributes {
  int axis = 0, end_axis = 0;  ///< The axis worked along. A reduction removes [axis, end_axis).
  int64_t start = 0;           ///< slice
  uint64_t bits = 0;           ///< full: the value's bytes
  std::array<std::int8_t, Shape::kMaxRank> order{};  ///< transpose
  bool transpose_a = false, transpose_b = false;     ///< matmul, solve_triangular
  Precision precision = Precision::float32;          ///< matmul
  bool reverse = false;                              ///< scan
  std::string label{};                               ///< leaf, check_finite: a name for messages
  const void* variable = nullptr;                    ///< leaf: the identity of the variable that was read
  std::shared_ptr<const kernels::External> external{};
  std::shared_ptr<const OpDefinition> definition{};  ///< external: set if the op is a user's
};

/// The inputs of a node. Dropping them is a loop, so a graph of any depth can be freed.
class Inputs : public std::vector<Tensor> {
 public:
  using vector::vector;
  Inputs(std::vector<Tensor> tensors) : vector(std::move(tensors)) {}
  Inputs(const Inputs&) = default;
  Inputs(Inputs&&) = default;
  Inputs& operator=(const Inputs&) = default;
  Inputs& operator=(Inputs&&) = default;
  ~Inputs();
};

/// One application of a primitive: plain data, with no knowledge of derivatives.
struct detail::Node {
  Op op = Op::leaf;
  Shape shape{};
  DType dtype = DType::float32;
  Inputs inputs{};  ///< Kept only if the node is tracked, traced or watched
  Attributes attributes{};
  Device device{};
  bool tracked = false;
  /// Whether it depends on parameters through a compiled function's result, so that `grad` would miss a path.
  bool severed = false;
  bool is_derivative = false;        ///< Whether a derivative rule made it
  std::shared_ptr<Buffer> buffer{};  ///< Null while tracing
  uint64_t birth = 0;                ///< If it is tracked, this is later than that of any of its inputs

  /// The op's name, or the one that its user gave it.
  const char* name() const { return op == Op::external ? attributes.external->name.c_str() : name_of(op); }
  size_t bytes() const { return shape.count() * size_of(dtype); }
  /// The node's memory. Throws if it was only traced.
  char* data() const;
};

using detail::Node;

/// Runs or traces a node whose shape and type its op's rule has set. It takes its inputs' device.
Tensor apply(Node node);

/// Computes a node from inputs that have values, and keeps those inputs.
Node evaluate(Node node);

/// Makes a handle to a finished node.
Tensor wrap(Node node);

/// Points `x` at an untracked tensor of the same kind that nobody else holds, and returns its memory for the
/// caller to fill. It allocates only if the old one was shared or had a history.
void* recycle(Tensor& x);

}  // namespace pullback
