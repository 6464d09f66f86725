#pragma once

#include <algorithm>
#include <functional>
#include <vector>

namespace hotrow {

/// A graph: the work that a capture saw on its streams, and what each piece has to wait for.
class RecordedWork {
 public:
  /// The pieces that a stream's next one, or an event, comes after.
  using Frontier = std::vector<size_t>;

  void add(std::function<void()> work, bool is_forked, Frontier& frontier) {
    pieces_.push_back({std::move(work), is_forked, frontier});
    frontier = {pieces_.size() - 1};
  }

  /// Whether all pieces come before `end`, as CUDA demands when a capture ends.
  bool is_joined(const Frontier& end) const {
    std::vector<bool> is_done(pieces_.size());
    for (const size_t piece : end) visit(piece, is_done, [](const Piece& /*piece*/) {});
    return std::ranges::all_of(is_done, std::identity());
  }

  /// The work of forked streams goes either as early or as late as it may, so that between them two
  /// runs show a missing wait on either side.
  void run(bool forks_first) const {
    std::vector<bool> is_done(pieces_.size());
    for (const bool forked : {forks_first, !forks_first}) {
      for (size_t i = 0; i < pieces_.size(); ++i) {
        if (pieces_[i].is_forked == forked) visit(i, is_done, [](const Piece& due) { due.work(); });
      }
    }
  }

 private:
  struct Piece {
    std::function<void()> work;
    bool is_forked;
    Frontier after;
  };

  void visit(size_t piece, std::vector<bool>& is_done, void (*action)(const Piece&)) const {
    if (is_done[piece]) return;
    is_done[piece] = true;
    for (const size_t earlier : pieces_[piece].after) visit(earlier, is_done, action);
    action(pieces_[piece]);
  }

  std::vector<Piece> pieces_;
};

}  // namespace hotrow
