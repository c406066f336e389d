#include "kernels/arrow/base/printable.h"

#include "arrow/util/string.h"
#include "arrow/util/utf8.h"

namespace tfdata_ext {

std::string Printable(std::string_view text) {
  arrow::util::InitializeUTF8();
  std::string printable;
  while (!text.empty()) {
    const unsigned char lead = text[0];
    std::string_view character = text.substr(0, lead < 0x80   ? 1
                                                : lead < 0xe0 ? 2
                                                : lead < 0xf0 ? 3
                                                              : 4);
    if (lead >= ' ' && arrow::util::ValidateUTF8(character)) {
      printable += character;
    } else {
      character = text.substr(0, 1);
      printable += "\\x" + arrow::HexEncode(character);
    }
    text.remove_prefix(character.size());
  }
  return printable;
}

}  // namespace tfdata_ext
