#include "kernels/core/table/dates.h"

#include <ctime>

#include "kernels/core/base/testing.h"

namespace tfdata_ext {
namespace {

TEST(EachDayOfSeveralCyclesIsAsInTheCLibrary) {
  for (int64_t day = -6 * kCycleDays; day < kCycleDays; ++day) {
    const std::time_t seconds = day * kDaySeconds;
    std::tm date;
    gmtime_r(&seconds, &date);
    const int64_t year = YearOf(day);
    EXPECT(year == 1900 + date.tm_year);
    EXPECT(MonthOf(day, year) == date.tm_mon + 1);
    EXPECT(FirstDay(year, date.tm_mon + 1) + date.tm_mday - 1 == day);
    EXPECT(WeekdayOf(day) == (date.tm_wday + 6) % 7);
  }
}

TEST(ATimeThatIsCutIsReadOnlyWhereAPartEnds) {
  const std::string_view text = "1970-01-02T03:04:05.6-07:30";
  std::vector<size_t> sizes;
  for (size_t size = 0; size <= text.size(); ++size) {
    if (ParseTime(text.substr(0, size))) sizes.push_back(size);
  }
  EXPECT(sizes == std::vector<size_t>{4, 7, 10, 13, 16, 19, 21, 24, 27});
  EXPECT(ParseTime(text)->seconds == 97445 &&
         ParseTime(text)->offset == -27000);
}

}  // namespace
}  // namespace tfdata_ext
