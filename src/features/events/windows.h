#pragma once

#include "data/catalogue.h"
#include "data/dataset.h"
#include "features/features.h"

namespace hotrow {

/// One sample of a next-item model: the last few of some events of one user.
struct Window {
  int64_t user = kMissingId;
  std::span<const Event> events;  ///< All of the user's up to its end.
  bool has_next = false;          ///< Whether the event after those is to be predicted.

  const Event& next() const { return events.data()[events.size()]; }
};

/// Windows as rows, whose first feature has the items of their last events.
class Windows final : public Dataset {
 public:
  /// The windows lie in `features.joined.events`, or else in a log that outlives this.
  Windows(Features features, std::vector<Window> windows, std::string description = "");

  const Schema& schema() const override { return schema_; }
  int64_t rows() const override { return std::ssize(windows_); }
  BagLengths bag_lengths(int64_t feature) const override { return lengths_[feature]; }
  std::string describe() const override { return description_; }
  std::string id_form() const override { return "table"; }
  void read(std::span<const int64_t> rows, Batch& batch) const override;
  int64_t count_ids(std::span<const int64_t> rows, int64_t feature) const override;

  const Window& operator[](int64_t row) const { return windows_[row]; }
  const Features& features() const { return features_; }
  /// The events that the model gets.
  std::span<const Event> steps(int64_t row) const;

 private:
  Features features_;
  Schema schema_;
  std::vector<Window> windows_;
  std::string description_;
  std::vector<BagLengths> lengths_;
};

/// Cuts one user's events into windows, from the end, so that each but the first is predicted once.
/// It stops once it has those from number `first` on.
void add_training_windows(std::span<const Event> events, int64_t length,
                          std::vector<Window>& windows, int64_t first = 0);
/// The window before this event of the log. It has no events if that is the user's first.
Window window_before(const EventLog& log, const Event& event);

/// Rows for these users and items, with their features: what a next-item model's vocabularies
/// count.
std::unique_ptr<Dataset> rows_of_keys(Features features, std::vector<UserAndItem> keys);

/// Of the items in the first vocabulary. `counts` may lack the last ones.
Catalogue make_catalogue(const Features& features, const IdMap& ids, std::vector<int64_t> counts);

}  // namespace hotrow
