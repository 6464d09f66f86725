#pragma once

#include <array>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "backend/cuda/vendor.h"

namespace hotrow::cuda {

/// One stream's products. The first of each shape may allocate and wait.
class Products {
 public:
  Products(Backend& backend, Card card, Precision precision, double least_flops_to_time);

  void queue(const Product& product, Context& context);
  /// A line for each shape since the last call that the vendor's library had no algorithm for.
  std::vector<std::string> take_notes() { return std::exchange(notes_, {}); }

 private:
  void queue_whole(const Product& product, Context& context);

  std::unique_ptr<Blas> blas_;
  std::set<std::array<int64_t, 3>> declined_;
  std::vector<std::string> notes_;
};

}  // namespace hotrow::cuda
