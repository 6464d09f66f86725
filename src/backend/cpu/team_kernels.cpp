// The operations that are written as a team's work. The compiler vectorises their loops for each of
// Highway's instruction sets.

#include "backend/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/team_kernels.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hotrow::cpu::HWY_NAMESPACE {

template <class T, class Op>
__attribute__((flatten, noinline)) void run_pieces(const Op op, int64_t begin, int64_t end) {
  for (int64_t piece = begin; piece < end; ++piece) op.template run<T>(piece, LaneTeam());
}

void run_teams(const Operation& operation, Context& context) {
  const auto run_one = [&]<class Op>(const Op& op) {
    if constexpr (TeamOperation<Op>) {
      with_type(op.type(), [&]<class T>(T) {
        context.threads.split(op.teams(), kRowsPerPiece,
                              [&](int64_t begin, int64_t end) { run_pieces<T>(op, begin, end); });
      });
    }
  };
  std::visit(run_one, operation);
}

}  // namespace hotrow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hotrow::cpu {

HWY_EXPORT(run_teams);

void run_in_teams(const Operation& operation, Context& context) {
  HWY_DYNAMIC_DISPATCH(run_teams)(operation, context);
}

}  // namespace hotrow::cpu
#endif
