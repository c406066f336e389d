#include "kernels/core/base/message.h"

#include <charconv>
#include <cstring>

#include "kernels/core/base/error.h"

namespace tfdata_ext {
namespace {

constexpr char kDamaged[] = "The plan is damaged.";
constexpr int kMaxDepth = 200;

bool TakeMark(std::string_view* encoded, char mark) {
  Require(!encoded->empty(), kDamaged);
  if (encoded->front() != mark) return false;
  encoded->remove_prefix(1);
  return true;
}

int64_t TakeInteger(std::string_view* encoded, char end) {
  int64_t value = 0;
  const char* const first = encoded->data();
  const auto result = std::from_chars(first, first + encoded->size(), value);
  encoded->remove_prefix(result.ptr - first);
  Require(result.ec == std::errc() && TakeMark(encoded, end), kDamaged);
  return value;
}

std::string TakeText(std::string_view* encoded) {
  const uint64_t size = TakeInteger(encoded, ':');
  Require(size <= encoded->size(), kDamaged);
  std::string text(encoded->substr(0, size));
  encoded->remove_prefix(size);
  return text;
}

}  // namespace

Message Message::Parse(std::string_view encoded) {
  Message message = Take(&encoded, 0);
  Require(encoded.empty(), kDamaged);
  return message;
}

Message Message::Take(std::string_view* encoded, int depth) {
  Require(depth < kMaxDepth, "The plan is nested too deeply.");
  if (TakeMark(encoded, 'i')) return TakeInteger(encoded, 'e');
  const bool is_list = TakeMark(encoded, 'l');
  if (!is_list && !TakeMark(encoded, 'd')) return TakeText(encoded);
  Message message;
  message.kind_ = is_list ? kList : kFields;
  while (!TakeMark(encoded, 'e')) {
    std::string name = is_list ? "" : TakeText(encoded);
    message.Set(std::move(name), Take(encoded, depth + 1));
  }
  return message;
}

Message& Message::Set(std::string name, Message value) {
  value.name_ = std::move(name);
  items_.push_back(std::move(value));
  return *this;
}

void Message::Expect(Kind kind) const {
  constexpr const char* kNames[] = {"an integer", "bytes", "a list", "fields"};
  Require(kind_ == kind, "The plan has ", kNames[kind_], " in \"", name_,
          "\", where it needs ", kNames[kind], ".");
}

int64_t Message::Integer() const {
  Expect(kInteger);
  return integer_;
}

double Message::Real() const {
  double value;
  Require(Text().size() == sizeof(value), kDamaged);
  std::memcpy(&value, text_.data(), sizeof(value));
  return value;
}

const std::string& Message::Text() const {
  Expect(kText);
  return text_;
}

const std::vector<Message>& Message::List() const {
  Expect(kList);
  return items_;
}

const Message& Message::operator[](std::string_view name) const {
  const Message* const field = Find(name);
  Require(field, "The plan lacks \"", name, "\".");
  return *field;
}

const Message* Message::Find(std::string_view name) const {
  Expect(kFields);
  for (const Message& field : items_) {
    if (field.name_ != name) continue;
    field.is_read_ = true;
    return &field;
  }
  return nullptr;
}

int64_t Message::Integer(std::string_view name, int64_t otherwise) const {
  const Message* const field = Find(name);
  return field ? field->Integer() : otherwise;
}

const std::vector<Message>& Message::List(std::string_view name) const {
  static const auto& none = *new std::vector<Message>;
  const Message* const field = Find(name);
  return field ? field->List() : none;
}

std::vector<int64_t> Message::Integers(std::string_view name) const {
  std::vector<int64_t> integers;
  for (const Message& item : List(name)) integers.push_back(item.Integer());
  return integers;
}

void Message::CheckAllRead() const {
  for (const Message& item : items_) {
    Require(kind_ == kList || item.is_read_, "The plan has \"", item.name_,
            "\", which this release lacks. Install a newer tfdata_ext.");
    item.CheckAllRead();
  }
}

}  // namespace tfdata_ext
