#include "base/console.h"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <ostream>

#include "base/error.h"
#include "base/text.h"

namespace hotrow {
namespace {

constexpr double kRedrawSeconds = 0.1;
constexpr double kFirstLogSeconds = 1;
constexpr double kLongestLogGap = 30;

std::string format_duration(double seconds) {
  const auto whole = static_cast<int64_t>(std::min(seconds, 1e12));
  if (whole < 3600) return fmt::format("{:02}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

void Console::stop_if_interrupted() const {
  if (is_interrupted()) throw Error("Interrupted.");
}

int Console::stop_signal(int of_batch) const {
  return of_batch == 0 && is_interrupted() ? SIGINT : of_batch;
}

void Console::warn(const std::string& text) {
  std::string safe = printable_lines(text);
  if (std::ranges::find(warnings_, safe) != warnings_.end()) return;
  write_line("Warning: " + safe);
  warnings_.push_back(std::move(safe));
}

void Console::write_line(const std::string& line) {
  if (is_muted) return;
  erase_bar();
  // In one piece, since ranks may share the stream.
  out_ << printable_lines(line) + '\n' << std::flush;
  if (log != nullptr) record(line);
}

void Console::record(const std::string& line) {
  if (log == nullptr) return write_line(line);
  *log << printable_lines(line) << '\n' << std::flush;
}

void Console::draw_bar(const std::string& line, bool keep) {
  if (is_muted) return;
  const bool terminal = terminal_columns_ > 0;
  bar_is_drawn_ = terminal && !keep;
  const std::string safe = printable(line);
  err_ << (terminal ? "\r" + safe + "\x1b[K" : safe) + (bar_is_drawn_ ? "" : "\n") << std::flush;
}

void Console::erase_bar() {
  if (bar_is_drawn_) err_ << "\r\x1b[K" << std::flush;
  bar_is_drawn_ = false;
}

std::string format_progress(const std::string& title, int64_t done, int64_t total, double seconds,
                            const std::string& unit, const std::string& detail, size_t width,
                            int64_t done_before, std::optional<double> recent_rate) {
  const double rate =
      recent_rate.value_or(static_cast<double>(done - done_before) / std::max(seconds, 1e-9));
  std::string speed = fmt::format("{:.2f}{}/s", rate, unit);
  if (rate > 0 && rate < 1) speed = fmt::format("{:.2f}s/{}", 1 / rate, unit);
  if (!detail.empty()) speed += ", " + detail;
  if (total == 0) {
    return fmt::format("{}: {} [{}, {}]", title, done, format_duration(seconds), speed)
        .substr(0, width);
  }

  const int64_t percent = std::min<int64_t>(100, 100 * done / total);
  const std::string left = done == done_before ? "?" : format_duration((total - done) / rate);
  const std::string head = fmt::format("{}: {:3}%", title, percent);
  const std::string graphic = fmt::format("|{:10}|", std::string(percent / 10, '#'));
  const std::string tail =
      fmt::format(" {}/{} [{}<{}, {}]", done, total, format_duration(seconds), left, speed);
  const bool fits = head.size() + graphic.size() + tail.size() <= width;
  if (!fits && !detail.empty() && head.size() + tail.size() > width) {
    const size_t last = detail.rfind(", ");
    return format_progress(title, done, total, seconds, unit,
                           last == std::string::npos ? "" : detail.substr(0, last), width,
                           done_before, recent_rate);
  }
  return (head + (fits ? graphic : "") + tail).substr(0, width);
}

ProgressBar::ProgressBar(Console& console, std::string title, std::string unit)
    : console_(console),
      title_(std::move(title)),
      unit_(std::move(unit)),
      next_draw_(console.terminal_columns_ > 0 ? kRedrawSeconds : kFirstLogSeconds) {}

void ProgressBar::show(int64_t done, int64_t total, const std::string& detail) {
  draw(done, total, detail, false);
  const double now = watch_.seconds();
  next_draw_ =
      now + (console_.terminal_columns_ > 0 || is_as_tqdm_ ? kRedrawSeconds
                                                           : std::min(now, kLongestLogGap));
}

void ProgressBar::finish(int64_t done, int64_t total, const std::string& detail) {
  if (console_.shows_progress) draw(done, total, detail, true);
}

void ProgressBar::draw(int64_t done, int64_t total, const std::string& detail, bool keep) {
  // A line that wraps cannot be redrawn.
  const bool redrawn = console_.terminal_columns_ > 0 && !keep;
  const size_t width = redrawn ? console_.terminal_columns_ - 1 : std::string::npos;
  const double seconds = watch_.seconds() - discounted_;
  std::optional<double> rate;
  if (is_as_tqdm_ && !keep) rate = smoothed_rate(done, seconds);
  const auto line = [&](size_t room) {
    return format_progress(title_, done, total, seconds, unit_, detail, room, done_before_, rate);
  };
  console_.draw_bar(line(width), keep);
  if (console_.log != nullptr) console_.record(line(std::string::npos));
}

void ProgressBar::draw_as_tqdm() {
  is_as_tqdm_ = true;
  next_draw_ = kRedrawSeconds;
}

double ProgressBar::smoothed_rate(int64_t done, double seconds) {
  constexpr double kKept = 0.7;
  const Span now{static_cast<double>(done - done_before_), seconds};
  const Span before = std::exchange(drawn_, now);
  smoothed_ = {kKept * smoothed_.steps + now.steps - before.steps,
               kKept * smoothed_.seconds + now.seconds - before.seconds};
  return smoothed_.steps / std::max(smoothed_.seconds, 1e-9);
}

}  // namespace hotrow
