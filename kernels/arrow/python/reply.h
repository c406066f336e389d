#ifndef TFDATA_EXT_KERNELS_ARROW_PYTHON_REPLY_H_
#define TFDATA_EXT_KERNELS_ARROW_PYTHON_REPLY_H_

// How a function that Python calls through ctypes gives its result or its
// fault.

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/arrow/base/printable.h"
#include "kernels/arrow/base/result.h"

#define PYTHON_FUNCTION extern "C" __attribute__((visibility("default")))

namespace tfdata_ext {

using Numbers = std::vector<int64_t>;

// As _Reply in bridge.py. It lasts until the thread's next call.
struct Reply {
  int64_t code;  // An Error::Code, or 0.
  const char* place;
  const char* cause;
  const char* advice;
  const char* message;
  const int64_t* numbers;
  int64_t count;
};

inline const Reply* ReplyWith(const Error& error) {
  thread_local std::string place, cause, advice, message;
  thread_local Reply reply;
  place = Printable(error.place());
  cause = Printable(error.cause());
  advice = Printable(error.advice());
  message = Printable(error.what());
  reply = {error.code(), place.c_str(), cause.c_str(), advice.c_str(),
           message.c_str()};
  return &reply;
}

// Gives the Numbers that `action` returns.
template <typename Action>
const Reply* Replying(Action action) {
  thread_local Numbers numbers;
  thread_local Reply reply;
  try {
    numbers = action();
    reply = {0,
             "",
             "",
             "",
             "",
             numbers.data(),
             static_cast<int64_t>(numbers.size())};
    return &reply;
  } catch (...) {
    return ReplyWith(CurrentError());
  }
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_PYTHON_REPLY_H_
