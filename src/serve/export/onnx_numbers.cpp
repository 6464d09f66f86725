#include "serve/export/onnx_numbers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/text.h"
#include "serve/export/onnx_tables.h"

namespace hotrow {
namespace {

constexpr int64_t kHoursInWeek = 168;

class NumberWriter {
 public:
  using Value = OnnxGraph::Value;

  NumberWriter(OnnxGraph& graph, const ExportedModel& model, const std::vector<OnnxNumber>& numbers)
      : graph_(graph), model_(model), numbers_(numbers) {
    std::vector<Value> inputs;
    for (const OnnxNumber& number : numbers) {
      inputs.push_back(number.input);
      buckets_ =
          std::max<int64_t>(buckets_, std::bit_ceil(number.column.transform.edges.size() + 1));
    }
    values_ = stack_columns(graph, inputs);
    is_missing_ = graph.op("IsNaN", {values_});
  }

  Value dense() {
    const Value clamped = graph_.op(
        "Min",
        {graph_.op("Max", {values_, each(&NumberTransform::least)}), each(&NumberTransform::most)});
    const Value scaled =
        graph_.op("Div", {graph_.op("Sub", {clamped, each(&NumberTransform::center)}),
                          each(&NumberTransform::scale)});
    return graph_.op("Where", {is_missing_, graph_.float32(0), asinh(scaled)});
  }

  /// For each number, the slot of its bucket: [batch, numbers]. A binary search.
  Value bucket_slots() {
    // Each slot has its bucket's lower edge. No value reaches a slot that has NaN.
    std::vector<double> edges(numbers_.size() * slots(), std::numeric_limits<double>::quiet_NaN());
    std::vector<int64_t> firsts, lasts;
    for (const OnnxNumber& number : numbers_) {
      firsts.push_back(std::ssize(firsts) * slots());
      lasts.push_back(firsts.back() + buckets_);
      std::ranges::copy(number.column.transform.edges, edges.begin() + firsts.back() + 1);
    }
    const Value all_edges = graph_.list(edges);
    Value slot = graph_.list(firsts);
    for (int64_t step = buckets_ / 2; step > 0; step /= 2) {
      const Value next = graph_.op("Add", {slot, graph_.integer(step)});
      const Value reaches =
          graph_.op("GreaterOrEqual", {values_, graph_.op("Gather", {all_edges, next})});
      slot = graph_.op("Where", {reaches, next, slot});
    }
    return graph_.op("Where", {is_missing_, graph_.list(lasts), slot});
  }

  /// For each slot, the sum of the rows of its bucket at every level.
  Value bucket_vectors() {
    std::vector<float> vectors(numbers_.size() * slots() * model_.dim());
    for (int64_t first = 0; const OnnxNumber& number : numbers_) {
      const NumberTransform& transform = number.column.transform;
      for (size_t level = 0; level < transform.shifts.size(); ++level) {
        for (int64_t bucket = 0; bucket <= std::ssize(transform.edges); ++bucket) {
          add_id(number, transform.bucket_id(bucket, level), vectors, first + bucket);
        }
        add_id(number, kMissingId, vectors, first + buckets_);
      }
      first += slots();
    }
    return graph_.constant(std::move(vectors), {std::ssize(numbers_) * slots(), model_.dim()});
  }

  /// The slots that the id statistics have for a number's own id, or else for its finest bucket.
  Value statistic_slots(const OnnxNumber& number, int64_t place, const OnnxTable& counted,
                        const Value& bucket_slot) {
    if (number.column.role == Role::kNumberAndId)
      return counted.rows_of_ids(or_if_missing(number, whole_number(number.input), kMissingId));
    std::vector<int64_t> ids(slots(), kMissingId);
    for (int64_t bucket = 0; bucket < buckets_; ++bucket)
      ids[bucket] = number.column.transform.bucket_id(bucket, 0);
    const Value bucket = graph_.op("Sub", {bucket_slot, graph_.integer(place * slots())});
    return counted.rows_of_ids(graph_.op("Gather", {graph_.list(std::move(ids)), bucket}));
  }

  /// Completes a bag, given the sum of its buckets' rows.
  Value pooled(const OnnxNumber& number, Value sum) {
    int64_t ids = std::ssize(number.column.transform.shifts);
    if (number.column.role == Role::kNumberAndId) {
      const OnnxTable table(graph_, model_, number.table);
      const Value id = or_if_missing(number, whole_number(number.input), kMissingId);
      sum = graph_.op("Add", {sum, table.vectors(table.rows_of_ids(id))});
      ids += 1;
    } else if (number.column.role == Role::kTime) {
      sum = graph_.op("Add", {sum, calendar_vector(number)});
      ids += std::ssize(calendar_ids(0));
    }
    if (model_.tables()[number.table].pooling == Pooling::kSum || ids == 0) return sum;
    return graph_.op("Div", {sum, graph_.float32(static_cast<float>(ids))});
  }

