#ifndef TFDATA_EXT_KERNELS_ARROW_IO_S3_CLIENT_H_
#define TFDATA_EXT_KERNELS_ARROW_IO_S3_CLIENT_H_

// Arrow's client for S3, with the options that its own URIs cannot give.

#include <memory>
#include <string>

#include "arrow/filesystem/filesystem.h"
#include "kernels/arrow/io/store.h"

namespace tfdata_ext {

// Beside the credentials, these decide how a store is reached.
inline constexpr const char* kProxyVariables[] = {"https_proxy", "HTTPS_PROXY",
                                                  "no_proxy", "NO_PROXY"};

// `base` becomes the bucket's name.
arrow::Result<std::shared_ptr<arrow::fs::FileSystem>> OpenS3(
    const StoreUrl& url, std::string* base);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_IO_S3_CLIENT_H_
