#include "kernels/ops/huggingface/bmp.h"

#include <algorithm>
#include <cstdlib>

#include "kernels/core/base/error.h"

namespace tfdata_ext {
namespace {

constexpr int64_t kFileHeaderBytes = 14;
// The sizes of the second header tell its versions apart.
constexpr int64_t kOs2HeaderBytes = 12, kInfoHeaderBytes = 40,
                  kAlphaHeaderBytes = 56;
constexpr uint32_t kUncompressed = 0, kBitFields = 3;
constexpr char kDamaged[] = "a BMP image that is damaged or cut short";

}  // namespace

Bmp::Bmp(std::string_view file) : file_(file) {
  const int64_t header_bytes = Number(14, 4);
  const bool is_os2 = header_bytes == kOs2HeaderBytes;
  Require(is_os2 || header_bytes >= kInfoHeaderBytes, kDamaged);
  first_row_ = Number(10, 4);
  width_ = static_cast<int32_t>(Number(18, is_os2 ? 2 : 4));
  height_ = static_cast<int32_t>(is_os2 ? Number(20, 2) : Number(22, 4));
  is_top_down_ = height_ < 0;
  height_ = std::abs(height_);
  bits_ = Number(is_os2 ? 24 : 28, 2);
  const uint32_t compression = is_os2 ? kUncompressed : Number(30, 4);
  Require(compression == kUncompressed || compression == kBitFields,
          "a compressed BMP image (method ", compression,
          "), which is not read");

  if (bits_ == 1 || bits_ == 2 || bits_ == 4 || bits_ == 8) {
    ReadPalette(header_bytes);
  } else {
    Require(bits_ == 16 || bits_ == 24 || bits_ == 32, kDamaged);
    ReadMasks(header_bytes, compression == kBitFields);
  }
  row_bytes_ = (width_ * bits_ + 31) / 32 * 4;
  const int64_t pixel_bytes = static_cast<int64_t>(file.size()) - first_row_;
  Require(width_ > 0 && height_ > 0 && pixel_bytes / row_bytes_ >= height_,
          kDamaged);
}

uint32_t Bmp::Number(int64_t offset, int bytes) const {
  Require(offset + bytes <= static_cast<int64_t>(file_.size()), kDamaged);
  uint32_t number = 0;
  while (bytes--) {
    number = number << 8 | static_cast<uint8_t>(file_[offset + bytes]);
  }
  return number;
}

void Bmp::ReadPalette(int64_t header_bytes) {
  const bool is_os2 = header_bytes == kOs2HeaderBytes;
  const int64_t start = kFileHeaderBytes + header_bytes, step = is_os2 ? 3 : 4;
  const int64_t stated = is_os2 ? 0 : Number(46, 4), most = 1 << bits_;
  const int64_t count =
      std::min({stated ? stated : most, most, (first_row_ - start) / step});
  Require(count > 0, kDamaged);
  // As in Pillow, only the plain ramp and black and white count as grey.
  bool is_grey = true;
  for (int64_t index = 0; index < count; ++index) {
    const uint32_t colour = Number(start + index * step, 3);
    for (int shift : {16, 8, 0}) palette_.push_back(colour >> shift);
    is_grey &= colour == 0x010101 * index * (count == 2 ? 255 : 1);
  }
  channels_ = is_grey ? 1 : 3;
}

void Bmp::ReadMasks(int64_t header_bytes, bool has_masks) {
  std::vector<uint32_t> masks = {0xff0000, 0xff00, 0xff};
  if (has_masks) {
    masks = {Number(54, 4), Number(58, 4), Number(62, 4)};
    if (header_bytes >= kAlphaHeaderBytes && Number(66, 4)) {
      masks.push_back(Number(66, 4));
    }
  } else if (bits_ == 16) {
    masks = {0x7c00, 0x3e0, 0x1f};
  }
  for (uint32_t mask : masks) {
    Require(mask != 0, kDamaged);
    const int shift = __builtin_ctz(mask);
    masks_.push_back({shift, mask >> shift});
  }
  channels_ = masks_.size();
}

void Bmp::Decode(uint8_t* pixels) const {
  const auto* rows = reinterpret_cast<const uint8_t*>(&file_[first_row_]);
  for (int64_t y = 0; y < height_; ++y, pixels += width_ * channels_) {
    const uint8_t* row =
        rows + (is_top_down_ ? y : height_ - 1 - y) * row_bytes_;
    masks_.empty() ? DecodeIndices(row, pixels) : DecodeMasked(row, pixels);
  }
}

void Bmp::DecodeIndices(const uint8_t* row, uint8_t* pixels) const {
  for (int64_t bit = 0; bit < width_ * bits_; bit += bits_) {
    const size_t index =
        row[bit / 8] >> (8 - bits_ - bit % 8) & ((1 << bits_) - 1);
    Require(index * 3 < palette_.size(), kDamaged);
    pixels = std::copy_n(&palette_[index * 3], channels_, pixels);
  }
}

void Bmp::DecodeMasked(const uint8_t* row, uint8_t* pixels) const {
  for (int64_t x = 0; x < width_; ++x) {
    uint32_t pixel = 0;
    for (int bit = 0; bit < bits_; bit += 8) pixel |= uint32_t{*row++} << bit;
    for (const Mask& mask : masks_) {
      const uint64_t value = pixel >> mask.shift & mask.highest;
      *pixels++ = mask.highest == 255 ? value : value * 255 / mask.highest;
    }
  }
}

}  // namespace tfdata_ext
