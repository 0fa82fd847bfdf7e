#pragma once

#include <array>
#include <iosfwd>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include <pullback/kernels/elementwise.h>
#include <pullback/kernels/with_type.h>

// Everything that a device must be able to run. A kernel is a description with no pointers in it: a launch
// supplies those, inputs first and then outputs. All arrays are dense and row-major.
namespace pullback::kernels {

struct Axis {
  int64_t extent, stride;
  bool operator==(const Axis&) const = default;
};

/// Where a map finds the element for each position: the position is unravelled over the extents, and the
/// strides give the offset. Broadcasts, transposes and slices are all layouts.
class Layout {
 public:
  Layout() = default;
  /// Drops axes of extent 1 and merges neighbours, so that equal layouts compare equal.
  explicit Layout(const std::vector<Axis>& axes);
  static Layout dense(int64_t count) { return Layout({{count, 1}}); }

  const std::vector<Axis>& axes() const { return axes_; }
  bool is_dense() const { return axes_.empty() || (axes_.size() == 1 && axes_[0].stride == 1); }
  bool is_uniform() const { return axes_.empty() || (axes_.size() == 1 && axes_[0].stride == 0); }
  bool operator==(const Layout&) const = default;

 private:
  std::vector<Axis> axes_;
};

/// One value in a map. Its operands are earlier terms.
struct Term {
  enum class Kind : std::uint8_t { load, literal, formula, cast, where };

  Kind kind;
  DType dtype;
  ElementOp op{};
  std::array<int, 3> operands{-1, -1, -1};
  int input = -1;     ///< load: which of the launch's inputs
  Layout layout{};    ///< load
  uint64_t bits = 0;  ///< literal: the value's bytes
  bool operator==(const Term&) const = default;
};

/// A straight-line program, evaluated at each of `count` positions. An output may share memory with an
/// input that is loaded densely, is not itself stored, and is used by no term after the output's own.
struct Map {
  /// A map has at most this many terms, this many stores, and this many axes in layouts that are not dense.
  static constexpr int kMaxTerms = 64;
  static constexpr int kMaxRank = 8;

  int64_t count = 0;
  int inputs = 0;
  std::vector<Term> terms{};
  std::vector<int> stores{};  ///< The term that each output receives
  bool operator==(const Map&) const = default;
};

struct Interval {
  int64_t first, count;
  bool operator==(const Interval&) const = default;
};

/// c = finish(a b + addend), for c of m by n. Launched with a, b, [addend], [saved], c.
struct Gemm {
  enum class Addend : std::uint8_t { none, row, matrix };
  /// A slope multiplies by the activation's derivative, which it finds from the activation's saved output.
  enum class Finish : std::uint8_t { none, relu, tanh, relu_slope, tanh_slope };
  /// Below this n, the order of the sums may depend on `transpose_a`.
  static constexpr int64_t kNarrow = 16;
  static constexpr Interval kAll{0, INT64_MAX};

  DType dtype;
  int64_t batch = 1, m = 0, n = 0, k = 0;
  bool transpose_a = false, transpose_b = false;
  Addend addend = Addend::none;
  Finish finish = Finish::none;
  /// Continues the sums that c holds. With `transpose_a`, splitting k this way changes no bit.
  bool resume = false;
  Precision precision = Precision::float32;  ///< For float32 only
  /// On the CPU, the part of c that this launch computes. With at least kNarrow columns it changes no bit.
  Interval rows = kAll, columns = kAll;
  bool is_one_launch = false;  ///< On a GPU, whether to prefer the kernel that has the epilogue in it

  PULLBACK_SHARED bool reads_saved() const { return finish >= Finish::relu_slope; }
  /// How many rows and columns of c it computes.
  int64_t own_rows() const { return rows == kAll ? m : rows.count; }
  int64_t own_columns() const { return columns == kAll ? n : columns.count; }
  /// How many arguments come before c.
  int inputs() const { return 2 + (addend == Addend::none ? 0 : 1) + (reads_saved() ? 1 : 0); }
  bool operator==(const Gemm&) const = default;
};

/// An array seen from one of its axes: [outer, length, inner].
struct AxisView {
  int64_t outer = 1, length = 1, inner = 1;
  bool operator==(const AxisView&) const = default;
};

/// Removes the middle axis. A maximum is NaN if any element is.
struct Reduce {
  enum class Kind : std::uint8_t { sum, max };
  /// With inner > 1, rows are combined in runs of this many, so resuming between runs changes no bit.
  static constexpr int64_t kRun = 32;
  /// With inner = 1, the CPU reduces these first values and the rest apart, so that a sum's error grows with
  /// the length's logarithm. It is 0 for a length that is not divided.
  static PULLBACK_SHARED int64_t first_half(int64_t length) { return length > 2048 ? length / 128 * 64 : 0; }

