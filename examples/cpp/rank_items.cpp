// Scores some items in one context: rank_items RUN item_id 4 9 12 user_id=7 city=Oslo

#include <hotrow/predictor.h>

#include <iomanip>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc < 4) throw std::runtime_error("Usage: rank_items RUN COLUMN ITEM... COLUMN=VALUE...");
  hotrow::Predictor model(argv[1]);
  const std::span arguments(argv + 3, argv + argc);

  hotrow::Predictor::Context context;
  for (const std::string& column : model.columns()) {
    if (column == argv[2]) continue;
    context.emplace_back(column, std::monostate());  // Missing, unless an argument has it.
    for (const std::string_view argument : arguments) {
      if (argument.starts_with(column + "="))
        context.back().second = argument.substr(column.size() + 1);
    }
  }
  std::vector<hotrow::Predictor::Value> items;
  for (const std::string_view argument : arguments) {
    if (argument.find('=') == argument.npos) items.emplace_back(argument);
  }
  for (const double score : model.predict(context, items))
    std::cout << std::setprecision(9) << score << '\n';
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
