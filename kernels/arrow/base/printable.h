#ifndef TFDATA_EXT_KERNELS_ARROW_BASE_PRINTABLE_H_
#define TFDATA_EXT_KERNELS_ARROW_BASE_PRINTABLE_H_

#include <string>
#include <string_view>

namespace tfdata_ext {

// `text` with control characters and invalid UTF-8 escaped. Python decodes a
// status as UTF-8, which a path or a name from a damaged file may not be.
std::string Printable(std::string_view text);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_BASE_PRINTABLE_H_
