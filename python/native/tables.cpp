// Tables for hotrow.torch. Tensors come as DLPack capsules, and streams as their handles.

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <omp.h>

#include <map>
#include <mutex>
#include <numeric>

#include "backend/cpu/cpu_backend.h"
#include "backend/cuda/cuda_backend.h"
#include "base/forks.h"
#include "base/parallel_tasks.h"
#include "embedding/guest_table.h"
#include "options/device.h"
#include "options/option_table.h"
#include "python/native/bindings.h"
#include "python/native/without_gil.h"

namespace hotrow::python {
namespace {

using AnyTensor = nb::ndarray<nb::ro>;
using Floats = nb::ndarray<float, nb::ndim<2>>;
using HostFloats = nb::ndarray<float, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using Keys = nb::ndarray<int32_t, nb::ndim<1>, nb::c_contig>;

std::unique_ptr<Backend> backend_beside(const AnyTensor& tensor, int threads) {
  if (tensor.device_type() == nb::device::cpu::value)
    return make_cpu_backend({.threads = threads, .tiles = false});
  // PyTorch calls an AMD card "cuda" too. DLPack tells them apart.
  const bool is_amd = tensor.device_type() == nb::device::rocm::value;
  if (!is_amd && tensor.device_type() != nb::device::cuda::value) {
    throw OptionError(
        "Embedding tables cannot be on DLPack's device type {}. Use the CPU or a GPU.",
        tensor.device_type());
  }
  require_build_for(is_amd ? PciCard::kAmd : PciCard::kNvidia);
  return make_cuda_backend({.ordinal = tensor.device_id(), .is_guest = true});
}

class GuestDevice {
 public:
  /// The device that `tensor` is on.
  GuestDevice(const AnyTensor& tensor, int threads)
      : backend_(backend_beside(tensor, threads)), threads_(threads) {
    end_openmp_teams_at_forks();
  }

  Backend& backend() const { return *backend_; }

  /// Without the GIL, and for one thread at a time.
  template <class Work>
  auto on(uintptr_t handle, const Work& work) {
    const WithoutGil others_may_run;
    const std::lock_guard lock(mutex_);
    std::unique_ptr<Stream>& stream = streams_[handle];
    if (!stream) stream = backend_->borrow_stream(std::bit_cast<void*>(handle));
    return work(*stream);
  }

  /// Does `work(job, stream)` for each. CPU threads take whole jobs, but for those so large that
  /// all threads should share them.
  template <class Job, class Size, class Work>
  void each(uintptr_t handle, std::vector<Job>& jobs, const Size& floats_of, const Work& work) {
    constexpr size_t kMostFloatsAlone = 1 << 18;
    on(handle, [&](Stream& stream) {
      const bool is_spread = backend_->kind() == "cpu" && jobs.size() > 1;
      std::vector<Job*> small;
      for (Job& job : jobs) {
        if (is_spread && floats_of(job) <= kMostFloatsAlone) {
          small.push_back(&job);
        } else {
          work(job, stream);
        }
      }
      if (small.empty()) return;
      while (std::ssize(of_threads_) < threads_)
        of_threads_.push_back(backend_->make_stream(StreamRole::kLoader, Precision::kFp32));
      run_parallel_tasks(
          std::ssize(small),
          [&](int64_t i) { work(*small[i], *of_threads_[omp_get_thread_num()]); }, threads_);
    });
  }

 private:
  std::unique_ptr<Backend> backend_;
  int threads_;
  ForkSafeMutex mutex_;
  std::map<uintptr_t, std::unique_ptr<Stream>> streams_;
  std::vector<std::unique_ptr<Stream>> of_threads_;
};

Matrix matrix_of(const Floats& tensor) {
  return {tensor.data(), NumberType::kFloat32, static_cast<int64_t>(tensor.shape(0)),
          static_cast<int64_t>(tensor.shape(1)), tensor.stride(0)};
}

Integers integers_of(const AnyTensor& tensor) {
  return {tensor.data(), static_cast<int64_t>(tensor.size()), tensor.stride(0),
          tensor.itemsize() == 8};
}

uint32_t* keys_of(const Keys& tensor) {
  return reinterpret_cast<uint32_t*>(tensor.data());
}

struct BoundTable {
  BoundTable(std::shared_ptr<GuestDevice> on_device, uintptr_t handle,
             const GuestTableConfig& config, int64_t slots, const std::optional<Path>& spill_dir)
      : device(std::move(on_device)) {
    const SpillPlan spill{.slots = slots < config.held_rows() ? slots : 0,
                          .to_host_memory = !spill_dir,
                          .directory = spill_dir.value_or(""),
                          .most_rows = config.held_rows()};
    device->on(handle,
               [&](Stream& stream) { table.emplace(device->backend(), stream, config, spill); });
  }

