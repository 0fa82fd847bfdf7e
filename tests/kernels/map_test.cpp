#include <algorithm>
#include <cmath>

#include <pullback/kernels/cpu/patterns.h>
#include <pullback/tests/kernels/harness.h>

namespace pullback::test {
namespace {

using kernels::Axis;
using kernels::ElementOp;
using kernels::Layout;
using kernels::Map;
using kernels::Term;

/// A map and its arguments, built a term at a time.
struct MapLaunch {
  explicit MapLaunch(int64_t count) : map{.count = count} {}

  int add(const Term& term) {
    map.terms.push_back(term);
    return static_cast<int>(map.terms.size()) - 1;
  }
  int load(Array array, const Layout& layout) {
    const DType dtype = arrays.emplace_back(std::move(array)).dtype;
    return add({.kind = Term::Kind::load, .dtype = dtype, .input = map.inputs++, .layout = layout});
  }
  /// One value is read as uniform.
  int load(const Array& array) {
    return load(array, Layout({{map.count, array.values.size() == 1 ? 0 : 1}}));
  }
  int formula(ElementOp op, int a, int b) {
    const DType dtype = info(op).yields == kernels::Yields::same ? map.terms[a].dtype : DType::boolean;
    return add({Term::Kind::formula, dtype, op, {a, info(op).arity == 2 ? b : -1, -1}});
  }
  /// Comes after every load.
  MapLaunch& store(int term) {
    map.stores.push_back(term);
    arrays.push_back(unwritten(map.terms[term].dtype, map.count));
    return *this;
  }

  testing::AssertionResult is_right(double ulps = 0) const { return matches_reference(map, arrays, ulps); }
  Array result() {
    EXPECT_TRUE(launch(map, arrays));
    return arrays.back();
  }

