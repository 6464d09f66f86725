#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "backend/backend.h"

namespace hotrow {

/// Where the time of training steps went.
class Profile {
 public:
  void add(std::string_view name, double seconds, double flops = 0);
  void add(const Operation& operation, double seconds);
  /// Stops recording.
  void end_step(double seconds);
  /// The mean of each kind of work, with what is left as "other". Empty if no step has ended.
  std::map<std::string, double> seconds_per_step() const;
  /// A line for each kind of work, largest first. A step must have ended.
  std::string table() const;

  bool recording = false;

 private:
  struct Cost {
    double seconds = 0;
    double flops = 0;
  };

  double other_seconds() const;

  std::map<std::string_view, Cost> costs_;
  int64_t steps_ = 0;
  double seconds_ = 0;
};

/// A stream that waits for each operation and times it, while `profile` is recording.
std::unique_ptr<Stream> make_profiled_stream(std::unique_ptr<Stream> stream, Profile& profile);

}  // namespace hotrow
