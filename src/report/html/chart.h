#pragma once

#include <vector>

#include "report/html/html.h"

namespace hotrow {

struct ChartPoint {
  double x = 0;
  double y = 0;
  double margin = 0;  ///< Its error bar reaches this far above and below it.
};

struct Series {
  enum Style { kLine, kDotted, kDashedAndDotted, kDots };

  size_t run = 0;
  std::string name;  ///< Shown under the pointer.
  Style style = kLine;
  std::vector<ChartPoint> points;
  std::string caption;  ///< Shown beside it, where its colour and style are not enough.
};

struct Chart {
  std::string x_title;
  std::string y_title;
  bool starts_at_zero = false;  ///< Of y. x does unless it has a diagonal.
  bool has_diagonal = false;    ///< Both axes then have one range.
  std::vector<Series> series;
  /// Both axes are logarithmic if the points span more than a factor of ten. All must be above 0.
  bool may_be_logarithmic = false;
};

/// As SVG. Empty if there is no point.
Html draw_chart(const Chart& chart);

}  // namespace hotrow
