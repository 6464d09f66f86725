#pragma once

#include "data/table/table_file.h"
#include "data/table/text_header.h"

namespace hotrow {

/// Splits whole lines of `file`, from `first_line` on, into rows and cells. Blank rows and repeats
/// of the header are left out.
RowBlock split_text(std::string_view text, int64_t first_line, const std::string& file,
                    const TextHeader& header, const Selection& selection);

/// Whether each line of this text is a row, and a quote counts only if it encloses a whole field.
bool reads_by_lines(std::string_view text, const TextHeader& header, const Selection& selection);

[[noreturn]] void refuse_long_line(const std::string& file, int64_t line);

}  // namespace hotrow
