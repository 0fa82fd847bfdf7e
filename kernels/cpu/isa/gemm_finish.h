#pragma once

#include <pullback/kernels/cpu/isa/gemm_block.h>

// The epilogue as a pass of its own, for sums that are already in c.
namespace pullback::kernels::cpu::PULLBACK_ISA {

template <Gemm::Finish finish, class T>
[[gnu::noinline, gnu::flatten]] void finish_as(const Block<T>& block) {
  using S = Simd<T>;
  // Dense rows are one long row, unless each must meet the same addend.
  const bool flat = block.c_pitch == block.columns && (block.addend == nullptr || block.addend_pitch != 0);
  const int64_t rows = flat ? 1 : block.rows, columns = flat ? block.rows * block.columns : block.columns;
  for (int64_t row = 0; row < rows; ++row) {
    const auto apply = [&](int64_t column, auto... lanes) {
      const int64_t at = row * block.c_pitch + column;
      auto sums = S::load(block.c + at, lanes...);
      if (block.addend != nullptr)
        sums += S::load(block.addend + row * block.addend_pitch + column, lanes...);
      S::store(block.c + at, finished<finish>(sums, block.saved, at, lanes...), lanes...);
    };
    int64_t column = 0;
    for (; column + S::kLanes <= columns; column += S::kLanes) apply(column);
    if (column < columns) apply(column, columns - column);
  }
}

/// The rest of the epilogue, which tiles leave undone.
template <class T>
[[gnu::noinline, gnu::flatten]] void finish_if_tanh(const Block<T>& block) {
  if (block.finish != Gemm::Finish::tanh) return;
  const bool flat = block.c_pitch == block.columns;
  const int64_t rows = flat ? 1 : block.rows, columns = flat ? block.rows * block.columns : block.columns;
  for (int64_t row = 0; row < rows; ++row) Simd<T>::tanh_in_place(block.c + row * block.c_pitch, columns);
}

template <class T>
void finish_in_place(const Block<T>& block) {
  using enum Gemm::Finish;
  switch (block.finish) {
    case relu: return finish_as<relu>(block);
    case relu_slope: return finish_as<relu_slope>(block);
    case tanh_slope: return finish_as<tanh_slope>(block);
    default:
      if (block.addend != nullptr) finish_as<none>(block);
      finish_if_tanh(block);
  }
}

}  // namespace pullback::kernels::cpu::PULLBACK_ISA
