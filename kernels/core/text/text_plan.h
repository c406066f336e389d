#ifndef TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_PLAN_H_
#define TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_PLAN_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/core/base/byte_source.h"
#include "kernels/core/base/limits.h"
#include "kernels/core/text/vocabulary.h"

namespace tfdata_ext {

// What ends a line besides LF and CRLF: a CR on its own, or nothing.
enum class Newline { kAny, kLineFeed };

// For an op's attr, which is "" or "\n".
Newline NewlineNamed(const std::string& name);

struct TextFile {
  std::string path;
  std::string compression;  // Empty for none.
  std::string encoding;     // A name that iconv knows.
};

// One language of parallel text. Other text has a single side.
struct TextSide {
  std::vector<TextFile> files;
  std::optional<Vocabulary> vocabulary;
};

// What a text dataset reads, and what it makes of it.
struct TextPlan {
  std::vector<TextSide> sides;
  // A part is what can be read without the rest: the i-th file of each side if
  // these hold the same lines, or else everything.
  bool part_per_file = true;
  int64_t shard_count = 1;
  int64_t shard_index = 0;
  // The shard that owns each part's first line. Without them, a shard must read
  // the parts in turn to find its lines.
  std::vector<int64_t> first_shards;
  Newline newline = Newline::kAny;
  int64_t max_line_bytes = kMaxLineBytes;
  int64_t max_line_tokens = kMaxLineTokens;
  // How much text is tokenized at a time. No result depends on it.
  int64_t chunk_bytes = 256 << 10;

  std::string delimiter;  // Empty for runs of white space.
  int64_t max_length = kInt64Max;
  bool truncate = false;
  bool skip_blank = false;
  bool add_bos = false;
  bool add_eos = false;

  int64_t shuffle_buffer_size = 0;  // 0 keeps the order of the files.
  std::vector<int64_t> bucket_boundaries;
  std::vector<int64_t> batch_sizes = {1};  // One for each bucket.
  bool drop_remainder = false;

  // Throws if the members contradict each other.
  void Check() const;

  int64_t parts() const { return part_per_file ? sides[0].files.size() : 1; }
};

// Some of an epoch's parts: those from `begin` up to `end` in its order.
struct TextShare {
  uint64_t key = 0;  // Fixes the epoch's order.
  int64_t begin = 0;
  int64_t end = 0;
  bool is_last = false;
};

// What reading needs of the world outside.
class TextHost {
 public:
  virtual ~TextHost() = default;

  // The file's text as UTF-8, in which bytes that did not convert are invalid.
  // Any one thread may call this, while the iterator's own calls the others.
  virtual std::unique_ptr<ByteSource> Open(const TextFile& file) = 0;
  virtual TextShare NextShare() = 0;
  // Called often. What it throws interrupts a read, which can be tried again.
  virtual void Poll() = 0;
  // For the checkpoints of release 0.1, whose shards never shuffled the parts.
  // Any thread may call this, and the answer must not change.
  virtual bool reads_parts_in_turn() const { return false; }
};

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_CORE_TEXT_TEXT_PLAN_H_
