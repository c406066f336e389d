#ifndef TFDATA_EXT_KERNELS_CORE_BASE_STRING_INDEX_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_STRING_INDEX_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tfdata_ext {

// Numbers distinct tokens from 0, in the order in which they are added.
class StringIndex {
 public:
  // `missing` is what a look-up gives for a token that has not been added.
  explicit StringIndex(uint32_t missing);

  // The token's id, which is new if the token is.
  uint32_t Add(std::string_view token);
  // The token's id, or `missing`.
  uint32_t Find(std::string_view token) const;
  // Find, for the `count` tokens that `edges` marks in padded text.
  void FindAll(const char* text, const uint32_t* edges, size_t count,
               uint32_t* ids) const;

  // Add and Find for up to kGroup tokens, whose waits for memory overlap.
  static constexpr size_t kGroup = 64;
  void AddGroup(const std::string_view* tokens, size_t count, uint32_t* ids);
  void FindGroup(const std::string_view* tokens, size_t count,
                 uint32_t* ids) const;

  // Makes room for this many tokens, of this many bytes together.
  void Reserve(size_t count, size_t bytes);

  size_t text_bytes() const { return text_.size(); }
  size_t size() const { return offsets_.size() - 1; }
  std::string_view token(uint32_t id) const {
    return {text_.data() + offsets_[id], offsets_[id + 1] - offsets_[id]};
  }

 private:
  // Most words fit in their slot, so a look-up touches one cache line. A longer
  // token's slot holds its hash.
  struct Slot {
    uint64_t head = 0;
    uint32_t tail = 0;  // Its top byte is never 0 in a slot that is taken.
    uint32_t id = 0;
  };

  static Slot PaddedKey(std::string_view token);
  static Slot Key(std::string_view token);
  // The index of the token's slot, or of the free one where it would go.
  size_t Probe(Slot key, std::string_view token) const;
  size_t Home(Slot key) const;
  // Makes the keys, and asks for the memory that probing for them will read.
  void PrepareGroup(const std::string_view* tokens, size_t count,
                    Slot* keys) const;
  uint32_t Insert(Slot key, std::string_view token);
  void MakeRoom(size_t count);

  Slot free_slot_;
  std::vector<Slot> slots_;
  std::string text_;
  std::vector<size_t> offsets_ = {0};
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_STRING_INDEX_H_
