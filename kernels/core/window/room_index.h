#ifndef TFDATA_EXT_KERNELS_CORE_WINDOW_ROOM_INDEX_H_
#define TFDATA_EXT_KERNELS_CORE_WINDOW_ROOM_INDEX_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/core/base/limits.h"

namespace tfdata_ext {

// The room that is left in each of a line of places, searched in logarithmic
// time, so that any number of rows can be open.
class RoomIndex {
 public:
  // All places start vacant.
  explicit RoomIndex(int64_t least_places = 1) {
    while (places_ < least_places) places_ *= 2;
    nodes_.resize(2 * places_);
  }

  int64_t places() const { return places_; }
  int64_t most_room() const { return nodes_[1].most; }

  void Set(int64_t place, int64_t room) { Update(place, {room, room}); }
  void Vacate(int64_t place) { Update(place, {}); }

  // Only if some place has that much.
  int64_t FirstWithRoom(int64_t room) const {
    return First([&](const Node& node) { return node.most >= room; });
  }
  // The first of them. Only if some place is taken.
  int64_t Fullest() const {
    return First(
        [&](const Node& node) { return node.least == nodes_[1].least; });
  }

 private:
  // The extremes of the places below it. Node n has the children 2n and 2n + 1.
  struct Node {
    int64_t least = kInt64Max;
    int64_t most = -1;
  };

  void Update(int64_t place, Node leaf) {
    int64_t n = places_ + place;
    nodes_[n] = leaf;
    while ((n /= 2) > 0) {
      const Node &left = nodes_[2 * n], &right = nodes_[2 * n + 1];
      nodes_[n] = {std::min(left.least, right.least),
                   std::max(left.most, right.most)};
    }
  }

  template <typename Holds>
  int64_t First(Holds holds) const {
    int64_t n = 1;
    while (n < places_) n = 2 * n + !holds(nodes_[2 * n]);
    return n - places_;
  }

  int64_t places_ = 1;
  std::vector<Node> nodes_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_WINDOW_ROOM_INDEX_H_