  std::shared_ptr<GuestDevice> device;
  std::optional<GuestTable> table;
};

void bind_table_config(nb::module_& module) {
  nb::enum_<OptimizerKind>(module, "Rule")
      .value("SGD", OptimizerKind::kSgd)
      .value("ADAGRAD", OptimizerKind::kAdagrad)
      .value("ADAM", OptimizerKind::kAdam);
  nb::class_<GuestTableConfig>(module, "TableConfig")
      .def(nb::init<std::string, int64_t, int64_t, OptimizerKind, float, uint64_t, int, int>())
      .def_ro("name", &GuestTableConfig::name)
      .def_ro("rows", &GuestTableConfig::rows)
      .def_ro("dim", &GuestTableConfig::dim)
      .def_ro("rule", &GuestTableConfig::optimizer)
      .def_prop_ro("held_rows", &GuestTableConfig::held_rows)
      .def_prop_ro("row_bytes", &GuestTableConfig::row_bytes)
      .def("key_of",
           [](const GuestTableConfig& config, uint32_t row) { return config.owners().key_of(row); })
      .def("first_key", [](const GuestTableConfig& config, uint32_t rank) {
        return config.owners().first_key(rank);
      });
  nb::class_<RowStep>(module, "RowStep")
      .def(nb::init<double, double, double, double, double, int64_t>());
  module.def("share_budget", share_budget).def("parse_budget", [](const std::string& text) {
    return parse_size("memory_budget", text);
  });
}

RowPart part_of(bool is_state) {
  return is_state ? RowPart::kMoments : RowPart::kWeights;
}

GuestBags take(BoundTable& self, uintptr_t handle, const AnyTensor& ids,
               const std::optional<AnyTensor>& offsets, int64_t count, bool are_keys, bool is_mean,
               const Keys& words) {
  const GivenBags given{integers_of(ids), offsets ? integers_of(*offsets) : Integers{}, count};
  return self.device->on(handle, [&](Stream& stream) {
    return self.table->take(stream, given,
                            are_keys ? GuestTable::Ids::kKeys : GuestTable::Ids::kTableRows,
                            is_mean ? Pooling::kMean : Pooling::kSum, keys_of(words));
  });
}

/// Returns each one's number of distinct keys.
std::vector<int64_t> sort(GuestDevice& device, uintptr_t handle,
                          const std::vector<GuestBags*>& all) {
  std::vector<int64_t> counts(all.size());
  std::iota(counts.begin(), counts.end(), 0);
  // Threads cannot share one sort.
  device.each(
      handle, counts, [](int64_t) { return size_t{0}; },
      [&](int64_t& number, Stream& stream) { number = all[number]->sort(stream); });
  return counts;
}

void pool(BoundTable& self, uintptr_t handle, GuestBags& bags, const Floats& pooled) {
  self.device->on(handle,
                  [&](Stream& stream) { self.table->pool(stream, bags, matrix_of(pooled)); });
}

void pool_rows(BoundTable& self, uintptr_t handle, GuestBags& bags, const Floats& rows,
               const Floats& pooled) {
  self.device->on(handle, [&](Stream& stream) {
    self.table->pool_rows(stream, bags, rows.data(), matrix_of(pooled));
  });
}

/// Each job has the gradient of its bags, and room for the sums.
void sum_gradients(GuestDevice& device, uintptr_t handle,
                   std::vector<std::tuple<BoundTable*, GuestBags*, Floats, Floats>> jobs) {
  device.each(
      handle, jobs, [](const auto& job) { return std::get<3>(job).size(); },
      [](const auto& job, Stream& stream) {
        const auto& [bound, bags, gradient, sums] = job;
        bound->table->sum_gradients(stream, *bags, matrix_of(gradient), sums.data());
      });
}

/// Each job has another table.
void update(GuestDevice& device, uintptr_t handle,
            std::vector<std::tuple<BoundTable*, Keys, Floats, RowStep>> jobs) {
  device.each(
      handle, jobs, [](const auto& job) { return std::get<Floats>(job).size(); },
      [](const auto& job, Stream& stream) {
        const auto& [bound, keys, gradients, step] = job;
        bound->table->update(stream, keys_of(keys), keys.size(), gradients.data(), step);
      });
}

void read_part(BoundTable& self, uintptr_t handle, bool is_state, int64_t first,
               const HostFloats& values) {
  self.device->on(handle, [&](Stream& stream) {
    self.table->read(stream, part_of(is_state), first, {values.data(), values.size()});
  });
}

void write_part(BoundTable& self, uintptr_t handle, bool is_state, int64_t first,
                const HostFloats& values) {
  self.device->on(handle, [&](Stream& stream) {
    self.table->write(stream, part_of(is_state), first, {values.data(), values.size()});
  });
}

}  // namespace

void bind_tables(nb::module_& module) {
  bind_table_config(module);
  nb::class_<GuestDevice>(module, "Device")
      .def(nb::init<const AnyTensor&, int>())
      .def("free_bytes", [](const GuestDevice& device) { return device.backend().free_bytes(); })
      .def("sort", sort)
      .def("sum_gradients", sum_gradients)
      .def("update", update);
  nb::class_<GuestBags>(module, "Bags").def_static("words", &GuestBags::words);
  nb::class_<BoundTable>(module, "Table")
      .def(nb::init<std::shared_ptr<GuestDevice>, uintptr_t, const GuestTableConfig&, int64_t,
                    const std::optional<Path>&>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("take", take, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg())
      .def("pool", pool)
      .def("pool_rows", pool_rows)
      .def("read", read_part)
      .def("write", write_part);
}

}  // namespace hotrow::python
