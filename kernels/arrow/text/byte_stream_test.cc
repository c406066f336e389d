#include "kernels/arrow/text/byte_stream.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "arrow/buffer.h"
#include "arrow/io/compressed.h"
#include "arrow/io/memory.h"
#include "arrow/util/compression.h"
#include "kernels/arrow/base/result.h"
#include "kernels/core/base/random.h"
#include "kernels/core/base/testing.h"

namespace tfdata_ext::testing {
namespace {

using namespace std::string_literals;

const std::pair<const char*, arrow::Compression::type> kCodecs[] = {
    {"gzip", arrow::Compression::GZIP},
    {"zstd", arrow::Compression::ZSTD},
    {"bz2", arrow::Compression::BZ2}};

std::string Compress(const std::string& text, arrow::Compression::type type) {
  const auto codec = Unwrap(arrow::util::Codec::Create(type));
  const auto sink = Unwrap(arrow::io::BufferOutputStream::Create());
  const auto stream =
      Unwrap(arrow::io::CompressedOutputStream::Make(codec.get(), sink));
  Check(stream->Write(text));
  Check(stream->Close());
  return Unwrap(sink->Finish())->ToString();
}

std::string Numbers(int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += std::to_string(Scramble(i)) + "\n";
  return text;
}

struct Outcome {
  std::string text;
  std::string error;
};

Outcome Read(const std::string& bytes, const std::string& compression,
             const std::string& encoding = "UTF-8", int64_t skip = 0) {
  std::string path = std::filesystem::temp_directory_path() / "textXXXXXX";
  close(mkstemp(path.data()));
  std::ofstream(path, std::ios::binary) << bytes;
  Outcome outcome;
  outcome.error = ErrorOf([&] {
    const auto source = OpenText({path, compression, encoding});
    Require(source->Skip(skip), "too short");
    char block[1000];
    while (const size_t size = source->Read(block, sizeof(block))) {
      outcome.text.append(block, size);
    }
  });
  std::filesystem::remove(path);
  return outcome;
}

TEST(ReadsEveryMember) {
  const std::string text = Numbers(10000), run(1 << 17, 'a');
  for (const auto& [name, type] : kCodecs) {
    const Outcome outcome = Read(
        Compress(text, type) + Compress("", type) + Compress(run, type), name);
    EXPECT(outcome.text == text + run && outcome.error.empty());
  }
}

TEST(SkipsDecodedBytes) {
  const std::string packed = Compress("abcdef", arrow::Compression::GZIP);
  EXPECT(Read(packed, "gzip", "UTF-8", 4).text == "ef");
  EXPECT(Read("abcdef", "", "UTF-8", 4).text == "ef");
  EXPECT(Read(packed, "gzip", "UTF-8", 7).error == "too short");
  EXPECT(Read("abcdef", "", "UTF-8", 7).error == "too short");
}

TEST(EveryTruncationIsAnError) {
  const std::string text = Numbers(10);
  for (const auto& [name, type] : kCodecs) {
    const std::string packed = Compress(text, type);
    for (size_t size = 0; size < packed.size(); ++size) {
      const Outcome outcome = Read(packed.substr(0, size), name);
      EXPECT(Contains(outcome.error, "truncated"));
      EXPECT(text.starts_with(outcome.text));
    }
  }
}

TEST(KeepsTheTextBeforeABadChecksum) {
  const std::string text = Numbers(10000);
  std::string packed = Compress(text, arrow::Compression::GZIP);
  packed[packed.size() - 6] ^= 1;
  const Outcome outcome = Read(packed, "gzip");
  EXPECT(outcome.text == text && Contains(outcome.error, "as gzip"));
}

TEST(KeepsTheTextBeforeStrayBytes) {
  for (const auto& [name, type] : kCodecs) {
    const Outcome outcome = Read(Compress("a\n", type) + "stray bytes", name);
    EXPECT(outcome.text == "a\n" && Contains(outcome.error, name));
  }
}

TEST(FlippedBytesNeverPassGzipOrBz2) {
  const std::string text = Numbers(10);
  for (const auto& [name, type] : {kCodecs[0], kCodecs[2]}) {
    for (size_t i = 0; i < Compress(text, type).size(); ++i) {
      std::string packed = Compress(text, type);
      packed[i] ^= 0x10;
      const Outcome outcome = Read(packed, name);
      EXPECT(outcome.text == text || !outcome.error.empty());
    }
  }
}

TEST(ConvertsCharactersAcrossBlocks) {
  std::string gbk = "a", utf8 = "a";
  for (int i = 0; i < 100'000; ++i) gbk += "\xd6\xd0", utf8 += "\u4e2d";
  EXPECT(Read(gbk, "", "GBK").text == utf8);
}

TEST(MarksWhatDoesNotConvertAndKeepsLineEndings) {
  EXPECT(Read("\xd6\nx\xd6", "", "GBK").text == "\xff\nx\xff");
  EXPECT(Read("\0\xd8\n\0x\0y"s, "", "UTF-16LE").text == "\xff\nx\xff");
  EXPECT(Read(std::string(1 << 17, '\x81'), "", "CP1252").text ==
         std::string(1 << 17, '\xff'));
}

TEST(RefusesUnknownFormats) {
  EXPECT(
      Contains(ErrorOf([] { CheckTextFormat({"", "rar", "UTF-8"}); }), "rar"));
  EXPECT(Contains(ErrorOf([] { CheckTextFormat({"", "", "NONE"}); }), "NONE"));
}

}  // namespace
}  // namespace tfdata_ext::testing
