#pragma once

#include <cstdint>
#include <vector>

namespace hotrow {

/// nlohmann's own conversion would cut 2.5 to 2, and is undefined for 1e99. This throws its
/// type_error for those, as for any other value that is not an integer.
template <class Json>
int64_t whole_number(const Json& value) {
  if (value.is_number_unsigned()) return value.template get<int64_t>();
  return value.template get_ref<const int64_t&>();
}

template <class Json>
std::vector<int64_t> whole_numbers(const Json& array) {
  std::vector<int64_t> numbers;
  for (const Json& value : array.template get_ref<const typename Json::array_t&>()) {
    numbers.push_back(whole_number(value));
  }
  return numbers;
}

}  // namespace hotrow
