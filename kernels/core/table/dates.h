#ifndef TFDATA_EXT_KERNELS_CORE_TABLE_DATES_H_
#define TFDATA_EXT_KERNELS_CORE_TABLE_DATES_H_

// The Gregorian calendar in any year. Days and seconds count from 1970.

#include <cstdint>
#include <optional>
#include <string_view>

namespace tfdata_ext {

inline constexpr int64_t kDaySeconds = 86400;
// In 400 years, after which dates and weekdays repeat.
inline constexpr int64_t kCycleDays = 146097;

// These round down, also before 1970. The divisor is positive.
inline int64_t FloorDivide(int64_t a, int64_t b) { return a / b - (a % b < 0); }
inline int64_t FloorModulo(int64_t a, int64_t b) {
  return a % b + (a % b < 0) * b;
}

// The first day of a month, from 1 to 13.
inline int64_t FirstDay(int64_t year, int month = 1) {
  // The year whose February came last.
  const int64_t past = year - (month <= 2);
  const int64_t leap_days =
      FloorDivide(past, 4) - FloorDivide(past, 100) + FloorDivide(past, 400);
  const int earlier_months = (367 * month - 362) / 12 - 2 * (month > 2);
  return 365 * (year - 1970) + leap_days - 477 + earlier_months;
}

inline int64_t YearOf(int64_t day) {
  // By the mean length of a year, it is this one or the one before.
  const int64_t year = 1970 + FloorDivide((day + 2) * 400, kCycleDays);
  return year - (day < FirstDay(year));
}

inline int MonthOf(int64_t day, int64_t year) {
  const int month = (day - FirstDay(year)) / 31 + 1;
  return month + (day >= FirstDay(year, month + 1));
}

// Monday is 0.
inline int WeekdayOf(int64_t day) { return FloorModulo(day + 3, 7); }

struct WrittenTime {
  // As the clock showed it.
  int64_t seconds;
  // Ahead of UTC.
  int offset = 0;
  bool is_date = false;
};

// The forms of `_columns/written_times.py`. Fractions of a second are dropped.
std::optional<WrittenTime> ParseTime(std::string_view text);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TABLE_DATES_H_
