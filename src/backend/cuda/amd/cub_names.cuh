#pragma once

// The calls to CUB that sort.cu makes, on rocPRIM.

#include <cstring>  // Older rocPRIM uses it unannounced.
#include <rocprim/device/device_radix_sort.hpp>
#include <rocprim/device/device_scan.hpp>
#include <rocprim/device/device_select.hpp>
#include <rocprim/iterator/counting_iterator.hpp>

namespace thrust {
using rocprim::counting_iterator;
}

namespace cub {

struct DeviceRadixSort {
  static hipError_t SortPairs(void* working, size_t& bytes, const uint32_t* keys,
                              uint32_t* sorted_keys, const uint32_t* values,
                              uint32_t* sorted_values, uint32_t count, int first_bit, int end_bit,
                              hipStream_t stream) {
    return rocprim::radix_sort_pairs(working, bytes, keys, sorted_keys, values, sorted_values,
                                     count, first_bit, end_bit, stream);
  }
};

struct DeviceSelect {
  static hipError_t UniqueByKey(void* working, size_t& bytes, const uint32_t* keys,
                                rocprim::counting_iterator<uint32_t> values, uint32_t* kept_keys,
                                uint32_t* kept_values, uint32_t* kept_count, size_t count,
                                hipStream_t stream) {
    return rocprim::unique_by_key(working, bytes, keys, values, kept_keys, kept_values, kept_count,
                                  count, rocprim::equal_to<uint32_t>(), stream);
  }
};

struct DeviceScan {
  static hipError_t ExclusiveSum(void* working, size_t& bytes, const uint32_t* values,
                                 uint32_t* sums, size_t count, hipStream_t stream) {
    return rocprim::exclusive_scan(working, bytes, values, sums, uint32_t{0}, count,
                                   rocprim::plus<uint32_t>(), stream);
  }
};

}  // namespace cub
