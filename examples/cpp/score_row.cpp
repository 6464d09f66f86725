// Scores one row: score_row RUN city=Oslo price=12.5

#include <hotrow/predictor.h>

#include <iomanip>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc < 2) throw std::runtime_error("Usage: score_row RUN COLUMN=VALUE...");
  hotrow::Predictor model(argv[1]);

  std::vector<hotrow::Predictor::Value> row;
  for (const std::string& column : model.columns()) {
    row.emplace_back();  // Missing, unless an argument has it.
    for (const std::string_view argument : std::span(argv + 2, argv + argc)) {
      if (argument.starts_with(column + "=")) row.back() = argument.substr(column.size() + 1);
    }
  }
  const std::vector<double> probabilities = model.predict(row);
  for (size_t i = 0; i < probabilities.size(); ++i)
    std::cout << model.labels()[i] << ": " << std::setprecision(9) << probabilities[i] << '\n';
  for (const std::string& warning : model.take_warnings())
    std::cerr << "warning: " << warning << '\n';
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
