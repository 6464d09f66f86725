#include "serve/score_file.h"

#include <arrow/array.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/compute/cast.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <fmt/format.h>
#include <parquet/arrow/writer.h>
#include <unistd.h>

#include <cmath>

#include "base/console.h"
#include "base/error.h"
#include "base/text.h"
#include "data/table/cell.h"

namespace hotrow {
namespace {

struct ScoreColumns {
  Path path;
  std::vector<std::string> names;
  size_t predictions;

  void check(const arrow::Status& status) const {
    if (!status.ok())
      throw DataError("{}: cannot be written: {}. Check that its disk has room.", path.native(),
                      status.message());
  }
  template <class T>
  T check(arrow::Result<T> result) const {
    check(result.status());
    return std::move(result).ValueUnsafe();
  }

  std::shared_ptr<arrow::Array> key_as(const ScoreFile::Keys& keys, size_t key,
                                       const std::shared_ptr<arrow::DataType>& type) const {
    if (keys[key]->type()->Equals(type)) return keys[key];
    const auto result = arrow::compute::Cast(*keys[key], type);
    if (result.ok()) return *result;
    throw DataError(
        "{}: the key {} has values of type {}, which cannot be written as {}. Give it one type in "
        "all files, and write Parquet.",
        path.native(), quote(names[key]), keys[key]->type()->ToString(), type->ToString());
  }
};

bool is_formula(std::string_view text) {
  const std::string_view bare = trimmed(text);
  if (bare.size() < 2 || std::string_view("=+-@").find(bare[0]) == std::string_view::npos)
    return false;
  const bool has_sign = bare[0] == '+' || bare[0] == '-';
  return !has_sign || (bare.find_first_not_of("0123456789.,%", 1) != std::string_view::npos &&
                       !read_cell(bare, {}).is_number());
}

class TextScores final : public ScoreFile {
 public:
  TextScores(ScoreColumns columns, char separator, bool escapes_formulas)
      : columns_(std::move(columns)),
        output_(columns_.path),
        separator_(separator),
        escapes_formulas_(escapes_formulas) {
    for (const std::string& name : columns_.names) add_text(name);
    text_.back() = '\n';
  }

  void append(const Keys& keys, std::span<const double> predictions) override {
    Keys texts;
    for (size_t key = 0; key < keys.size(); ++key)
      texts.push_back(columns_.key_as(keys, key, arrow::utf8()));
    const size_t rows =
        keys.empty() ? predictions.size() / columns_.predictions : keys.front()->length();
    for (size_t row = 0; row < rows; ++row) {
      for (const auto& key : texts) {
        const auto& values = static_cast<const arrow::StringArray&>(*key);
        add_text(values.IsValid(row) ? values.GetView(row) : "");
      }
      for (const double prediction :
           predictions.subspan(row * columns_.predictions, columns_.predictions)) {
        if (!std::isnan(prediction))
          fmt::format_to(std::back_inserter(text_), "{:.9g}", prediction);
        // Readers pass over an empty line.
        if (std::isnan(prediction) && columns_.names.size() == 1) text_ += "\"\"";
        text_ += separator_;
      }
      text_.back() = '\n';
    }
    output_.file().append(text_);
    text_.clear();
  }

  void commit() override {
    output_.file().append(text_);
    output_.commit();
  }

 private:
  void add_text(std::string_view text) {
    // With all separators, since a spreadsheet splits by its own.
    const bool needs_quotes =
        text.find_first_of(",;\t\"\r\n") != std::string_view::npos || trimmed(text) != text;
    if (needs_quotes) text_ += '"';
    if (escapes_formulas_ && is_formula(text)) {
      text_ += '\'';
      ++escaped_;
    }
    for (const char letter : text) text_.append(letter == '"' ? 2 : 1, letter);
    if (needs_quotes) text_ += '"';
    text_ += separator_;
  }

  ScoreColumns columns_;
  AtomicFile output_;
  char separator_;
  bool escapes_formulas_;
  std::string text_;
};

class ParquetScores final : public ScoreFile {
 public:
  explicit ParquetScores(ScoreColumns columns)
      : columns_(std::move(columns)), output_(columns_.path) {}

