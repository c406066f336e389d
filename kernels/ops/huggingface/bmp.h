#ifndef TFDATA_EXT_KERNELS_OPS_HUGGINGFACE_BMP_H_
#define TFDATA_EXT_KERNELS_OPS_HUGGINGFACE_BMP_H_

#include <cstdint>
#include <string_view>
#include <vector>

namespace tfdata_ext {

// An uncompressed BMP file. TensorFlow's decoder ignores palettes, bit masks
// and compression, and so gives wrong colours with no error.
//
// Errors have a cause that follows the word "has".
class Bmp {
 public:
  // Checks that every row is there. `file` must outlive this.
  explicit Bmp(std::string_view file);

  int64_t height() const { return height_; }
  int64_t width() const { return width_; }
  int64_t channels() const { return channels_; }

  // Writes height * width * channels values, from the top row down.
  void Decode(uint8_t* pixels) const;

 private:
  // Little-endian.
  uint32_t Number(int64_t offset, int bytes) const;
  void ReadPalette(int64_t header_bytes);
  void ReadMasks(int64_t header_bytes, bool has_masks);
  void DecodeIndices(const uint8_t* row, uint8_t* pixels) const;
  void DecodeMasked(const uint8_t* row, uint8_t* pixels) const;

  // The bits of a pixel that hold one channel.
  struct Mask {
    int shift;
    uint32_t highest;
  };

  std::string_view file_;
  int64_t height_, width_, channels_, first_row_, row_bytes_;
  int bits_;
  bool is_top_down_;
  // Red, green and blue for each index.
  std::vector<uint8_t> palette_;
  std::vector<Mask> masks_;
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_OPS_HUGGINGFACE_BMP_H_
