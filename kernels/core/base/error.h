#ifndef TFDATA_EXT_KERNELS_CORE_BASE_ERROR_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_ERROR_H_

#include <sstream>
#include <stdexcept>
#include <string>

namespace tfdata_ext {

// Every layer reports a fault by throwing this. The ops layer turns it into a
// status (see Guarded), so that none leaves a kernel.
class Error : public std::runtime_error {
 public:
  enum Code {
    kInvalidArgument,
    kDataLoss,
    kNotFound,
    kFailedPrecondition,
    kResourceExhausted,
  };

  template <typename... Parts>
  explicit Error(Code code, const Parts&... parts)
      : std::runtime_error(Join(parts...)), code_(code) {}

  Code code() const { return code_; }

 private:
  template <typename... Parts>
  static std::string Join(const Parts&... parts) {
    std::ostringstream text;
    (text << ... << parts);
    return text.str();
  }

  Code code_;
};

// Throws kInvalidArgument unless `condition` holds.
template <typename... Parts>
void Require(bool condition, const Parts&... message) {
  if (!condition) throw Error(Error::kInvalidArgument, message...);
}

inline Error ChangedFileError(const std::string& path) {
  return Error(Error::kFailedPrecondition, path,
               " has changed since the dataset was made. Make the dataset "
               "again to read the new contents.");
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_ERROR_H_
