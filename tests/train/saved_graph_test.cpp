#include "model/odd_networks.h"
#include "saved/tensor_files.h"
#include "support/backends.h"
#include "support/scratch.h"

namespace hotrow {
namespace {

TEST_P(EveryBackend, EveryKindOfLookupGoesOnFromItsFiles) {
  const TrainingConfig training{.optimizer = {OptimizerKind::kAdam}};
  for (const auto& [name, describe] : kOddNetworks) {
    const ScratchDir scratch;
    OddRun unbroken(backend(), describe, {}, training), resumed(backend(), describe, {}, training);
    unbroken.step(0.1F);
    for (const Contents contents : {Contents::kWeights, Contents::kOptimizer}) {
      for (const auto write : {write_dense_file, write_table_file}) {
        const Path path = scratch.path() / "tensors";
        write(path, unbroken.model, *unbroken.stream, contents);
        std::set<std::string> loaded;
        load_tensor_file(SafetensorsReader(path), resumed.model, *resumed.stream, contents, loaded);
      }
    }
    resumed.model.set_state(*resumed.stream, unbroken.model.state(*unbroken.stream));
    unbroken.step(0.1F);
    resumed.step(0.1F);
    EXPECT_EQ(resumed.weights(), unbroken.weights()) << name;
  }
}

}  // namespace
}  // namespace hotrow