  Map map;
  Arrays arrays;
};

MapLaunch one_op(ElementOp op, int64_t count, const Array& a, const Array& b) {
  MapLaunch made(count);
  const int first = made.load(a), second = info(op).arity == 2 ? made.load(b) : -1;
  return made.store(made.formula(op, first, second));
}

/// The accuracy that every back end owes. Other ops are correctly rounded.
double allowed_ulps(ElementOp op) {
  switch (op) {
    case ElementOp::exp:
    case ElementOp::log:
    case ElementOp::log1p:
    case ElementOp::sin:
    case ElementOp::cos:
    case ElementOp::floor_divide:  // Exact, until the quotient has more digits than its type
    case ElementOp::pow: return 4;
    case ElementOp::tanh: return 8;
    default: return 0;
  }
}

void for_each_op_and_type(const std::function<void(ElementOp, DType)>& f) {
  for (size_t number = 0; number < std::size(kernels::kElementOps); ++number) {
    const auto op = static_cast<ElementOp>(number);
    for (const DType dtype : kAllTypes) {
      if (contains(info(op).domain, dtype)) f(op, dtype);
    }
  }
}

TEST(MapKernel, EveryOpIsRightOnEveryPairOfExtremes) {
  for_each_op_and_type([](ElementOp op, DType dtype) {
    Array a{dtype, {}}, b{dtype, {}};
    for (const Wide second : extremes(dtype)) {
      for (const Wide first : extremes(dtype)) a.values.push_back(first), b.values.push_back(second);
    }
    EXPECT_TRUE(one_op(op, std::ssize(a.values), a, b).is_right(allowed_ulps(op)));
  });
}

TEST(MapKernel, EveryOpIsRightOnTailsAndUniformOperands) {
  Sampler sampler("tails");
  for_each_op_and_type([&](ElementOp op, DType dtype) {
    for (const int64_t count : {0, 1, 3, 7, 16, 31, 64, 77, 1029}) {
      for (int uniform = 0; uniform < 1 << info(op).arity; ++uniform) {
        const Array a = sampler.awkward(dtype, (uniform & 1) != 0 ? 1 : count);
        const Array b = sampler.awkward(dtype, (uniform & 2) != 0 ? 1 : count);
        ASSERT_TRUE(one_op(op, count, a, b).is_right(allowed_ulps(op)));
      }
    }
  });
}

TEST(MapKernel, AValueNeverDependsOnItsPosition) {
  constexpr int64_t kCount = 203;
  Sampler sampler("positions");
  for_each_op_and_type([&](ElementOp op, DType dtype) {
    Array a = sampler.awkward(dtype, kCount), b = sampler.awkward(dtype, kCount);
    Array expected = one_op(op, kCount, a, b).result();
    for (const int shift : {1, 14, 61}) {
      for (Array* array : {&a, &b, &expected})
        std::rotate(array->values.begin(), array->values.begin() + shift, array->values.end());
      EXPECT_TRUE(within_ulps(one_op(op, kCount, a, b).result(), expected, 0)) << info(op).name;
    }
  });
}

TEST(MapKernel, TranscendentalsAreAccurateAtEveryMagnitude) {
  constexpr int64_t kCount = 3000;
  Sampler sampler("magnitudes");
  for (const DType dtype : kFloatTypes) {
    const double top = dtype == DType::float32 ? 127 : 1023, edge = (top + 1) * std::log(2.0);
    Array scales = sampler.between(dtype, kCount, -top - 20, top);
    for (Wide& value : scales.values)
      value = rounded(dtype, sampler.coin() ? std::exp2(value) : -std::exp2(value));
    const Arrays inputs{scales,
                        sampler.between(dtype, kCount, -1, 2),
                        sampler.between(dtype, kCount, -12, 12),
                        sampler.between(dtype, kCount, -edge, edge),
                        sampler.between(dtype, kCount, edge - 2, edge + 0.1),
                        sampler.between(dtype, kCount, -edge, 3 - edge)};
    for (const ElementOp op : {ElementOp::sqrt, ElementOp::exp, ElementOp::log, ElementOp::log1p,
                               ElementOp::tanh, ElementOp::sin, ElementOp::cos}) {
      for (const Array& x : inputs) EXPECT_TRUE(one_op(op, kCount, x, x).is_right(allowed_ulps(op)));
    }
  }
}

TEST(MapKernel, TanhSaturatesAtExactlyOne) {
  for (const DType dtype : kFloatTypes) {
    const Array rising = Sampler("saturation").between(dtype, 4000, 6, 10), far{dtype, {20, -20, INFINITY}};
    EXPECT_LE(std::ranges::max(one_op(ElementOp::tanh, 4000, rising, rising).result().values), 1);
    EXPECT_TRUE(one_op(ElementOp::tanh, 3, far, far).is_right());
  }
}

TEST(MapKernel, CastsAndChoicesAreRightForEveryType) {
  Sampler sampler("casts");
  for (const DType from : kAllTypes) {
    for (const int64_t count : {1, 63, 330}) {
      for (const DType to : kAllTypes) {
        MapLaunch cast(count);
        EXPECT_TRUE(
            cast.store(
                    cast.add({Term::Kind::cast, to, {}, {cast.load(sampler.awkward(from, count)), -1, -1}}))
                .is_right());
      }
      for (int uniform = 0; uniform < 8; ++uniform) {
        MapLaunch choice(count);
        const auto operand = [&](DType dtype, int bit) {
          return choice.load(sampler.awkward(dtype, (uniform & bit) != 0 ? 1 : count));
        };
        const Term term{
            Term::Kind::where, from, {}, {operand(DType::boolean, 1), operand(from, 2), operand(from, 4)}};
        EXPECT_TRUE(choice.store(choice.add(term)).is_right());
      }
    }
  }
}

TEST(MapKernel, LayoutsThatMeanTheSameAreEqual) {
  EXPECT_EQ(Layout({{2, 12}, {1, 99}, {3, 4}, {4, 1}}), Layout::dense(24));
  EXPECT_TRUE(Layout({{2, 0}, {3, 0}}).is_uniform());
  EXPECT_EQ(Layout({{2, 4}, {3, 1}}).axes(), (std::vector<Axis>{{2, 4}, {3, 1}}));
}

TEST(MapKernel, StridedCopiesAreRight) {
  Sampler sampler("strides");
  for (int trial = 0; trial < 150; ++trial) {
    std::vector<Axis> axes(1 + sampler.integer(Map::kMaxRank));
    int64_t count = 1, reach = 1;
    for (Axis& axis : axes) {
      axis = {1 + sampler.integer(axes.size() > 3 ? 3 : 20), sampler.among<int64_t>({0, 1, 2, 7, 20})};
      count *= axis.extent;
      reach += (axis.extent - 1) * axis.stride;
    }
    MapLaunch copy(count);
    ASSERT_TRUE(copy.store(copy.load(sampler.awkward(kAllTypes[trial % 5], reach), Layout(axes))).is_right());
  }
}

TEST(MapKernel, TransposesAreRight) {
  Sampler sampler("transposes");
  for (const DType dtype : {DType::float32, DType::float64, DType::int32}) {
    for (const int64_t rows : {2, 8, 16, 35}) {
      for (const int64_t columns : {3, 16, 41}) {
        MapLaunch copy(rows * columns);
        const Layout turned({{columns, 1}, {rows, columns}});
        EXPECT_TRUE(copy.store(copy.load(sampler.awkward(dtype, rows * columns), turned)).is_right());
      }
    }
  }
}

TEST(MapKernel, LongProgramsWithManyOutputsAreRight) {
  Sampler sampler("programs");
  for (int trial = 0; trial < 30; ++trial) {
    const DType dtype = kAllTypes[trial % 4];
    const int64_t rows = sampler.among<int64_t>({1, 9, 150}), columns = 1 + sampler.integer(9);
    MapLaunch program(rows * columns);
    program.load(sampler.whole(dtype, rows * columns));
    program.load(sampler.whole(dtype, columns), Layout({{rows, 0}, {columns, 1}}));
    program.load(sampler.whole(dtype, 1));
    program.add({.kind = Term::Kind::literal, .dtype = dtype, .bits = detail::bits_as(3, dtype, "test")});
    const auto earlier = [&] { return static_cast<int>(sampler.integer(std::ssize(program.map.terms))); };
    for (int64_t terms = trial % 3 == 0 ? Map::kMaxTerms : 4 + sampler.integer(20);
         std::ssize(program.map.terms) < terms;) {
      const auto op = sampler.among(
          {ElementOp::add, ElementOp::subtract, ElementOp::multiply, ElementOp::abs, ElementOp::minimum});
      program.formula(op, earlier(), earlier());
    }
    for (int outputs = 0; outputs < 8; ++outputs) program.store(earlier());
    ASSERT_TRUE(program.is_right());
  }
}

namespace pattern = kernels::cpu::pattern;

/// A map that loads a term for each slot, in their order, and then computes a pattern one op at a time.
struct PatternLaunch : MapLaunch {
  PatternLaunch(int64_t count, Sampler& sampler) : MapLaunch(count) {
    for (int slot = 0; slot < pattern::kSlots; ++slot)
      load(sampler.awkward(DType::float32, slot < pattern::kVarying ? count : 1));
  }

