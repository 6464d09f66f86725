#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace hotrow::cpu {

/// While it lives, this thread treats subnormal floats as zero. Adam's moments for idle weights
/// decay into that range, where x86 arithmetic is many times slower.
class FlushSubnormals {
#ifdef __x86_64__
 public:
  FlushSubnormals() { _mm_setcsr(saved_ | kFlushResultsAndInputs); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  ~FlushSubnormals() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned kFlushResultsAndInputs = 0x8040;
  unsigned saved_ = _mm_getcsr();
#endif
};

}  // namespace hotrow::cpu
