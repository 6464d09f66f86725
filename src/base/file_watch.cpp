#include "base/file_watch.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>

#include "base/error.h"
#include "base/text.h"

namespace hotrow {

/// A signal handler walks the list of these, so it has no lock, and entries are used again rather
/// than freed.
struct KnownMapping {
  std::atomic<bool> is_taken = true;
  std::atomic<const std::byte*> begin = nullptr;  ///< Set last, and null while the entry is free.
  std::atomic<size_t> size = 0;
  std::atomic<int> watches = 0;
  std::atomic<bool> is_cut = false;
  std::string complaint;
  KnownMapping* next = nullptr;
};

namespace {

std::atomic<KnownMapping*> known_mappings = nullptr;
struct sigaction earlier_bus_action;

KnownMapping* mapping_at(const void* address) {
  for (KnownMapping* mapping = known_mappings; mapping != nullptr; mapping = mapping->next) {
    const std::byte* begin = mapping->begin;
    if (begin != nullptr && address >= begin && address < begin + mapping->size) return mapping;
  }
  return nullptr;
}

KnownMapping& unused_mapping() {
  for (KnownMapping* mapping = known_mappings; mapping != nullptr; mapping = mapping->next) {
    if (!mapping->is_taken && !mapping->is_taken.exchange(true)) return *mapping;
  }
  auto* mapping = new KnownMapping{.next = known_mappings};
  while (!known_mappings.compare_exchange_weak(mapping->next, mapping)) {
  }
  return *mapping;
}

bool replace_by_zeros(KnownMapping& mapping) {
  mapping.is_cut = true;
  return mmap(const_cast<std::byte*>(mapping.begin.load()), mapping.size, PROT_READ,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

void on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  const int saved_errno = errno;
  // One that a program sent has no address.
  const bool is_fault = info->si_code > 0;
  KnownMapping* mapping = is_fault ? mapping_at(info->si_addr) : nullptr;
  if (mapping == nullptr || mapping->watches == 0 || !replace_by_zeros(*mapping)) {
    if (mapping != nullptr) {
      for (const std::string_view part :
           {{"error: "}, std::string_view(mapping->complaint), {"\n"}})
        if (write(STDERR_FILENO, part.data(), part.size()) < 0) break;
    }
    // A fault comes again on return, and then goes to whoever had the signal before.
    sigaction(signal, &earlier_bus_action, nullptr);
    if (!is_fault) raise(signal);
  }
  errno = saved_errno;
}

void take_bus_errors() {
  static std::atomic<bool> is_taken = false;
  if (is_taken.exchange(true)) return;
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGBUS, &action, &earlier_bus_action);
}

}  // namespace

void note_mapping(std::span<const std::byte> bytes, const std::string& name) {
  take_bus_errors();
  KnownMapping& mapping = unused_mapping();
  mapping.complaint = fmt::format(
      "{}: the file was cut short or overwritten while hotrow was reading it, or its disk failed. "
      "Start again once it is whole. To replace a file that is in use, write the new one under "
      "another name and rename it.",
      printable(name));
  mapping.is_cut = false;
  mapping.size = bytes.size();
  mapping.begin = bytes.data();
}

void forget_mapping(std::span<const std::byte> bytes) {
  KnownMapping* mapping = mapping_at(bytes.data());
  mapping->begin = nullptr;
  mapping->is_taken = false;
}

FileWatch::FileWatch(const MappedFile& file)
    : text_(file.text()), mapping_(mapping_at(text_.data())) {
  if (mapping_ == nullptr) return;
  ++mapping_->watches;
  for (size_t i = 0; i < stretches_.size(); ++i) stretches_[i] = stretch(i);
}

FileWatch::~FileWatch() {
  if (mapping_ != nullptr) --mapping_->watches;
}

std::string_view FileWatch::stretch(size_t number) const {
  const size_t length = std::min<size_t>(text_.size(), 512);
  // The last one ends with the file, so reading it finds any cut.
  return text_.substr((text_.size() - length) * number / (stretches_.size() - 1), length);
}

void FileWatch::require_unchanged() const {
  if (mapping_ == nullptr) return;
  bool is_same = true;
  for (size_t i = 0; i < stretches_.size(); ++i) is_same &= stretch(i) == stretches_[i];
  if (!is_same || mapping_->is_cut) throw DataError("{}", mapping_->complaint);
}

}  // namespace hotrow
