#pragma once

#include "backtest/results.h"

namespace hotrow {

/// For a terminal: a table for each figure, with its error bars drawn in letters.
std::string backtest_to_text(const BacktestResults& results);
std::string backtest_to_json(const BacktestResults& results);
std::string backtest_to_html(const BacktestResults& results);

}  // namespace hotrow
