// Sorting, deduplication and prefix sums, by CUB or rocPRIM.

#ifdef __HIP__
#include "backend/cuda/amd/cub_names.cuh"
#else
#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#endif

#include "backend/cuda/kernels/launch.h"
#include "backend/cuda/status.h"

namespace hotrow::cuda {
namespace {

// With no working memory, CUB only sets `bytes` to what it needs. A batch has under 2^31 ids.

void sort(const SortAndGroup& job, void* working, size_t& bytes, cudaStream_t stream) {
  check(cub::DeviceRadixSort::SortPairs(working, bytes, job.keys, job.sorted_keys, job.values,
                                        job.sorted_values, static_cast<int32_t>(job.count), 0,
                                        job.bits, stream),
        "sorting a batch's ids");
}

void group(const SortAndGroup& job, void* working, size_t& bytes, cudaStream_t stream) {
  check(cub::DeviceSelect::UniqueByKey(
            working, bytes, job.sorted_keys, thrust::counting_iterator<uint32_t>(0), job.distinct,
            job.starts, job.distinct_count, static_cast<int32_t>(job.count), stream),
        "finding a batch's distinct ids");
}

void scan(const PrefixSums& job, void* working, size_t& bytes, cudaStream_t stream) {
  check(cub::DeviceScan::ExclusiveSum(working, bytes, job.values, job.values,
                                      static_cast<int32_t>(job.count), stream),
        "counting a batch's ids");
}

}  // namespace

int64_t PrefixSums::working_bytes() const {
  size_t bytes = 0;
  scan(*this, nullptr, bytes, nullptr);
  return static_cast<int64_t>(bytes);
}

void PrefixSums::queue(cudaStream_t stream, void* working, int64_t bytes) const {
  auto size = static_cast<size_t>(bytes);
  scan(*this, working, size, stream);
}

int64_t SortAndGroup::working_bytes() const {
  size_t to_sort = 0;
  size_t to_group = 0;
  sort(*this, nullptr, to_sort, nullptr);
  group(*this, nullptr, to_group, nullptr);
  return static_cast<int64_t>(std::max(to_sort, to_group));
}

void SortAndGroup::queue(cudaStream_t stream, void* working, int64_t bytes) const {
  auto size = static_cast<size_t>(bytes);
  sort(*this, working, size, stream);
  group(*this, working, size, stream);
}

}  // namespace hotrow::cuda
