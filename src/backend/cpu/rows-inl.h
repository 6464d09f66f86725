// Loops over a matrix's rows. Highway compiles this once for each instruction set.

#if defined(HOTROW_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HOTROW_ROWS_INL_H
#undef HOTROW_ROWS_INL_H
#else
#define HOTROW_ROWS_INL_H
#endif

#include <algorithm>

#include "backend/cpu/kernels.h"
#include "backend/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hotrow::cpu::HWY_NAMESPACE {

constexpr int64_t kRowsPerPiece = 32;

/// A team, as backend/teams.h describes it, of one core's vector lanes.
struct LaneTeam {
  template <class Body>
  static void each(int64_t count, const Body body) {
    const auto end = static_cast<int32_t>(count);
#pragma omp simd
    for (int32_t i = 0; i < end; ++i) body(i);
  }

  template <class Term>
  static float sum(int64_t count, const Term term) {
    return reduce(
        count, 0, term, [](auto a, auto b) HWY_ATTR { return a + b; },
        [](auto lanes) HWY_ATTR { return hn::SumOfLanes(AllLanes(), lanes); });
  }

  template <class Term>
  static float most(int64_t count, const Term term) {
    return reduce(
        count, -INFINITY, term, [](float a, float b) { return a < b ? b : a; },
        [](auto lanes) HWY_ATTR { return hn::MaxOfLanes(AllLanes(), lanes); });
  }

  static void once(const auto& body) { body(); }

 private:
  /// OpenMP's own reductions add their lanes up one by one, which costs a short row most of its
  /// time.
  template <class Term, class Join, class JoinLanes>
  static float reduce(int64_t count, float start, const Term term, Join join,
                      JoinLanes join_lanes) {
    constexpr int32_t kWidth = hn::MaxLanes(AllLanes());
    constexpr int32_t kStride = 2 * kWidth;  // A whole vector of 16-bit values.
    const auto end = static_cast<int32_t>(count);
    HWY_ALIGN float lanes[kStride];
    for (float& lane : lanes) lane = start;
    int32_t first = 0;
    for (; first + kStride <= end; first += kStride) {
#pragma omp simd
      for (int32_t i = 0; i < kStride; ++i) lanes[i] = join(lanes[i], term(first + i));
    }
#pragma omp simd
    for (int32_t i = 0; i < end - first; ++i) lanes[i] = join(lanes[i], term(first + i));
#pragma omp simd
    for (int32_t i = 0; i < kWidth; ++i) lanes[i] = join(lanes[i], lanes[kWidth + i]);
    return hn::GetLane(join_lanes(hn::Load(AllLanes(), lanes)));
  }
};

template <class Body>
void for_each_row(Context& context, int64_t rows, const Body& body) {
  context.threads.split(rows, kRowsPerPiece, [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t row = begin; row < end; ++row) body(row);
  });
}

/// Calls body(row, sums) for each row of `shape`; it adds the row's values to `sums`. Each piece
/// has sums of its own, added up in order at the end, so the thread count changes no bit.
template <class Body>
void sum_columns(Context& context, const Matrix& shape, float* total, const Body& body) {
  const int64_t cols = shape.cols;
  const int64_t stride = round_up(cols, 16);
  const int64_t pieces = ceil_div(shape.rows, kRowsPerPiece);
  auto* partial = context.scratch.array<float>(pieces * stride);
  context.threads.split(shape.rows, kRowsPerPiece, [&](int64_t begin, int64_t end) HWY_ATTR {
    float* sums = partial + begin / kRowsPerPiece * stride;
    if (begin == 0 && context.adds_to_sums) {
      std::copy_n(total, cols, sums);
    } else {
      std::fill_n(sums, cols, 0.0F);
    }
    for (int64_t row = begin; row < end; ++row) body(row, sums);
  });
  context.threads.split(cols, 512, [&](int64_t begin, int64_t end) HWY_ATTR {
    const auto piece = [&](int64_t k) {
      const float* sums = partial + k * stride + begin;
      return Term<float>{sums, 1, sums};
    };
    sum_rows(0, pieces, piece, end - begin, total + begin);
  });
}

}  // namespace hotrow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
