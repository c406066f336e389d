// What Python asks of an object store while it makes a dataset.

#include <algorithm>
#include <cmath>
#include <string>

#include "kernels/arrow/io/request.h"
#include "kernels/arrow/io/store_fault.h"
#include "kernels/arrow/io/stored_object.h"
#include "kernels/arrow/python/reply.h"

namespace tfdata_ext {
namespace {

namespace fs = arrow::fs;

// As their address and size. They last until the thread's next call.
Numbers Lend(std::string bytes) {
  thread_local std::string lent;
  lent = std::move(bytes);
  return {reinterpret_cast<intptr_t>(lent.data()),
          static_cast<int64_t>(lent.size())};
}

fs::FileInfoVector List(const StoreUrl& url, Client& client,
                        bool is_recursive) {
  fs::FileSelector selector;
  selector.base_dir = client.Key(url);
  selector.recursive = is_recursive;
  auto entries = client.files->GetFileInfo(selector);
  if (entries.ok() && !entries->empty()) return *std::move(entries);
  if (!entries.ok()) {
    const Error fault = StoreFault(url, entries.status());
    if (fault.code() != Error::kNotFound) throw fault;
  }
  const auto bucket = client.files->GetFileInfo(
      selector.base_dir.substr(0, selector.base_dir.find('/')));
  if (bucket.ok() && bucket->type() == fs::FileType::NotFound)
    throw NoBucketError(url);
  return {};
}

}  // namespace

// Gives the size, and makes this version the one that InputFile opens.
PYTHON_FUNCTION const Reply* tfdata_ext_find_object(const char* url) {
  return Replying([&] { return Numbers{StoredObject::Current(url)->size()}; });
}

PYTHON_FUNCTION const Reply* tfdata_ext_object_size(const char* url) {
  return Replying([&] { return Numbers{StoredObject::LastSeen(url)->size()}; });
}

PYTHON_FUNCTION const Reply* tfdata_ext_read_object(const char* url,
                                                    int64_t offset,
                                                    int64_t count) {
  return Replying([&] {
    const auto object = StoredObject::LastSeen(url);
    offset = std::clamp<int64_t>(offset, 0, object->size());
    count = std::clamp<int64_t>(count, 0, object->size() - offset);
    return Lend(object->Peek({offset, count})->ToString());
  });
}

// Lends "SIZE PATH\0" for each entry. A folder's size is -1, and paths start
// below `url`. A folder that is not there is empty, unless its bucket is not.
PYTHON_FUNCTION const Reply* tfdata_ext_list_objects(const char* text,
                                                     bool is_recursive) {
  return Replying([&] {
    const auto action = [=](const StoreUrl& url, Client& client) {
      const std::string folder = client.Key(url);
      std::string lines;
      for (const fs::FileInfo& entry : List(url, client, is_recursive)) {
        const size_t start = folder.empty() ? 0 : folder.size() + 1;
        if (entry.path().size() <= start) continue;
        const std::string name = entry.path().substr(start);
        StoredObject::Forget(url, name);
        lines += std::to_string(entry.IsFile() ? entry.size() : -1) + " " +
                 name + '\0';
      }
      return lines;
    };
    return Lend(
        Request(StoreUrl(text), action, Request::kUntimed).Wait<std::string>());
  });
}

PYTHON_FUNCTION const Reply* tfdata_ext_write_object(const char* text,
                                                     const char* data,
                                                     int64_t size) {
  return Replying([&] {
    const auto action = [bytes = std::string(data, size)](const StoreUrl& url,
                                                          Client& client) {
      const auto file =
          Answer(url, client.files->OpenOutputStream(client.Key(url)));
      const arrow::Status written = file->Write(bytes);
      const arrow::Status status =
          written & (written.ok() ? file->Close() : file->Abort());
      if (!status.ok()) throw StoreFault(url, status);
      return true;
    };
    return Numbers{Request(StoreUrl(text), action, size).Wait<bool>()};
  });
}

// One that is not there is no fault, since an attempt may be repeated.
PYTHON_FUNCTION const Reply* tfdata_ext_delete_object(const char* text) {
  return Replying([&] {
    const auto action = [](const StoreUrl& url, Client& client) {
      const std::string key = client.Key(url);
      if (!Answer(url, client.files->GetFileInfo(key)).IsFile()) return false;
      const arrow::Status status = client.files->DeleteFile(key);
      if (!status.ok()) throw StoreFault(url, status);
      return true;
    };
    return Numbers{Request(StoreUrl(text), action).Wait<bool>()};
  });
}

PYTHON_FUNCTION const Reply* tfdata_ext_without_secrets(const char* text) {
  return Replying([&] { return Lend(WithoutSecrets(text)); });
}

PYTHON_FUNCTION const Reply* tfdata_ext_patience_milliseconds() {
  constexpr double kYearSeconds = 365 * 86'400;
  return Replying([&] {
    return Numbers{
        std::llround(std::min(Patience().count(), kYearSeconds) * 1000)};
  });
}

PYTHON_FUNCTION const Reply* tfdata_ext_close_stores() {
  return Replying([] { return Numbers{CloseStores()}; });
}

}  // namespace tfdata_ext
