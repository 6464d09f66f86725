#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/stopwatch.h"

namespace hotrow {

/// Where a run talks to its user: lines on `out`, progress on `err`. No text that it is given can
/// act on a terminal, since all of it passes through printable_lines().
class Console {
 public:
  /// `terminal_columns` is 0 where `err` is not a terminal.
  Console(std::ostream& out, std::ostream& err, int terminal_columns)
      : out_(out), err_(err), terminal_columns_(terminal_columns) {}

  template <class... Args>
  void say(fmt::format_string<Args...> format, Args&&... args) {
    write_line(fmt::format(format, std::forward<Args>(args)...));
  }

  /// A line that is meant for programs. If there is a `log`, only that gets it.
  void record(const std::string& line);

  /// For what would otherwise come with every evaluation.
  void say_once(const std::string& line) {
    if (said_.insert(line).second) write_line(line);
  }

  /// Says that the run is probably going wrong, and keeps the text for its summary.
  void warn(const std::string& text);
  const std::vector<std::string>& warnings() const { return warnings_; }
  std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }

  /// For work that has nothing to save.
  void stop_if_interrupted() const;
  /// A batch's own, or else SIGINT if the user has interrupted.
  int stop_signal(int of_batch) const;

  bool shows_progress = true;
  bool is_muted = false;  ///< Rank 0 speaks for a job.
  /// For a front end that takes Ctrl-C itself, and runs one rank. It is asked often.
  std::function<bool()> is_interrupted = [] { return false; };
  std::ostream* log = nullptr;  ///< Gets all lines too, and bars as whole lines.

 private:
  friend class ProgressBar;

  void write_line(const std::string& line);
  void draw_bar(const std::string& line, bool keep);
  void erase_bar();

  std::ostream& out_;
  std::ostream& err_;
  int terminal_columns_;
  bool bar_is_drawn_ = false;
  std::set<std::string> said_;
  std::vector<std::string> warnings_;
};

/// "Epoch 0:  12%|#         | 12/100 [00:03<00:22, 4.00it/s, loss 0.4512]", as tqdm lays it out.
/// `width` is the room for it; the graphic goes first. A `total` of 0 is unknown.
std::string format_progress(const std::string& title, int64_t done, int64_t total, double seconds,
                            const std::string& unit, const std::string& detail, size_t width,
                            int64_t done_before = 0, std::optional<double> recent_rate = {});

/// A terminal gets one line, redrawn in place. A log gets whole lines, at growing intervals.
class ProgressBar {
 public:
  ProgressBar(Console& console, std::string title, std::string unit = "it");
  ProgressBar(const ProgressBar&) = delete;
  ~ProgressBar() { console_.erase_bar(); }

  /// Whether it is time to call show().
  bool is_due() const { return console_.shows_progress && watch_.seconds() >= next_draw_; }
  void show(int64_t done, int64_t total, const std::string& detail = "");
  /// Leaves the line standing.
  void finish(int64_t done, int64_t total, const std::string& detail = "");
  /// Leaves the first `done`, which an earlier run did, out of the rate.
  void start_at(int64_t done) { done_before_ = done; }
  /// Leaves time that went to something else out of the rate.
  void discount(double seconds) { discounted_ += seconds; }
  /// For programs that read rates from a log: it gets every redraw, each with the recent rate.
  void draw_as_tqdm();

 private:
  void draw(int64_t done, int64_t total, const std::string& detail, bool keep);
  double smoothed_rate(int64_t done, double seconds);

  Console& console_;
  std::string title_;
  std::string unit_;
  Stopwatch watch_;
  double next_draw_;
  double discounted_ = 0;
  int64_t done_before_ = 0;
  bool is_as_tqdm_ = false;
  struct Span {
    double steps = 0, seconds = 0;
  } drawn_, smoothed_;
};

}  // namespace hotrow
