#include "kernels/arrow/io/environment.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>

namespace tfdata_ext {
namespace {

class Entries {
 public:
  Entries() { Adopt(); }

  const char* Find(const std::string& name) const {
    for (char** at = list_; const char* entry = std::atomic_ref(*at); ++at) {
      if (!std::strncmp(entry, name.c_str(), name.size()) &&
          entry[name.size()] == '=')
        return entry + name.size() + 1;
    }
    return nullptr;
  }

  // Makes this the process's list, with room for one more. Returns its end.
  char** Adopt() {
    size_t size = 0;
    while (environ && environ[size]) ++size;
    if (environ != list_ || size + 2 > capacity_) {
      capacity_ = 2 * size + 2;
      char** const larger = new char*[capacity_]();
      std::copy_n(environ, size, larger);
      list_ = larger;
      std::atomic_ref<char**>(environ).store(larger);
    }
    return list_ + size;
  }

 private:
  std::atomic<char**> list_ = nullptr;
  size_t capacity_ = 0;
};

Entries entries;

}  // namespace

std::string Variable(const std::string& name) {
  const char* value = entries.Find(name);
  return value ? value : "";
}

void PrepareToChangeVariable(const std::string& name, const char* value) {
  char** const end = entries.Adopt();
  if (value && !entries.Find(name))
    std::atomic_ref<char*>(*end).store(strdup((name + "=" + value).c_str()));
}

}  // namespace tfdata_ext
