// Calendar: a field of what the clock shows at a time.

#include <algorithm>
#include <string>
#include <vector>

#include "kernels/core/base/error.h"
#include "kernels/core/table/dates.h"
#include "kernels/core/table/derivation.h"
#include "kernels/core/table/values.h"

namespace tfdata_ext {
namespace {

// As Zone in `_base/zones.py`.
class Zone {
 public:
  explicit Zone(const Message& message)
      : changes_(message.Integers("changes")),
        offsets_(message.Integers("offsets")) {
    const auto is_offset = [](int64_t own) {
      return -kDaySeconds < own && own < kDaySeconds;
    };
    Require(offsets_.size() == changes_.size() + 1 &&
                std::is_sorted(changes_.begin(), changes_.end()) &&
                std::all_of(offsets_.begin(), offsets_.end(), is_offset),
            "A zone needs rising changes, and an offset on each side of them.");
    for (int64_t start = kFirst; start < kEnd; start += 1 << kPeriodBits) {
      passed_.push_back(
          std::upper_bound(changes_.begin(), changes_.end(), start) -
          changes_.begin());
    }
    changes_.push_back(kEnd);
  }

  int64_t OffsetAt(int64_t seconds) const {
    if (seconds >= kEnd)
      seconds = kCycleStart + (seconds - kCycleStart) % kCycleSeconds;
    seconds = std::max(seconds, kFirst);
    size_t passed = passed_[(seconds - kFirst) >> kPeriodBits];
    while (changes_[passed] <= seconds) ++passed;
    return offsets_[passed];
  }

 private:
  // The years 1800, 2100 and 2500.
  static constexpr int64_t kFirst = -62091 * kDaySeconds;
  static constexpr int64_t kCycleStart = 47482 * kDaySeconds;
  static constexpr int64_t kCycleSeconds = kCycleDays * kDaySeconds;
  static constexpr int64_t kEnd = kCycleStart + kCycleSeconds;
  static constexpr int kPeriodBits = 20;

  std::vector<int64_t> changes_;
  std::vector<int64_t> offsets_;
  // How many changes have come at the start of each period of 12 days.
  std::vector<uint32_t> passed_;
};

// A field's value is `first + index`, and it takes `cycle` values in turn.
struct Place {
  int64_t index;
  int cycle;
  int first = 1;
};

Place MinuteAt(int64_t clock) { return {FloorModulo(clock, 3600) / 60, 60, 0}; }

Place HourAt(int64_t clock) {
  return {FloorModulo(clock, kDaySeconds) / 3600, 24, 0};
}

Place WeekdayAt(int64_t clock) {
  return {WeekdayOf(FloorDivide(clock, kDaySeconds)), 7, 0};
}

Place DayAt(int64_t clock) {
  const int64_t day = FloorDivide(clock, kDaySeconds), year = YearOf(day);
  const int month = MonthOf(day, year);
  const int64_t first = FirstDay(year, month);
  return {day - first, int(FirstDay(year, month + 1) - first)};
}

Place DayOfYearAt(int64_t clock) {
  const int64_t day = FloorDivide(clock, kDaySeconds), year = YearOf(day);
  return {day - FirstDay(year), int(FirstDay(year + 1) - FirstDay(year))};
}

// A week is in the year of its Thursday.
Place WeekAt(int64_t clock) {
  const int64_t day = FloorDivide(clock, kDaySeconds);
  const int64_t thursday = day - WeekdayOf(day) + 3, year = YearOf(thursday);
  const int earlier = (thursday - FirstDay(year)) / 7;
  return {earlier, earlier + 1 + int(FirstDay(year + 1) - 1 - thursday) / 7};
}

Place MonthAt(int64_t clock) {
  const int64_t day = FloorDivide(clock, kDaySeconds);
  return {MonthOf(day, YearOf(day)) - 1, 12};
}

Place QuarterAt(int64_t clock) { return {MonthAt(clock).index / 3, 4}; }

Place YearAt(int64_t clock) {
  return {YearOf(FloorDivide(clock, kDaySeconds)), 1, 0};
}

struct Field {
  template <Place (*At)(int64_t)>
  static constexpr Field Of(std::string_view name) {
    return {name, At, [](const int64_t* clocks, int64_t count, int64_t* out) {
              for (int64_t i = 0; i < count; ++i) {
                const Place place = At(clocks[i]);
                out[i] = clocks[i] == kNullInteger ? kNullInteger
                                                   : place.first + place.index;
              }
            }};
  }

