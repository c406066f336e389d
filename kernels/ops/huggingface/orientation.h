#ifndef TFDATA_EXT_KERNELS_OPS_HUGGINGFACE_ORIENTATION_H_
#define TFDATA_EXT_KERNELS_OPS_HUGGINGFACE_ORIENTATION_H_

#include <cstdint>
#include <string_view>

namespace tfdata_ext {

// How a camera says that a picture must be turned to stand upright.
class Orientation {
 public:
  // From the EXIF of a JPEG, PNG or WebP file, or else from its XMP. Metadata
  // that is absent or damaged leaves the picture as it is stored.
  static Orientation Of(std::string_view file);

  bool is_upright() const { return code_ == 1; }
  bool swaps_axes() const { return code_ >= 5; }

  // Copies `stored`, which has this height and width, to `upright`.
  void Turn(const char* stored, int64_t height, int64_t width,
            int64_t pixel_bytes, char* upright) const;

 private:
  explicit Orientation(uint32_t code)
      : code_(1 <= code && code <= 8 ? code : 1) {}

  int code_;  // As TIFF's tag 274 has it.
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_HUGGINGFACE_ORIENTATION_H_
