#ifndef TFDATA_EXT_KERNELS_ARROW_IO_INPUT_FILE_H_
#define TFDATA_EXT_KERNELS_ARROW_IO_INPUT_FILE_H_

// The one place in the kernels that knows what a path is.

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace arrow {
namespace io {
class RandomAccessFile;
}
}  // namespace arrow

namespace tfdata_ext {

class LocalFile;
class MappedFile;
class ReadAhead;
class StoredObject;

// Tells a file from what is later written in its place. A copy has another.
struct FileVersion {
  bool operator==(const FileVersion& other) const {
    return size == other.size && modified == other.modified;
  }

  int64_t size = 0;
  int64_t modified = 0;  // In a store, a digest of the object's tags.
};

// Whether each read is a request that takes a long time to answer.
inline bool IsRemote(const std::string& path) {
  return path.find("://") != std::string::npos && path[0] != '/';
}

// An open file, or an object in a store. Each method throws an Error that names
// it.
//
// An object is opened in the version that this process last saw, which takes no
// request. Every read fails if the store now has another.
class InputFile {
 public:
  explicit InputFile(const std::string& path);

  const std::string& path() const { return path_; }
  int64_t size() const { return version_.size; }

  // Returns how many bytes it wrote, which is 0 only at the end. For one thread
  // at a time.
  size_t ReadAt(int64_t offset, char* out, size_t capacity) const;
  // For Arrow's readers. It keeps the file open.
  std::shared_ptr<arrow::io::RandomAccessFile> stream() const {
    return stream_;
  }
  // Null unless it is remote.
  const std::shared_ptr<StoredObject>& object() const { return object_; }
  // Of a local file.
  std::shared_ptr<MappedFile> Map() const;

  // Throws if the file has been written to since it was opened.
  void CheckUnchanged() const;
  // Of the size and both ends, so a copy has the same. Saved graphs hold it.
  int64_t Digest() const;

 private:
  const std::string path_;
  FileVersion version_;
  std::shared_ptr<arrow::io::RandomAccessFile> stream_;
  std::shared_ptr<LocalFile> local_;  // Or else the next two.
  std::shared_ptr<StoredObject> object_;
  std::shared_ptr<ReadAhead> ahead_;
};

// The version in which each of a dataset's files was first seen.
class KnownFiles {
 public:
  // Takes a file as Python has just seen it.
  void Add(const std::string& path);
  // Throws if the file is gone, or is not as it was at the first call. A store
  // is asked only then: InputFile's reads notice what happens later.
  void CheckUnchanged(const std::string& path);

 private:
  void Compare(const std::string& path, FileVersion now);

  std::mutex mutex_;
  std::map<std::string, FileVersion> versions_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_IO_INPUT_FILE_H_
