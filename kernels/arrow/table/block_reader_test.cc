#include "kernels/arrow/table/block_reader.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "arrow/api.h"
#include "arrow/io/memory.h"
#include "arrow/ipc/writer.h"
#include "arrow/util/compression.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/io/input_file.h"
#include "kernels/core/base/testing.h"
#include "kernels/core/table/gather.h"
#include "parquet/arrow/writer.h"

namespace tfdata_ext {
namespace {

enum Form { kStream, kFile, kCompressedFile, kParquet };
using Words = std::vector<std::string>;

// One column, "words": [["a", "bc"], [], [null, "a"]], with a dictionary.
std::string Contents(Form form) {
  auto words = std::make_shared<arrow::StringDictionaryBuilder>();
  arrow::ListBuilder lists(arrow::default_memory_pool(), words);
  for (const Words& row : {Words{"a", "bc"}, Words{}, Words{"", "a"}}) {
    Check(lists.Append());
    for (const std::string& word : row)
      Check(word.empty() ? words->AppendNull() : words->Append(word));
  }
  const auto column = Unwrap(lists.Finish());
  const auto table = arrow::Table::Make(
      arrow::schema({arrow::field("words", column->type())}), {column});

  const auto sink = Unwrap(arrow::io::BufferOutputStream::Create());
  if (form == kParquet) {
    Check(parquet::arrow::WriteTable(*table, arrow::default_memory_pool(), sink,
                                     10));
  } else {
    auto options = arrow::ipc::IpcWriteOptions::Defaults();
    options.use_threads = false;
    if (form == kCompressedFile)
      options.codec =
          Unwrap(arrow::util::Codec::Create(arrow::Compression::ZSTD));
    const auto writer = Unwrap(
        form == kStream
            ? arrow::ipc::MakeStreamWriter(sink, table->schema(), options)
            : arrow::ipc::MakeFileWriter(sink, table->schema(), options));
    Check(writer->WriteTable(*table));
    Check(writer->Close());
  }
  return Unwrap(sink->Finish())->ToString();
}

class TemporaryFile {
 public:
  explicit TemporaryFile(const std::string& contents) {
    std::ofstream(path, std::ios::binary) << contents;
  }
  ~TemporaryFile() { std::filesystem::remove(path); }

  const std::string path = std::filesystem::temp_directory_path() /
                           ("block_reader_test_" + std::to_string(getpid()));
};

Words ReadWords(Form form, const std::string& contents, int64_t rows = 3) {
  const TemporaryFile file(contents);
  const std::vector<FileInfo> files = {
      {file.path, form == kParquet ? FileInfo::kParquet : FileInfo::kIpc,
       InputFile(file.path).Digest()}};
  std::vector<Leaf> leaves = {
      {"words", {"words"}, {Dimension{}}, DType::kString}};
  leaves[0].fill = "?";
  const auto reader = BlockReader::Make(files, leaves, nullptr);
  const auto block = reader->Read({0, 0, 0, rows});
  const std::vector<RowRun> runs = {{&block->front(), 0, rows}};
  Gather gather;
  gather.Measure(leaves[0], 0, runs);
  std::vector<std::string_view> words(gather.shape()[0]);
  gather.Write(words.data());
  return {words.begin(), words.end()};
}

TEST(EachFormatGivesTheSameWords) {
  for (Form form : {kStream, kFile, kCompressedFile, kParquet}) {
    EXPECT(ReadWords(form, Contents(form)) == Words{"a", "bc", "?", "a"});
  }
}

TEST(ARowCountThatDiffersIsDamage) {
  for (int64_t rows : {2, 4}) {
    const std::string error = testing::ErrorOf(
        [&] { ReadWords(kParquet, Contents(kParquet), rows); });
    EXPECT(testing::Contains(error, "row group 0"));
  }
}

// Under the sanitizers this shows that what is not refused stays in its
// buffers.
TEST(EveryFlippedByteIsReadOrReported) {
  for (Form form : {kStream, kFile, kParquet}) {
    const std::string whole = Contents(form);
    int reported = 0;
    for (size_t at = 0; at < whole.size(); ++at) {
      std::string flipped = whole;
      flipped[at] ^= at % 3 ? 0x04 : 0xff;
      const std::string error =
          testing::ErrorOf([&] { ReadWords(form, flipped); });
      EXPECT(error.empty() || testing::Contains(error, "block_reader_test_"));
      reported += !error.empty();
    }
    EXPECT(reported > whole.size() / 10);
  }
}

}  // namespace
}  // namespace tfdata_ext
