#include "kernels/core/table/dates.h"

namespace tfdata_ext {
namespace {

// Takes parts off the front of a text, and remembers whether any was wrong.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool is_done() const { return rest_.empty(); }
  bool is_valid() const { return is_valid_ && is_done(); }
  bool has_digit() const {
    return !is_done() && rest_[0] >= '0' && rest_[0] <= '9';
  }
  void Require(bool condition) { is_valid_ &= condition; }

  bool TakeAny(std::string_view marks) {
    const bool found = !is_done() && marks.find(rest_[0]) != marks.npos;
    rest_.remove_prefix(found);
    return found;
  }

  int TakeNumber(int digits, int least, int most) {
    int number = 0;
    for (; digits > 0 && has_digit(); --digits, rest_.remove_prefix(1))
      number = number * 10 + (rest_[0] - '0');
    Require(digits == 0 && least <= number && number <= most);
    return is_valid_ ? number : least;
  }

  // Whether minutes or seconds come next.
  bool GoesOn() { return TakeAny(":") || has_digit(); }

 private:
  std::string_view rest_;
  bool is_valid_ = true;
};

int64_t TakeDay(Scanner& text) {
  const int year = text.TakeNumber(4, 0, 9999);
  const bool is_likely_year = 1600 <= year && year < 2300;
  const bool has_dash = text.TakeAny("-");
  const bool has_marks = has_dash || text.TakeAny("/.");
  const int month =
      text.is_done() && !has_marks ? 1 : text.TakeNumber(2, 1, 12);
  const int64_t first = FirstDay(year, month);
  if (text.is_done()) {
    text.Require(is_likely_year && has_marks == has_dash);
    return first;
  }
  text.Require(has_marks ? text.TakeAny(has_dash ? "-" : "/.")
                         : is_likely_year);
  return first + text.TakeNumber(2, 1, FirstDay(year, month + 1) - first) - 1;
}

int TakeMinutes(Scanner& text) {
  const int hours = text.TakeNumber(2, 0, 23);
  return hours * 60 + (text.GoesOn() ? text.TakeNumber(2, 0, 59) : 0);
}

int TakeSeconds(Scanner& text) {
  if (!text.GoesOn()) return 0;
  const int seconds = text.TakeNumber(2, 0, 59);
  if (text.TakeAny(".")) {
    do text.TakeNumber(1, 0, 9);
    while (text.has_digit());
  }
  return seconds;
}

int TakeOffset(Scanner& text) {
  if (text.is_done() || text.TakeAny("Z")) return 0;
  if (text.TakeAny(" ") && text.TakeAny("U")) {
    text.Require(text.TakeAny("T") && text.TakeAny("C"));
    return 0;
  }
  const bool is_behind = text.TakeAny("-");
  text.Require(is_behind || text.TakeAny("+"));
  return (is_behind ? -60 : 60) * TakeMinutes(text);
}

}  // namespace

std::optional<WrittenTime> ParseTime(std::string_view written) {
  Scanner text(written);
  WrittenTime time = {TakeDay(text) * kDaySeconds};
  time.is_date = !text.TakeAny("T ");
  if (!time.is_date) {
    time.seconds += 60 * TakeMinutes(text);
    time.seconds += TakeSeconds(text);
    time.offset = TakeOffset(text);
  }
  return text.is_valid() ? std::optional(time) : std::nullopt;
}

}  // namespace tfdata_ext
