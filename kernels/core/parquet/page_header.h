#ifndef TFDATA_EXT_KERNELS_CORE_PARQUET_PAGE_HEADER_H_
#define TFDATA_EXT_KERNELS_CORE_PARQUET_PAGE_HEADER_H_

#include <cstdint>
#include <optional>
#include <string_view>

namespace tfdata_ext {

// What it takes to pass over a Parquet page without reading it, which
// libparquet cannot do.
struct PageHeader {
  enum Kind { kData, kDictionary, kOther };

  // Nothing if the bytes end before the header does. Throws kDataLoss.
  static std::optional<PageHeader> Parse(std::string_view bytes);

  Kind kind = kOther;
  // With the header's own bytes.
  int64_t size = 0;
  // Of a data page. Nulls and empty lists count.
  int64_t values = 0;
  bool uses_dictionary = false;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_PARQUET_PAGE_HEADER_H_
