#pragma once

#include <array>
#include <string>

#include "base/file.h"

// Another program can cut or rewrite a file while it is mapped, as numpy.save and cp do. Reading a
// page that is gone raises SIGBUS. With a FileWatch on the mapping that becomes an exception.
// Without one the process still dies of the signal, but names the file first.

namespace hotrow {

struct KnownMapping;

/// For MappedFile alone, which calls these after mapping and before unmapping.
void note_mapping(std::span<const std::byte> bytes, const std::string& name);
void forget_mapping(std::span<const std::byte> bytes);

/// While it lives, a mapped file that has been cut reads as zeros. Its owner must therefore call
/// require_unchanged() between reading bytes and using them. The file must outlive it.
class FileWatch {
 public:
  explicit FileWatch(const MappedFile& file);
  FileWatch(const FileWatch&) = delete;
  ~FileWatch();

  /// Throws a DataError if the file was cut, or if a few stretches spread over it have changed. It
  /// makes no system call, and any thread may call it.
  void require_unchanged() const;

 private:
  std::string_view stretch(size_t number) const;

  std::string_view text_;
  KnownMapping* mapping_;  ///< Null for an empty file.
  std::array<std::string, 4> stretches_;
};

}  // namespace hotrow
