#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>
#include <span>

namespace hotrow {

/// A zeroed array that is resident only where it is touched, and not at all once it is destroyed.
/// malloc promises neither, so it could not keep a budget.
template <class T>
class Pages {
 public:
  explicit Pages(int64_t count = 0) : size_(count) {
    const size_t bytes = std::max<size_t>(count * sizeof(T), 1);
    void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) throw std::bad_alloc();
    madvise(data, bytes, MADV_HUGEPAGE);
    data_ = {static_cast<T*>(data), Unmap{bytes}};
  }

  int64_t size() const { return size_; }
  T& operator[](int64_t index) const { return data_.get()[index]; }
  std::span<T> span() const { return span(0, size_); }
  std::span<T> span(int64_t first, int64_t count) const {
    return {data_.get() + first, static_cast<size_t>(count)};
  }

 private:
  struct Unmap {
    size_t bytes;
    void operator()(T* data) const { munmap(data, bytes); }
  };

  int64_t size_;
  std::unique_ptr<T, Unmap> data_{nullptr, Unmap{0}};
};

}  // namespace hotrow
