#ifndef TFDATA_EXT_KERNELS_CORE_WINDOW_PACKER_H_
#define TFDATA_EXT_KERNELS_CORE_WINDOW_PACKER_H_

// Which sequences go into which rows. No token is touched here, so that the
// caller copies each only once.

#include <algorithm>
#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "kernels/core/window/room_index.h"

namespace tfdata_ext {

struct Packing {
  int64_t length;  // Of a row, from 1 to the largest int32.
  bool split;
  int64_t open_rows;  // Positive. With `split`, only one row is open.
};

// Out of line, so that it is vectorized whatever the flags of its caller.
void NumberSegment(int32_t id, int32_t length, int32_t* segment_ids,
                   int32_t* positions);

// A `Place` is the caller's way to find a segment's tokens again.
template <typename Place>
class Packer {
 public:
  struct Segment {
    Place place;
    int64_t length;
  };

  struct Row {
    // Writes `length` numbers to each, of which those past the tokens are 0.
    void Number(int64_t length, int32_t* segment_ids,
                int32_t* positions) const {
      int32_t id = 0;
      for (const Segment& segment : segments) {
        NumberSegment(++id, segment.length, segment_ids, positions);
        segment_ids += segment.length;
        positions += segment.length;
      }
      std::fill_n(segment_ids, length - tokens, 0);
      std::fill_n(positions, length - tokens, 0);
    }

    void Append(Segment segment) {
      tokens += segment.length;
      segments.push_back(std::move(segment));
    }

    std::vector<Segment> segments;
    int64_t tokens = 0;
  };

  explicit Packer(const Packing& packing) : packing_(packing) {}

  // Takes a segment from the front of `length` tokens, and returns its length.
  // That is all of them without `split`, where they must fit in a row. `length`
  // is positive. At most one row becomes ready.
  int64_t Add(Place place, int64_t length) {
    if (packing_.split) return AddToEnd(std::move(place), length);
    if (rooms_.most_room() < length) {
      if (open_count_ == packing_.open_rows) Send(rooms_.Fullest());
      Open({});
    }
    const int64_t first = rooms_.FirstWithRoom(length);
    open_[first].Append({std::move(place), length});
    rooms_.Set(first, packing_.length - open_[first].tokens);
    return length;
  }

  // Makes the open rows ready, oldest first.
  void Finish() {
    for (size_t i = 0; i < open_.size(); ++i) {
      if (open_[i].tokens > 0) Send(i);
    }
    open_.clear();
  }

  const std::deque<Row>& ready() const { return ready_; }
  void Pop(int64_t rows) {
    ready_.erase(ready_.begin(), ready_.begin() + rows);
  }

  // The whole state: the ready rows, and then the open ones.
  std::vector<const Row*> Rows() const {
    std::vector<const Row*> rows;
    for (const Row& row : ready_) rows.push_back(&row);
    for (const Row& row : open_) {
      if (row.tokens > 0) rows.push_back(&row);
    }
    return rows;
  }

  // Gives a new packer the `rows` of another, of which the first `ready` were
  // ready. False for rows that are no state.
  bool Restore(std::vector<Row> rows, int64_t ready) {
    const int64_t open = static_cast<int64_t>(rows.size()) - ready;
    if (ready < 0 || open < 0 ||
        open > (packing_.split ? 1 : packing_.open_rows)) {
      return false;
    }
    for (Row& row : rows) {
      const bool is_ready = ready-- > 0;
      const bool needs_room = packing_.split && !is_ready;
      if (row.tokens < 1 || row.tokens > packing_.length - needs_room) {
        return false;
      }
      is_ready ? ready_.push_back(std::move(row)) : Open(std::move(row));
    }
    return true;
  }

 private:
  int64_t AddToEnd(Place place, int64_t length) {
    if (open_.empty()) Open({});
    Row& row = open_.back();
    length = std::min(length, packing_.length - row.tokens);
    row.Append({std::move(place), length});
    if (row.tokens == packing_.length) {
      Send(0);
      open_.clear();
    }
    return length;
  }

  void Open(Row row) {
    if (static_cast<int64_t>(open_.size()) == rooms_.places()) CloseGaps();
    row.segments.reserve(last_segment_count_);
    rooms_.Set(open_.size(), packing_.length - row.tokens);
    open_.push_back(std::move(row));
    ++open_count_;
  }

  void Send(int64_t index) {
    last_segment_count_ = open_[index].segments.size();
    ready_.push_back(std::exchange(open_[index], {}));
    rooms_.Vacate(index);
    --open_count_;
  }

  void CloseGaps() {
    open_.erase(std::remove_if(open_.begin(), open_.end(),
                               [](const Row& row) { return row.tokens == 0; }),
                open_.end());
    rooms_ = RoomIndex(2 * open_.size());
    for (size_t i = 0; i < open_.size(); ++i) {
      rooms_.Set(i, packing_.length - open_[i].tokens);
    }
  }

  Packing packing_;
  std::deque<Row> ready_;
  // Oldest first. A row that was sent leaves an empty one as a gap.
  std::vector<Row> open_;
  int64_t open_count_ = 0;
  RoomIndex rooms_;  // Of `open_`. Only whole sequences are placed by it.
  size_t last_segment_count_ = 0;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_WINDOW_PACKER_H_
