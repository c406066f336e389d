#ifndef TFDATA_EXT_KERNELS_ARROW_IO_READ_AHEAD_H_
#define TFDATA_EXT_KERNELS_ARROW_IO_READ_AHEAD_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <string_view>
#include <utility>

#include "kernels/arrow/io/stored_object.h"

namespace tfdata_ext {

// Serves small reads that move forward through an object from large requests,
// which it starts further ahead the longer the run has been. For one thread at
// a time.
class ReadAhead {
 public:
  explicit ReadAhead(std::shared_ptr<StoredObject> object)
      : object_(std::move(object)) {}

  // The bytes from `offset` on that are at hand, valid until the next call.
  // They are empty only at the object's end.
  std::string_view From(int64_t offset);

 private:
  struct Part {
    int64_t offset, end;
    Request request;
  };

  void MoveTo(int64_t offset);

  const std::shared_ptr<StoredObject> object_;
  int64_t run_start_ = 0;
  int64_t current_offset_ = 0;
  StoredObject::Bytes current_;
  std::deque<Part> ahead_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_IO_READ_AHEAD_H_
