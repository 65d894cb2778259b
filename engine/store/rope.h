#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "engine/core/assertion.h"
#include "engine/memory/pager.h"

namespace tensoryard {

// Replaces a range of a rope's bytes with some pieces.
template <typename Piece>
struct Splice {
  std::int64_t added_bytes() const {
    std::int64_t bytes = 0;
    for (const Piece& piece : pieces) bytes += piece.bytes;
    return bytes;
  }

  ByteRange range;
  absl::InlinedVector<Piece, 1> pieces;
};

// An immutable sequence of bytes, as a list of the pieces that hold them. The list is kept in
// leaves, and a changed rope shares with the old one every leaf that the change did not touch.
//
// A Piece has a positive size `bytes`, a method `Part(range)`, and a method `Continues(before)`
// that says whether the two can be one piece.
template <typename Piece>
class Rope {
 public:
  Rope() = default;
  // Makes a rope of exactly these pieces, without merging one that continues another.
  explicit Rope(std::span<const Piece> pieces) {
    for (std::size_t first = 0; first < pieces.size(); first += kFullLeaf) {
      const std::span some = pieces.subspan(first, std::min(kFullLeaf, pieces.size() - first));
      Leaf leaf = {size(), size(), std::make_shared<const Pieces>(some.begin(), some.end())};
      for (const Piece& piece : some) leaf.end += piece.bytes;
      leaves_.push_back(std::move(leaf));
    }
  }

  std::int64_t size() const { return leaves_.empty() ? 0 : leaves_.back().end; }

  // Calls `visit(position, piece)` in order, for the pieces cut to the range.
  template <typename Visitor>
  void ForEach(ByteRange range, Visitor visit) const {
    for (auto leaf = LeafAt(range.begin); leaf != leaves_.end() && leaf->begin < range.end; ++leaf)
      VisitLeaf(*leaf, range, visit);
  }

  // Returns the rest of the piece that holds the byte at `position`, starting with that byte.
  Piece From(std::int64_t position) const {
    TY_ASSERT(position >= 0 && position < size());
    const Leaf& leaf = *LeafAt(position);
    position -= leaf.begin;
    auto piece = leaf.pieces->begin();
    for (; position >= piece->bytes; ++piece) position -= piece->bytes;
    return piece->Part({position, piece->bytes});
  }

  // Returns the rope with the splices applied. Their ranges must ascend and not overlap.
  Rope Spliced(std::span<const Splice<Piece>> splices) const {
    Builder builder;
    std::int64_t position = 0;
    for (const Splice<Piece>& splice : splices) {
      TY_ASSERT((ByteRange{position, size()}.Contains(splice.range)));
      CopyTo(builder, {position, splice.range.begin});
      for (const Piece& piece : splice.pieces) builder.Add(piece);
      position = splice.range.end;
    }
    CopyTo(builder, {position, size()});
    return std::move(builder).Finish();
  }

  // Returns, in order, the pieces in the leaves that `other` does not share.
  std::vector<Piece> PiecesApartFrom(const Rope& other) const {
    std::vector<const Pieces*> theirs;
    theirs.reserve(other.leaves_.size());
    for (const Leaf& leaf : other.leaves_) theirs.push_back(leaf.pieces.get());
    std::ranges::sort(theirs);
    std::vector<Piece> pieces;
    for (const Leaf& leaf : leaves_) {
      if (!std::ranges::binary_search(theirs, leaf.pieces.get()))
        pieces.insert(pieces.end(), leaf.pieces->begin(), leaf.pieces->end());
    }
    return pieces;
  }

 private:
  using Pieces = std::vector<Piece>;
  static constexpr std::size_t kFullLeaf = 128;

  struct Leaf {
    std::int64_t begin;
    std::int64_t end;
    std::shared_ptr<const Pieces> pieces;
  };

  // Builds a rope, merging neighbouring leaves that fit in one so that the leaves stay few.
  class Builder {
   public:
    void Add(const Piece& piece) {
      if (open_.empty() && !leaves_.empty() && leaves_.back().pieces->size() < kFullLeaf) {
        open_ = *leaves_.back().pieces;
        leaves_.pop_back();
      }
      if (!open_.empty() && piece.Continues(open_.back())) {
        open_.back().bytes += piece.bytes;
      } else {
        if (open_.size() == kFullLeaf) CloseLeaf();
        open_.push_back(piece);
      }
      size_ += piece.bytes;
    }

    void Share(const Leaf& leaf) {
      if (!open_.empty() && open_.size() + leaf.pieces->size() <= kFullLeaf) {
        for (const Piece& piece : *leaf.pieces) Add(piece);
        return;
      }
      CloseLeaf();
      leaves_.push_back({size_, size_ + leaf.end - leaf.begin, leaf.pieces});
      size_ = leaves_.back().end;
    }

    Rope Finish() && {
      CloseLeaf();
      Rope rope;
      rope.leaves_ = std::move(leaves_);
      return rope;
    }

   private:
    void CloseLeaf() {
      if (open_.empty()) return;
      leaves_.push_back({leaves_.empty() ? 0 : leaves_.back().end, size_,
                         std::make_shared<const Pieces>(std::exchange(open_, {}))});
    }

    std::vector<Leaf> leaves_;
    Pieces open_;
    std::int64_t size_ = 0;
  };

  auto LeafAt(std::int64_t position) const {
    return std::ranges::upper_bound(leaves_, position, {}, &Leaf::end);
  }

  template <typename Visitor>
  static void VisitLeaf(const Leaf& leaf, ByteRange range, Visitor& visit) {
    std::int64_t position = leaf.begin;
    for (auto piece = leaf.pieces->begin(); piece != leaf.pieces->end() && position < range.end;
         position += piece++->bytes) {
      const ByteRange common = {std::max(position, range.begin),
                                std::min(position + piece->bytes, range.end)};
      if (common.size() > 0) visit(common.begin, piece->Part(common.Shifted(-position)));
    }
  }

  void CopyTo(Builder& builder, ByteRange range) const {
    const auto add = [&](std::int64_t /*position*/, const Piece& piece) { builder.Add(piece); };
    for (auto leaf = LeafAt(range.begin); leaf != leaves_.end() && leaf->begin < range.end;
         ++leaf) {
      if (range.Contains({leaf->begin, leaf->end})) {
        builder.Share(*leaf);
      } else {
        VisitLeaf(*leaf, range, add);
      }
    }
  }

  std::vector<Leaf> leaves_;
};

}  // namespace tensoryard
