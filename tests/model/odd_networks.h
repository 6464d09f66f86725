#pragma once

#include <numeric>
#include <random>

#include "model/model.h"
#include "model/parity_case.h"
#include "model/twin_network.h"
#include "support/labels.h"

// Networks that no option names, each of which uses some primitives in every way that is allowed.

namespace hotrow {

constexpr int64_t kOddFeatures = 3;
constexpr int64_t kOddLabels = 2;
constexpr int64_t kOddSamples = 7;

using Describe = Value (*)(TwinNetwork&);

/// Each returns what a linear head then reads, or with two columns the logits themselves.
inline const std::map<std::string, Describe> kOddNetworks = {
    {"a layer that is used twice",
     [](TwinNetwork& net) {
       const Affine layer = net.affine(3, 3);
       const Value x = net.add(net.pooled(0, net.table("a", 3)), net.dense());
       return net.linear(net.linear(x, layer, true), layer, false);
     }},
    {"a value with several readers",
     [](TwinNetwork& net) {
       const Value x =
           net.linear(net.join({net.dense(), net.pooled(0, net.table("a", 3))}), 3, true);
       const Value twice = net.join({x, x});
       return net.join(
           {net.add(x, net.linear(twice, 3, true)), x, net.add(x, x), net.pair_dots(twice, 2)});
     }},
    {"cross layers",
     [](TwinNetwork& net) {
       const Value x0 =
           net.join({net.linear(net.dense(), 2, true), net.pooled(0, net.table("a", 3))});
       const Affine full = net.affine(5, 5), up = net.affine(2, 5);
       const Weight down = net.affine(5, 2, false).weight;
       const Value first = net.cross(x0, x0, down, up);
       const Value last =
           net.cross(x0, net.cross(x0, net.cross(x0, first, {}, full), down, up), {}, full);
       return net.join({net.linear(x0, 2, true), last, first});
     }},
    {"layer normalisation",
     [](TwinNetwork& net) {
       const Norm norm = net.norm(4, false);
       const Value x = net.linear(net.pooled(0, net.table("a", 3)), 4, false);
       return net.join({net.normalize(net.linear(net.normalize(x, norm), 4, false), norm), x});
     }},
    {"batch normalisation",
     [](TwinNetwork& net) {
       const Norm norm = net.norm(3, true);
       const Value x = net.add(net.pooled(0, net.table("a", 3)), net.dense());
       return net.join({net.normalize(x, norm),
                        net.normalize(net.linear(x, net.affine(3, 3, false), false), norm)});
     }},
    {"products within samples",
     [](TwinNetwork& net) {
       const Value a = net.linear(net.pooled(0, net.table("a", 3)), 4, false);
       const Value b = net.linear(net.dense(), 6, false);
       return net.join({net.multiply(a, b, 2), net.multiply(a, a, 2), net.pair_dots(b, 3)});
     }},
    {"sums into the logits",
     [](TwinNetwork& net) {
       const Value x = net.pooled(0, net.table("a", 3));
       const Value wide =
           net.join({net.pooled(1, net.table("b", 2)), net.pooled(2, net.table("c", 2))});
       return net.add(net.add(net.sum_vectors(x, 1, 2), net.linear(x, 2, false)),
                      net.sum_vectors(wide, 2, 1));
     }},
    {"shared tables of several widths",
     [](TwinNetwork& net) {
       const auto shared = net.table("shared", 3), narrow = net.table("narrow", 1);
       return net.join({net.pooled(0, shared), net.pooled(1, net.table("own", 3)),
                        net.pooled(2, shared, Pooling::kMean), net.pooled(0, narrow),
                        net.pooled(1, narrow)});
     }},
};

inline TwinNetwork odd_network(Describe describe) {
  TwinNetwork net;
  const Value last = describe(net);
  net.graph.set_output(last.width == kOddLabels ? last : net.linear(last, kOddLabels, false));
  return net;
}

/// Bags of 0 to 4 ids. A sample's values depend on its place in the whole batch alone.
inline Batch odd_samples(const Slice& slice = {0, kOddSamples}) {
  Batch batch{.rows = slice.count, .offsets = {0}};
  for (int64_t part = 0; part <= kOddFeatures; ++part) {
    for (int64_t sample = slice.first; sample < slice.first + slice.count; ++sample) {
      std::mt19937 engine(100 * part + sample);
      if (part == kOddFeatures) {
        for (int64_t i = 0; i < TwinNetwork::kDenseFeatures; ++i)
          batch.dense.push_back(engine() * 0x1p-31F - 1);
        for (int64_t i = 0; i < kOddLabels; ++i) batch.labels.push_back(engine() % 2);
        continue;
      }
      for (int64_t ids = (part + sample) % 5; ids > 0; --ids) {
        batch.ids.push_back(engine() % TwinNetwork::kTableRows);
      }
      batch.offsets.push_back(batch.ids.size());
    }
  }
  return batch;
}

/// One of those networks on one rank.
struct OddRun {
  OddRun(Backend& backend, Describe describe, const Placement& placement = {},
         const TrainingConfig& training = {})
      : pool(backend, MemoryPool::kAllocate),
        stream(backend.make_stream(StreamRole::kCompute, Precision::kFp32)),
        model(pool, {.labels = binary_labels(kOddLabels)}, odd_network(describe).graph, training,
              capacity(placement.ranks), placement),
        batch(pool, model, model.capacity()) {
    if (placement.is_shared) parcel.emplace(pool, model);
    model.initialize(*stream, 3);
    stream->wait();
  }

  static BatchCapacity capacity(int ranks) {
    return {ceil_div(kOddSamples, ranks), std::vector<BagLengths>(kOddFeatures, 4)};
  }

  void step(float rate) {
    const Batch own =
        odd_samples(Slice::of(kOddSamples, model.placement().rank, model.placement().ranks));
    if (parcel) {
      parcel->pack(own, kOddSamples);
      parcel->announce(0);
      parcel->send();
    }
    batch.load(*stream, own, true, parcel ? &*parcel : nullptr);
    model.train(*stream, batch, rate);
    stream->wait();
  }

  /// Rows that another rank holds are as in `others`.
  Tensors weights(Tensors others = {}) {
    for (const Parameter& tensor : model.dense().tensors()) {
      if (tensor.role != Parameter::kStatistic)
        others[tensor.name] = model.dense().read(*stream, tensor);
    }
    return with_held_rows(*stream, model, "", std::move(others));
  }

  MemoryPool pool;
  std::unique_ptr<Stream> stream;
  Model model;
  DeviceBatch batch;
  std::optional<BatchParcel> parcel;
};

}  // namespace hotrow
