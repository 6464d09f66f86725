#pragma once

#include <memory>
#include <string>

#include "backend/backend.h"
#include "backend/cuda/card.h"
#include "backend/cuda/context.h"

// What differs between NVIDIA's cards and AMD's by more than a name. nvidia/ and amd/ each define
// all of it, and the build takes one. The rest of the back end is written once, in CUDA's names.

namespace hotrow::cuda {

struct Vendor {
  const char* kind;  ///< For Backend::kind().
  const char* runtime;
  const char* blas;
  const char* collectives;
  const char* collectives_file;
  const char* how_to_get_collectives;
  bool replays_graphs;
};

extern const Vendor kVendor;

struct CardFacts {
  std::string name;
  std::string generation;  ///< With the runtime's version.
  std::string identity;    ///< No other card has it, on any host.
  int64_t total_bytes = 0;
  bool has_bf16 = false;
  bool has_tf32 = false;
};

/// Throws if this build cannot run on the card.
CardFacts inspect(const Card& card);

/// What a user can do about a failure.
const char* remedy(cudaError_t status);

bool is_pinned(const void* host);

/// For each stream that has products. It is what NVIDIA recommends for Hopper and later.
constexpr size_t kBlasWorkspaceBytes = size_t{32} << 20;

/// One stream's use of the vendor's matrix library.
class Blas {
 public:
  virtual ~Blas() = default;
  /// False if the library declines. The first product of a shape may allocate and wait.
  virtual bool queue(const Product& product, Context& context) = 0;
};

/// Throws if the library cannot be loaded.
void load_blas();
std::unique_ptr<Blas> make_blas(Backend& backend, Card card, Precision precision,
                                double least_flops_to_time);

}  // namespace hotrow::cuda
