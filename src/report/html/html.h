#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <type_traits>

namespace hotrow {

/// Markup. Text gets into it only by being escaped.
class Html {
 public:
  Html() = default;

  /// `pattern` is markup. Its arguments are numbers, other Html, or text.
  template <size_t Size, class... Args>
  explicit Html(const char (&pattern)[Size], const Args&... args)
      : markup_(fmt::format(fmt::runtime(pattern), inserted(args)...)) {}

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }
  const std::string& markup() const { return markup_; }
  bool empty() const { return markup_.empty(); }

 private:
  static std::string inserted(std::string_view text);
  static const std::string& inserted(const Html& html) { return html.markup_; }
  template <class T>
    requires std::is_arithmetic_v<T>
  static T inserted(T number) {
    return number;
  }

  std::string markup_;
};

/// The colour of the run with this number, for CSS.
std::string colour_of(size_t run);
Html swatch(size_t run);
/// A titled part of the page. Without `content` it says `if_empty`.
Html card(std::string_view title, std::string_view remark, const Html& content,
          std::string_view if_empty);
/// The whole document, which loads nothing and runs no script.
std::string whole_page(std::string_view title, const Html& body);

}  // namespace hotrow
