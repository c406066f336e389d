#ifndef TFDATA_EXT_KERNELS_CORE_BASE_DIGEST_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_DIGEST_H_

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "kernels/core/base/random.h"

namespace tfdata_ext {

// Extends `digest` by these bytes. Checkpoints and saved graphs hold the
// result.
inline uint64_t DigestBytes(uint64_t digest, std::string_view bytes) {
  digest = DeriveKey(digest, bytes.size());
  for (size_t at = 0; at < bytes.size(); at += 8) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[at], std::min<size_t>(bytes.size() - at, 8));
    digest = Scramble(digest + word);
  }
  return digest;
}

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_DIGEST_H_
