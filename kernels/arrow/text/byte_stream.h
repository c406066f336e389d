#ifndef TFDATA_EXT_KERNELS_ARROW_TEXT_BYTE_STREAM_H_
#define TFDATA_EXT_KERNELS_ARROW_TEXT_BYTE_STREAM_H_

#include <memory>

#include "kernels/core/base/byte_source.h"
#include "kernels/core/text/text_plan.h"

namespace tfdata_ext {

// A file's text, decompressed and converted to UTF-8. A byte that does not
// convert becomes 0xFF, so that the reader can tell which line it spoils.
std::unique_ptr<ByteSource> OpenText(const TextFile& file);

// Throws for a compression or an encoding that OpenText does not have.
void CheckTextFormat(const TextFile& file);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_TEXT_BYTE_STREAM_H_
