#ifndef TFDATA_EXT_KERNELS_ARROW_IO_STORE_H_
#define TFDATA_EXT_KERNELS_ARROW_IO_STORE_H_

// Object stores, as Arrow's file systems reach them.

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "arrow/filesystem/filesystem.h"
#include "kernels/arrow/io/recently_used.h"
#include "kernels/core/base/error.h"

namespace tfdata_ext {

// Such as s3://bucket/folder/key?region=eu-west-1. Python has refused one that
// holds a secret.
struct StoreUrl {
  enum Kind { kS3, kGcs, kAzure };

  explicit StoreUrl(std::string text);

  std::string text;
  Kind kind;
  std::string root;  // s3://bucket
  std::string path;  // folder/key, with no escapes.
  std::string options;
};

// A file system, with the credentials that it was made with.
struct Client {
  // The name under which `files` knows the URL's object or folder.
  std::string Key(const StoreUrl& url) const;

  std::shared_ptr<arrow::fs::FileSystem> files;
  std::string base;
  std::string settings;
  // Only for GCS, where opening a file costs requests.
  RecentlyUsed<arrow::io::RandomAccessFile> open_files{256};
};

// What all URLs with one root and the same options share. It is never
// destroyed.
class Store {
 public:
  static Store& Of(const StoreUrl& url);
  static void DisconnectAll();

  // It may make a request, so call it only from a Request's action.
  std::shared_ptr<Client> Connect(const StoreUrl& url);
  // The next client looks for credentials anew.
  void Disconnect();

  // Until it has, a failure to reach it is more likely a wrong address than an
  // outage.
  std::atomic<bool> has_answered = false;

 private:
  std::mutex connecting_;
  std::mutex mutex_;
  std::shared_ptr<Client> client_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_IO_STORE_H_
