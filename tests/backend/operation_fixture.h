#pragma once

#include <cfloat>
#include <cmath>
#include <random>
#include <vector>

#include "support/backends.h"

namespace hotrow {

constexpr NumberType kEveryType[] = {NumberType::kFloat32, NumberType::kBFloat16,
                                     NumberType::kFloat16};

/// A reference value, with what is needed to bound fp32's error in computing it.
struct Sum {
  double value = 0;
  double magnitude = 0;
  int64_t terms = 0;

  Sum& operator+=(double term) {
    value += term;
    magnitude += std::abs(term);
    ++terms;
    return *this;
  }
  static Sum of(std::initializer_list<double> terms) {
    Sum sum;
    for (const double term : terms) sum += term;
    return sum;
  }

  /// Each term and each addition rounds by half an epsilon of the magnitude at most, in any order.
  /// Storing the result in 16 bits rounds once more.
  double bound(NumberType stored) const {
    const double arithmetic = terms * magnitude * FLT_EPSILON;
    const double largest = std::abs(value) + arithmetic;
    if (stored == NumberType::kBFloat16) return arithmetic + largest * 0x1p-8;
    if (stored == NumberType::kFloat16) return arithmetic + std::max(largest * 0x1p-11, 0x1p-25);
    return arithmetic;
  }
};

/// A device matrix, and a host copy of the values that it started with.
///
/// It is a view inside a larger array of NaN, so that reads and writes beyond it show.
class TestMatrix : public Matrix {
 public:
  TestMatrix(MemoryPool& pool, Stream& stream, const Matrix& shape, int64_t margin,
             std::vector<float> values)
      : Matrix(shape), stream_(stream), margin_(margin), values_(std::move(values)) {
    whole_ = pool.matrix(&MemoryPlan::activations, type, rows + 1, cols + 2 * margin);
    data = whole_.shifted(margin).data;
    stride = whole_.stride;
    with_type(type, [&]<class T>(T) {
      std::vector<T> stored(whole_.rows * stride, from_float<T>(NAN));
      for (int64_t i = 0; i < std::ssize(values_); ++i) {
        values_[i] =
            to_float(stored[i / cols * stride + margin + i % cols] = from_float<T>(values_[i]));
      }
      stream.upload(whole_.row<T>(0), stored);
    });
  }

  double operator()(int64_t r, int64_t c) const { return values_[r * cols + c]; }
  float* floats() const { return row<float>(0); }

  /// Whether each element is now want(row, column), a Sum, and all around them is untouched.
  template <class Want>
  testing::AssertionResult holds(const Want& want) const {
    std::vector<float> now;
    with_type(type, [&]<class T>(T) {
      for (const T value : stream_.download(whole_.row<T>(0), whole_.rows * stride))
        now.push_back(to_float(value));
    });
    for (int64_t i = 0; i < std::ssize(now); ++i) {
      const int64_t r = i / stride;
      const int64_t c = i % stride - margin_;
      const bool inside = r < rows && c >= 0 && c < cols;
      const Sum sum = inside ? want(r, c) : Sum{NAN};
      if (inside ? std::abs(now[i] - sum.value) <= sum.bound(type) : std::isnan(now[i])) continue;
      return testing::AssertionFailure()
             << fmt::format("({}, {}) of {} x {}, type {}, is {}, not {} +- {}", r, c, rows, cols,
                            static_cast<int>(type), now[i], sum.value, sum.bound(type));
    }
    return testing::AssertionSuccess();
  }
  testing::AssertionResult unchanged() const {
    return holds([&](int64_t r, int64_t c) { return Sum{(*this)(r, c)}; });
  }

 private:
  Stream& stream_;
  Matrix whole_;
  int64_t margin_;
  std::vector<float> values_;
};

/// Makes seeded test matrices.
class Matrices {
 public:
  /// `margin` is the columns on each side of a view.
  Matrices(MemoryPool& pool, Stream& stream, NumberType type, int64_t margin)
      : pool_(pool), stream_(stream), type_(type), margin_(margin) {}

  TestMatrix random(int64_t rows, int64_t cols) { return random(type_, rows, cols); }
  TestMatrix random(NumberType type, int64_t rows, int64_t cols) {
    return {pool_, stream_, {nullptr, type, rows, cols}, margin_, values(rows * cols)};
  }
  /// All NaN, for a result that must not depend on what was there.
  TestMatrix blank(int64_t rows, int64_t cols) { return blank(type_, rows, cols); }
  TestMatrix blank(NumberType type, int64_t rows, int64_t cols) {
    return {pool_, stream_, {nullptr, type, rows, cols}, margin_, {}};
  }
  /// An fp32 array with no gaps, as one row.
  TestMatrix array(const std::vector<float>& contents) {
    return {pool_, stream_, {nullptr, NumberType::kFloat32, 1, std::ssize(contents)}, 0, contents};
  }
  TestMatrix blank_array(int64_t size) { return array(std::vector<float>(size, NAN)); }

  std::vector<float> values(int64_t count, float low = -1, float high = 1) {
    std::vector<float> result(count);
    for (float& value : result)
      value = low + (high - low) * static_cast<float>(engine_()) * 0x1p-32F;
    return result;
  }

 private:
  MemoryPool& pool_;
  Stream& stream_;
  NumberType type_;
  int64_t margin_;
  std::mt19937 engine_{1};
};

}  // namespace hotrow
