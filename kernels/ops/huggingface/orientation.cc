#include "kernels/ops/huggingface/orientation.h"

#include <algorithm>
#include <optional>

namespace tfdata_ext {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kExifMark = "Exif\0\0"sv;

std::string_view Slice(std::string_view bytes, size_t at,
                       size_t size = std::string_view::npos) {
  return bytes.substr(std::min(at, bytes.size()), size);
}

bool StartsWith(std::string_view bytes, std::string_view start) {
  return Slice(bytes, 0, start.size()) == start;
}

// 0 past the end.
uint32_t Number(std::string_view bytes, size_t at, size_t size,
                bool is_big_endian) {
  if (at + size > bytes.size()) return 0;
  uint32_t number = 0;
  for (size_t i = 0; i < size; ++i) {
    const size_t next = at + (is_big_endian ? i : size - 1 - i);
    number = number << 8 | static_cast<uint8_t>(bytes[next]);
  }
  return number;
}

struct Metadata {
  std::string_view exif;
  std::string_view xmp;
};

Metadata OfJpeg(std::string_view file) {
  constexpr uint32_t kApp1 = 0xffe1, kStartOfScan = 0xffda, kFiller = 0xffff;
  Metadata found;
  for (size_t at = 2;;) {
    const uint32_t marker = Number(file, at, 2, true);
    if (marker < 0xff00 || marker == kStartOfScan) return found;
    if (marker == kFiller) {
      ++at;
      continue;
    }
    const size_t length = Number(file, at + 2, 2, true);
    const std::string_view body = Slice(Slice(file, at + 2, length), 2);
    if (marker == kApp1 && StartsWith(body, kExifMark)) {
      if (found.exif.empty()) found.exif = body;
    } else if (marker == kApp1 && StartsWith(body, "http://ns.adobe.com/xap")) {
      found.xmp = body;
    }
    at += 2 + length;
  }
}

Metadata OfPng(std::string_view file) {
  Metadata found;
  for (size_t at = 8; at < file.size();) {
    const size_t length = Number(file, at, 4, true);
    const std::string_view kind = Slice(file, at + 4, 4);
    const std::string_view body = Slice(file, at + 8, length);
    if (kind == "eXIf") found.exif = body;
    if (kind == "iTXt" && StartsWith(body, "XML:com.adobe.xmp"))
      found.xmp = body;
    at += 12 + length;
  }
  return found;
}

Metadata OfWebp(std::string_view file) {
  Metadata found;
  for (size_t at = 12; at < file.size();) {
    const std::string_view kind = Slice(file, at, 4);
    const size_t length = Number(file, at + 4, 4, false);
    if (kind == "EXIF") found.exif = Slice(file, at + 8, length);
    if (kind == "XMP ") found.xmp = Slice(file, at + 8, length);
    at += 8 + length + length % 2;
  }
  return found;
}

// EXIF is a TIFF file, whose first directory describes the picture.
std::optional<uint32_t> CodeInExif(std::string_view tiff) {
  constexpr uint32_t kOrientationTag = 274, kLongType = 4;
  constexpr size_t kEntryBytes = 12;
  if (StartsWith(tiff, kExifMark)) tiff.remove_prefix(kExifMark.size());
  const auto number = [&](size_t at, size_t size) {
    return Number(tiff, at, size, /*is_big_endian=*/StartsWith(tiff, "MM"));
  };
  if (number(2, 2) != 42) return std::nullopt;
  const size_t directory = number(4, 4);
  for (size_t i = 0; i < number(directory, 2); ++i) {
    const size_t entry = directory + 2 + i * kEntryBytes;
    if (number(entry, 2) == kOrientationTag)
      return number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
  }
  return std::nullopt;
}

uint32_t CodeInXmp(std::string_view xmp) {
  for (const auto name : {"tiff:Orientation=\""sv, "tiff:Orientation>"sv}) {
    if (const size_t at = xmp.find(name); at != xmp.npos)
      return Number(xmp, at + name.size(), 1, true) - '0';
  }
  return 1;
}

}  // namespace

Orientation Orientation::Of(std::string_view file) {
  const Metadata found = StartsWith(file, "\xff\xd8")  ? OfJpeg(file)
                         : StartsWith(file, "\x89PNG") ? OfPng(file)
                         : StartsWith(file, "RIFF")    ? OfWebp(file)
                                                       : Metadata();
  return Orientation(CodeInExif(found.exif).value_or(CodeInXmp(found.xmp)));
}

void Orientation::Turn(const char* stored, int64_t height, int64_t width,
                       int64_t pixel_bytes, char* upright) const {
  struct Axis {
    int64_t size;
    int64_t step;  // In bytes of `stored`.
  };
  Axis outer = {height, width * pixel_bytes}, inner = {width, pixel_bytes};
  const auto reverse = [&](Axis& axis) {
    stored += (axis.size - 1) * axis.step;
    axis.step = -axis.step;
  };
  if (code_ == 3 || code_ == 4 || code_ == 6 || code_ == 7) reverse(outer);
  if (code_ == 2 || code_ == 3 || code_ == 7 || code_ == 8) reverse(inner);
  if (swaps_axes()) std::swap(outer, inner);
  for (int64_t row = 0; row < outer.size; ++row) {
    for (int64_t column = 0; column < inner.size; ++column) {
      upright = std::copy_n(stored + row * outer.step + column * inner.step,
                            pixel_bytes, upright);
    }
  }
}

}  // namespace tfdata_ext
