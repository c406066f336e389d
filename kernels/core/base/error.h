#ifndef TFDATA_EXT_KERNELS_CORE_BASE_ERROR_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_ERROR_H_

#include <exception>
#include <sstream>
#include <string>
#include <utility>

namespace tfdata_ext {

// Every layer reports a fault by throwing this. The ops layer turns it into a
// status (see Guarded), so that none leaves a kernel.
//
//   throw Error(Error::kDataLoss, "it is cut").At(path).Advise("Fetch it.");
class Error : public std::exception {
 public:
  // TensorFlow's numbers for these statuses.
  enum Code {
    kInvalidArgument = 3,
    kNotFound = 5,
    kPermissionDenied = 7,
    kResourceExhausted = 8,
    kFailedPrecondition = 9,
    kUnimplemented = 12,
    kUnavailable = 14,
    kDataLoss = 15,
  };

  template <typename... Parts>
  explicit Error(Code code, const Parts&... cause)
      : code_(code), cause_(Join(cause...)), message_(cause_) {}

  // Reads "place: cause".
  Error At(std::string place) && { return Placed(std::move(place), ": "); }
  // Reads "place cause", for a cause that starts with its verb.
  Error About(std::string place) && { return Placed(std::move(place), " "); }
  // Adds whole sentences after a cause that has no full stop.
  template <typename... Parts>
  Error Advise(const Parts&... advice) && {
    advice_ += (advice_.empty() ? "" : " ") + Join(advice...);
    return Composed();
  }

  Code code() const { return code_; }
  // Whether the same call may succeed later. An iterator then stays where it
  // is, and no checkpoint remembers the fault.
  bool is_passing() const {
    return code_ == kResourceExhausted || code_ == kUnavailable ||
           code_ == kPermissionDenied;
  }
  const std::string& place() const { return place_; }
  const std::string& cause() const { return cause_; }
  const std::string& advice() const { return advice_; }
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  template <typename... Parts>
  static std::string Join(const Parts&... parts) {
    std::ostringstream text;
    (text << ... << parts);
    return text.str();
  }

  Error Placed(std::string place, const char* separator) {
    place_ = std::move(place);
    separator_ = separator;
    return Composed();
  }

  Error Composed() {
    message_ =
        place_ + separator_ + cause_ + (advice_.empty() ? "" : ". ") + advice_;
    return std::move(*this);
  }

  Code code_;
  std::string place_;
  const char* separator_ = "";
  std::string cause_;
  std::string advice_;
  std::string message_;
};

// Throws kInvalidArgument unless `condition` holds.
template <typename... Parts>
void Require(bool condition, const Parts&... message) {
  if (!condition) throw Error(Error::kInvalidArgument, message...);
}

inline Error OutOfMemoryError() {
  return Error(Error::kResourceExhausted, "Out of memory")
      .Advise("Use a smaller batch_size or shuffle buffer.");
}

inline Error ChangedFileError(const std::string& path) {
  return Error(Error::kFailedPrecondition,
               "has changed since the dataset was made")
      .About(path)
      .Advise("Make the dataset again to read the new contents.");
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_ERROR_H_
