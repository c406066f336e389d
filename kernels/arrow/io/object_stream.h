#ifndef TFDATA_EXT_KERNELS_ARROW_IO_OBJECT_STREAM_H_
#define TFDATA_EXT_KERNELS_ARROW_IO_OBJECT_STREAM_H_

#include <memory>

#include "kernels/arrow/io/stored_object.h"

namespace tfdata_ext {

// An object, for Parquet's reader on one thread at a time. WillNeed fetches its
// ranges side by side, and holds them until its next call. A fault comes as a
// status that carries the Error.
std::shared_ptr<arrow::io::RandomAccessFile> OpenObjectStream(
    std::shared_ptr<StoredObject> object);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_IO_OBJECT_STREAM_H_
