#ifndef TFDATA_EXT_KERNELS_CORE_BASE_MESSAGE_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_MESSAGE_H_

// What Python has planned, as `_base/message.py` writes it. Saved graphs hold
// these, so a field keeps its name and its meaning.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tfdata_ext {

// An integer, bytes, a list, or fields by name. Asking for another kind, or for
// a field that is missing, throws. One thread at a time may read it.
class Message {
 public:
  // From Bencode, in which a real number is the eight bytes of a double.
  static Message Parse(std::string_view encoded);

  // With no fields yet.
  Message() = default;
  Message(int64_t integer) : kind_(kInteger), integer_(integer) {}
  Message(std::string text) : kind_(kText), text_(std::move(text)) {}
  template <typename Item>
  Message(const std::vector<Item>& items)
      : kind_(kList), items_(items.begin(), items.end()) {}
  Message& Set(std::string name, Message value);

  int64_t Integer() const;
  double Real() const;
  const std::string& Text() const;
  const std::vector<Message>& List() const;

  const Message& operator[](std::string_view name) const;
  // These are for optional fields. A missing list is empty.
  const Message* Find(std::string_view name) const;
  bool Flag(std::string_view name) const { return Integer(name, 0) != 0; }
  int64_t Integer(std::string_view name, int64_t otherwise) const;
  const std::vector<Message>& List(std::string_view name) const;
  std::vector<int64_t> Integers(std::string_view name) const;

  // A field that nothing has asked for is from a later release, and passing
  // over it would give wrong values. So a new field needs no new version.
  void CheckAllRead() const;

 private:
  enum Kind { kInteger, kText, kList, kFields };

  static Message Take(std::string_view* encoded, int depth);
  void Expect(Kind kind) const;

  Kind kind_ = kFields;
  int64_t integer_ = 0;
  std::string text_;
  std::vector<Message> items_;
  // If it is a field.
  std::string name_;
  mutable bool is_read_ = false;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_MESSAGE_H_
