#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace hotrow {

/// A saved model, ready to score. Failures throw a std::runtime_error that names the cause and the
/// remedy. Any number of threads may call it at once, and share one copy of the weights.
class Predictor {
 public:
  /// Missing, a number, or text as a file would have it: "Oslo", "2024-03-31", "new|sale".
  using Value = std::variant<std::monostate, std::int64_t, double, std::string_view>;
  /// Values by the names of their columns.
  using Context = std::vector<std::pair<std::string_view, Value>>;

  /// `model` is a run's or a model's directory. `options` are those of `hotrow predict` for the
  /// device and the memory, such as "--threads=1".
  explicit Predictor(const std::filesystem::path& model,
                     const std::vector<std::string>& options = {});
  Predictor(Predictor&& other) noexcept;
  Predictor& operator=(Predictor&& other) noexcept;
  ~Predictor();

  /// A row has a value for each, in this order.
  const std::vector<std::string>& columns() const;
  const std::vector<std::string>& labels() const;
  /// What it predicts of a row: each label, but LABEL=CLASS for each class of a multiclass one.
  const std::vector<std::string>& outputs() const;

  /// Takes rows end to end, and gives each row's outputs() in the same way: probabilities, or a
  /// regression's values.
  std::vector<double> predict(std::span<const Value> rows);
  /// The same where some columns have one value for all rows, as a user's have for candidates.
  /// Those are read and looked up once. Each row has the other columns(), in their order.
  std::vector<double> predict(const Context& context, std::span<const Value> rows);
  /// The same for the rows of a file that `hotrow predict` reads.
  std::vector<double> predict_file(const std::filesystem::path& data);
  /// Says in which columns the rows that were scored since the last call of this are unlike the
  /// training data. Of the files, it keeps the last 100 warnings.
  std::vector<std::string> take_warnings();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hotrow