  std::string_view name;
  Place (*at)(int64_t clock);
  void (*write)(const int64_t* clocks, int64_t count, int64_t* out);
};

const Field& FieldNamed(const std::string& name) {
  static const Field kFields[] = {Field::Of<MinuteAt>("minute"),
                                  Field::Of<HourAt>("hour"),
                                  Field::Of<WeekdayAt>("weekday"),
                                  Field::Of<DayAt>("day"),
                                  Field::Of<DayOfYearAt>("day_of_year"),
                                  Field::Of<WeekAt>("week"),
                                  Field::Of<MonthAt>("month"),
                                  Field::Of<QuarterAt>("quarter"),
                                  Field::Of<YearAt>("year")};
  for (const Field& field : kFields) {
    if (field.name == name) return field;
  }
  throw Error(Error::kInvalidArgument, "A Calendar has no field \"", name,
              "\".");
}

class Calendar : public Derivation {
 public:
  explicit Calendar(const Message& message)
      : Derivation(message.Flag("is_text") ? DType::kString : DType::kInt64,
                   message.Find("wave") ? DType::kFloat64 : DType::kInt64),
        field_(FieldNamed(message["field"].Text())),
        tick_nanoseconds_(message.Integer("tick_nanoseconds", 0)) {
    if (message.Find("offsets")) zone_.emplace(message);
    if (const Message* wave = message.Find("wave")) {
      const bool is_sine = wave->Text() == "sin";
      for (const int cycle :
           {4, 7, 12, 24, 28, 29, 30, 31, 52, 53, 60, 365, 366}) {
        waves_.resize(cycle + 1);
        for (int index = 0; index < cycle; ++index) {
          const double angle = 2 * M_PI * index / cycle;
          waves_[cycle].push_back(is_sine ? std::sin(angle) : std::cos(angle));
        }
      }
      Require(field_.name != "year", "A year has no cycle.");
    }
  }

  void Apply(const Inputs& inputs, void* out) const override {
    int64_t clocks[kMaxValues];
    ReadClocks(inputs, clocks);
    if (waves_.empty())
      return field_.write(clocks, inputs.count, static_cast<int64_t*>(out));
    for (int64_t i = 0; i < inputs.count; ++i) {
      const Place place = field_.at(clocks[i]);
      static_cast<double*>(out)[i] = clocks[i] == kNullInteger
                                         ? std::nan("")
                                         : waves_[place.cycle][place.index];
    }
  }

  int64_t GreatestId() const override {
    if (field_.name == "year") return Derivation::GreatestId();
    return field_.name == "day_of_year" ? 366 : 59;
  }

 private:
  static constexpr int64_t kBillion = 1'000'000'000;

  void ReadClocks(const Inputs& inputs, int64_t* clocks) const {
    if (reads == DType::kString) {
      const auto* const texts = inputs.values<std::string_view>();
      std::transform(texts, texts + inputs.count, clocks, [&](auto text) {
        return text.data() ? WrittenClock(text) : kNullInteger;
      });
      return;
    }
    // One loop for each unit, since dividing by a constant is much faster.
    const auto each = [&](auto clock_of) {
      const int64_t* const ticks = inputs.values<int64_t>();
      std::transform(ticks, ticks + inputs.count, clocks, [&](int64_t own) {
        return own == kNullInteger ? kNullInteger : clock_of(own);
      });
    };
    switch (tick_nanoseconds_) {
      case 0:
        return each([&](int64_t n) { return WrittenClock(std::to_string(n)); });
      case 1:
        return each([&](int64_t n) { return Clock(FloorDivide(n, kBillion)); });
      case 1'000:
        return each(
            [&](int64_t n) { return Clock(FloorDivide(n, 1'000'000)); });
      case 1'000'000:
        return each([&](int64_t n) { return Clock(FloorDivide(n, 1'000)); });
      default:
        return each([&, tick = uint64_t(tick_nanoseconds_ / kBillion)](
                        int64_t n) { return Clock(n * tick); });
    }
  }

  int64_t Clock(int64_t seconds) const {
    return zone_ ? int64_t(uint64_t(seconds) + zone_->OffsetAt(seconds))
                 : seconds;
  }

  int64_t WrittenClock(std::string_view text) const {
    const std::optional<WrittenTime> time = ParseTime(text);
    if (!time) {
      throw ValueFault{"has \"" + std::string(text.substr(0, 100)) +
                           "\", which Calendar cannot read as a time,",
                       "Write it as \"2024-01-31\" or \"2024-01-31 09:00\", or "
                       "leave out its rows with filter=."};
    }
    return zone_ && !time->is_date ? Clock(time->seconds - time->offset)
                                   : time->seconds;
  }

  const Field& field_;
  // 0 for times that are written out.
  const int64_t tick_nanoseconds_;
  std::optional<Zone> zone_;
  // The sine or cosine, by cycle and index.
  std::vector<std::vector<double>> waves_;
};

const bool kRegistered = Derivation::Register<Calendar>("calendar");

}  // namespace
}  // namespace tfdata_ext