 private:
  /// Of each number: its buckets, and last one for a missing value.
  int64_t slots() const { return buckets_ + 1; }

  Value each(double NumberTransform::* field) {
    std::vector<double> values(numbers_.size());
    std::ranges::transform(numbers_, values.begin(), [&](const OnnxNumber& number) {
      return number.column.transform.*field;
    });
    return graph_.list(values);
  }

  /// Runtimes have Asinh for floats alone. Beyond their range it is a logarithm.
  Value asinh(const Value& x) {
    constexpr double kFar = 1e15;
    const auto as_float = [&](const Value& value) { return graph_.cast(value, OnnxType::kFloat); };
    if (std::ranges::all_of(numbers_, [](const OnnxNumber& number) {
          const NumberTransform& transform = number.column.transform;
          return std::max(-transform.dense(transform.least), transform.dense(transform.most)) <
                 std::asinh(kFar);
        })) {
      return graph_.op("Asinh", {as_float(x)});
    }
    const Value times_far = graph_.op("Div", {graph_.op("Abs", {x}), graph_.float64(kFar)});
    const Value excess = graph_.op("Max", {times_far, graph_.float64(1)});
    const Value beyond = graph_.op("Mul", {graph_.op("Sign", {x}), graph_.op("Log", {excess})});
    return graph_.op(
        "Add", {graph_.op("Asinh", {as_float(graph_.op("Div", {x, excess}))}), as_float(beyond)});
  }

  /// As own_id().
  Value whole_number(const Value& x) {
    const Value clamped = graph_.op("Clip", {x, graph_.float64(-0x1p53), graph_.float64(0x1p53)});
    return graph_.cast(graph_.op("Round", {clamped}), OnnxType::kInt64);
  }

  Value or_if_missing(const OnnxNumber& number, const Value& value, int64_t otherwise) {
    return graph_.op("Where",
                     {graph_.op("IsNaN", {number.input}), graph_.integer(otherwise), value});
  }

  Value calendar_vector(const OnnxNumber& number) {
    std::vector<float> vectors((kHoursInWeek + 1) * model_.dim());
    for (int64_t hour = 0; hour < kHoursInWeek; ++hour) {
      for (const int64_t id : calendar_ids(3600.0 * hour)) add_id(number, id, vectors, hour);
    }
    for (size_t i = 0; i < calendar_ids(0).size(); ++i) {
      add_id(number, kMissingId, vectors, kHoursInWeek);
    }
    const Value hours =
        whole_number(graph_.op("Floor", {graph_.op("Div", {number.input, graph_.float64(3600)})}));
    const Value hour = graph_.op("Mod", {hours, graph_.integer(kHoursInWeek)});
    return graph_.op("Gather",
                     {graph_.constant(std::move(vectors), {kHoursInWeek + 1, model_.dim()}),
                      or_if_missing(number, hour, kHoursInWeek)});
  }

  void add_id(const OnnxNumber& number, int64_t id, std::span<float> vectors, int64_t slot) const {
    model_.add_row(number.table, model_.row_of(number.table, id),
                   vectors.subspan(slot * model_.dim(), model_.dim()));
  }

  OnnxGraph& graph_;
  const ExportedModel& model_;
  const std::vector<OnnxNumber>& numbers_;
  int64_t buckets_ = 1;  ///< A power of two that is enough for every number.
  Value values_, is_missing_;
};

}  // namespace

OnnxGraph::Value stack_columns(OnnxGraph& graph, const std::vector<OnnxGraph::Value>& columns) {
  const auto axis = graph.integers({1});
  std::vector<OnnxGraph::Value> upright(columns.size());
  std::ranges::transform(columns, upright.begin(),
                         [&](const auto& column) { return graph.op("Unsqueeze", {column, axis}); });
  return graph.op("Concat", upright, {{"axis", 1}});
}

void add_number_features(OnnxGraph& graph, const ExportedModel& model,
                         const std::vector<OnnxNumber>& numbers, OnnxFeatures& features) {
  if (numbers.empty()) return;
  NumberWriter writer(graph, model, numbers);
  features.dense = writer.dense();
  const auto slots = writer.bucket_slots();
  const auto vectors = writer.bucket_vectors();
  for (int64_t place = 0; const OnnxNumber& number : numbers) {
    if (model.tables()[number.table].multi_hot_size > 1) {
      throw Error(
          "The buckets of {} were trained with --multi_hot_sizes, which an ONNX model of columns "
          "cannot hold. Add --onnx_inputs rows.",
          quote(number.column.name));
    }
    const auto slot = graph.op("Gather", {slots, graph.integer(place)}, {{"axis", 1}});
    if (const auto counted = OnnxTable(graph, model, number.table).for_statistics())
      features.slots[number.table] = writer.statistic_slots(number, place, *counted, slot);
    ++place;
    features.pooled[number.table] = writer.pooled(number, graph.op("Gather", {vectors, slot}));
  }
}

}  // namespace hotrow
