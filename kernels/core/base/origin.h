#ifndef TFDATA_EXT_KERNELS_CORE_BASE_ORIGIN_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_ORIGIN_H_

namespace tfdata_ext {

// A file whose bytes are read where they lie, and so may change at any moment.
// What has been made of them counts only once CheckUnchanged has passed.
class Origin {
 public:
  virtual ~Origin() = default;

  // Before a spell of reading, of this and any other Origin.
  virtual void Guard() const = 0;
  // Throws if a byte that has been read may not have been the file's. After a
  // passing fault the file must be opened again.
  virtual void CheckUnchanged() const = 0;

  // What `action` gives or throws, unless the file has changed meanwhile.
  template <typename Action>
  auto Reading(Action action) const {
    Guard();
    auto result = [&] {
      try {
        return action();
      } catch (...) {
        CheckUnchanged();
        throw;
      }
    }();
    CheckUnchanged();
    return result;
  }
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_ORIGIN_H_