  template <template <int> class Slot, int slot>
  int say(Slot<slot>) {
    return slot;
  }
  template <ElementOp op, class... Operands>
  int say(pattern::Apply<op, Operands...>) {
    const std::array<int, 2> operands{say(Operands())...};
    return formula(op, operands[0], operands[1]);
  }
};

TEST(MapKernel, EveryPatternRoundsAsItsOpsDo) {
  Sampler sampler("patterns");
  const auto check = [&](auto said) {
    for (const int64_t count : {16, 77, 2100}) {
      PatternLaunch whole(count, sampler);
      const int root = whole.say(said);
      PatternLaunch shared = whole, stored = whole;
      EXPECT_TRUE(whole.store(whole.formula(ElementOp::negative, root, -1)).is_right());
      EXPECT_EQ(kernels::cpu::find_patterns(whole.map).size(), 1);
      // A term that something else needs cannot stay inside a pattern.
      EXPECT_TRUE(shared.store(shared.formula(ElementOp::add, root, pattern::kSlots)).is_right());
      EXPECT_TRUE(stored.store(root).store(root - 1).is_right());
    }
  };
  std::apply([&](auto... patterns) { (check(patterns), ...); }, pattern::All());
}

TEST(MapKernel, APatternReadsAnInputBeforeAnOutputOverwritesIt) {
  Sampler sampler("overwritten");
  PatternLaunch update(100, sampler);
  const int scaled = update.formula(ElementOp::multiply, 3, 1),
            overwrites = update.formula(ElementOp::negative, 2, -1);
  update.store(update.formula(ElementOp::subtract, 0, scaled)).store(overwrites);
  Arrays expected = update.arrays;
  run_reference(update.map, expected);
  ASSERT_TRUE(launch(update.map, update.arrays, {0, 1, 2, 3, 4, 5, 6, 1}));
  EXPECT_TRUE(within_ulps(update.arrays[6], expected[6], 0));
}

TEST(MapKernel, AnOutputMayOverwriteADenseInput) {
  Sampler sampler("in place");
  for (const DType dtype : {DType::float32, DType::int64}) {
    MapLaunch update =
        one_op(ElementOp::subtract, 1100, sampler.whole(dtype, 1100), sampler.whole(dtype, 1100));
    Arrays expected = update.arrays;
    run_reference(update.map, expected);
    ASSERT_TRUE(launch(update.map, update.arrays, {0, 1, 0}));
    EXPECT_TRUE(within_ulps(update.arrays[0], expected[2], 0));
  }
}

}  // namespace
}  // namespace pullback::test