  void append(const Keys& keys, std::span<const double> predictions) override {
    if (!writer_) open(keys);
    Keys arrays;
    for (size_t key = 0; key < keys.size(); ++key)
      arrays.push_back(columns_.key_as(keys, key, schema_->field(static_cast<int>(key))->type()));
    for (size_t label = 0; label < columns_.predictions; ++label) {
      arrow::DoubleBuilder builder;
      for (size_t i = label; i < predictions.size(); i += columns_.predictions)
        columns_.check(std::isnan(predictions[i]) ? builder.AppendNull()
                                                  : builder.Append(predictions[i]));
      arrays.push_back(columns_.check(builder.Finish()));
    }
    const auto batch = arrow::RecordBatch::Make(schema_, arrays.back()->length(), arrays);
    if (!batch->ValidateFull().ok())
      throw DataError("{}: a key is not UTF-8, which Parquet needs. Save the data as UTF-8.",
                      columns_.path.native());
    columns_.check(writer_->WriteRecordBatch(*batch));
  }

  void commit() override {
    if (!writer_) open({});
    columns_.check(writer_->Close());
    columns_.check(sink_->Close());
    output_.commit();
  }

 private:
  /// Keys keep the types of the first rows.
  void open(const Keys& keys) {
    arrow::FieldVector fields;
    for (size_t i = 0; i < columns_.names.size(); ++i) {
      const bool is_key = i + columns_.predictions < columns_.names.size();
      fields.push_back(arrow::field(columns_.names[i], !is_key        ? arrow::float64()
                                                       : keys.empty() ? arrow::utf8()
                                                                      : keys[i]->type()));
    }
    schema_ = arrow::schema(fields);
    sink_ = columns_.check(arrow::io::FileOutputStream::Open(dup(output_.file().descriptor())));
    writer_ = columns_.check(parquet::arrow::FileWriter::Open(
        *schema_, arrow::default_memory_pool(), sink_,
        parquet::WriterProperties::Builder().compression(arrow::Compression::SNAPPY)->build(),
        parquet::ArrowWriterProperties::Builder().store_schema()->build()));
  }

  ScoreColumns columns_;
  AtomicFile output_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<arrow::io::FileOutputStream> sink_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
};

}  // namespace

std::unique_ptr<ScoreFile> ScoreFile::create(const Path& path, std::vector<std::string> keys,
                                             const Labels& labels, bool escapes_formulas) {
  for (const std::string& key : keys) {
    if (std::ranges::count(keys, key) > 1)
      throw OptionError("--keys has {} twice. Give it once.", quote(key));
  }
  const std::vector<std::string> given = keys;
  for (int64_t i = 0; i < labels.size(); ++i) {
    const char* suffix = labels[i].predicts_probabilities() ? "_probability" : "_prediction";
    for (const std::string& name : labels[i].prediction_names())
      keys.push_back(std::ranges::count(given, lower_case(name), lower_case) > 0 ? name + suffix
                                                                                 : name);
  }
  ScoreColumns columns{path, std::move(keys), static_cast<size_t>(labels.outputs())};
  const std::string extension = lower_case(path.extension().native());
  if (path == "-" || extension == ".gz" || extension == ".zst" || extension.starts_with(".xls") ||
      extension.starts_with(".json"))
    throw OptionError(
        "--output has {}, which is not a format that hotrow writes. Use .csv, .tsv or .parquet.",
        quote(path.native()));
  if (extension == ".parquet" || extension == ".pq")
    return std::make_unique<ParquetScores>(std::move(columns));
  return std::make_unique<TextScores>(std::move(columns), extension == ".tsv" ? '\t' : ',',
                                      escapes_formulas);
}

void ScoreFile::note_escapes(Console& console) const {
  if (escaped_ > 0) {
    console.say(
        "Note: a spreadsheet would run {} of the cells as formulas, so they start with an "
        "apostrophe. "
        "--escape_formulas=false keeps them as they are.",
        format_count(escaped_));
  }
}

void check_output(const Path& output, const std::vector<TableSource>& inputs, bool overwrite) {
  if (!std::filesystem::exists(output)) {
    File::temporary(std::filesystem::absolute(output).parent_path());
    return;
  }
  // A link such as /dev/stdout would be replaced, not written to.
  if (!std::filesystem::is_regular_file(std::filesystem::symlink_status(output)))
    throw OptionError("{} is not a plain file. Give --output the name of one.", output.native());
  for (const TableSource& file : inputs) {
    if (std::filesystem::is_regular_file(file.path) &&
        std::filesystem::equivalent(file.path, output))
      throw OptionError("{} is both --data and --output. Choose another --output.",
                        output.native());
  }
  if (overwrite) return;
  throw OptionError("{} already exists. Choose another --output, or add --overwrite.",
                    output.native());
}

}  // namespace hotrow