  Kind kind;
  DType dtype;
  AxisView view;
  bool resume = false;  ///< Continues from what the output holds
  bool operator==(const Reduce&) const = default;
};

/// Moves `count` slices along the middle axis of an array. A negative index counts from the end, and one
/// that is out of range fails the launch.
struct Indexed {
  enum class Kind : std::uint8_t {
    take,         ///< array, indices -> slices
    scatter_add,  ///< slices, indices -> array, which starts as zeros
    put,          ///< array, indices, slices -> array. The two arrays may be one. The last duplicate wins.
  };

  Kind kind;
  DType dtype, index_dtype;
  AxisView view;
  int64_t count = 0;
  bool operator==(const Indexed&) const = default;
};

/// A product whose a is a take, or whose c goes into a scatter_add, as in a convolution. The CPU works on a
/// few of the outer slices at a time, which each make whole rows, so that what lies between stays in cache.
/// Launched like the product, with the array in the place of that operand, and the indices before the output.
struct IndexedGemm {
  Indexed indexed;
  Gemm gemm;

  bool takes() const { return indexed.kind == Indexed::Kind::take; }
  int64_t row_size() const { return !takes() ? gemm.n : gemm.transpose_a ? gemm.m : gemm.k; }
  int64_t rows_in_outer() const { return indexed.count * indexed.view.inner / row_size(); }
  int64_t outers_in_matrix() const { return indexed.view.outer / gemm.batch; }
  /// The element of an argument at which the work on this outer slice begins.
  int64_t offset(int argument, int64_t outer) const;
  bool operator==(const IndexedGemm&) const = default;
};

/// Each of the output's rows is the inputs' rows, end to end.
struct Concatenate {
  int64_t rows = 0;
  std::vector<int64_t> row_bytes{};
  bool operator==(const Concatenate&) const = default;
};

/// y[t] = x[t] + decay[t] y[t - 1], or with y[t + 1] in reverse. Launched with x, decay, y.
struct Scan {
  DType dtype;
  int64_t length = 0, width = 0;
  bool reverse = false;
  bool operator==(const Scan&) const = default;
};

/// The lower factor of each n by n matrix's symmetric part, or all NaN if that is not positive definite.
struct Cholesky {
  DType dtype;
  int64_t batch = 1, n = 0;

  PULLBACK_SHARED int64_t jobs() const { return batch; }
  bool operator==(const Cholesky&) const = default;
};

/// Solves lower x = b, or with lower's transpose, for b of n by `columns`. Launched with lower, b, x.
struct SolveTriangular {
  DType dtype;
  int64_t batch = 1, n = 0, columns = 0;
  bool transposed = false;

  PULLBACK_SHARED int64_t jobs() const { return batch * columns; }
  bool operator==(const SolveTriangular&) const = default;
};

/// One draw from Philox. The input is two int64: the key and the draw's number.
struct Random {
  enum class Kind : std::uint8_t {
    uniform,     ///< Floats in (0, 1), or non-negative int64
    permutation  ///< int32
  };

  Kind kind;
  DType dtype;
  int64_t count = 0;
  bool operator==(const Random&) const = default;
};

/// Fails the launch if its input holds an infinity or a NaN. It has no output.
struct CheckFinite {
  DType dtype;
  int64_t count = 0;
  bool operator==(const CheckFinite&) const = default;
};

/// A kernel from outside this layer, written for the device that it is launched on. It must be a pure
/// function from its inputs to its one output.
struct External {
  /// `stream` is the device's own queue: a cudaStream_t, or null on the CPU.
  using Launcher = void (*)(void* const* arguments, const std::vector<int64_t>& parameters, void* stream);

  /// Launches a GPU's block program, with this kernel's step compiled into it.
  using BlockLauncher = void (*)(const void* block_launch, void* stream);

  std::string name;
  Launcher launcher;
  std::vector<int64_t> parameters{};
  /// One that has these takes two inputs, and makes each of its rows from the same row of those.
  BlockLauncher block_launcher = nullptr;
  int64_t rows = 0;
  bool operator==(const External&) const = default;
};

struct FusedSteps;

/// See fused.h.
struct Fused {
  std::shared_ptr<const FusedSteps> steps;
  bool operator==(const Fused&) const = default;
};

using Kernel = std::variant<Map, Gemm, Reduce, Indexed, IndexedGemm, Concatenate, Scan, Cholesky,
                            SolveTriangular, Random, CheckFinite, External, Fused>;

/// The map that copies `count` elements, read through `layout`.
Map copy_kernel(DType dtype, int64_t count, Layout layout);

std::ostream& operator<<(std::ostream& out, const Kernel& kernel);

}  // namespace pullback::kernels
