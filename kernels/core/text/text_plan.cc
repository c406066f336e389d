#include "kernels/core/text/text_plan.h"

#include <algorithm>

#include "kernels/core/base/error.h"

namespace tfdata_ext {

Newline NewlineNamed(const std::string& name) {
  Require(name.empty() || name == "\n",
          "newline must be empty or a line feed, got \"", name, "\".");
  return name.empty() ? Newline::kAny : Newline::kLineFeed;
}

void TextPlan::Check() const {
  Require(!sides.empty(), "There must be at least one side.");
  for (const TextSide& side : sides) {
    Require(!side.files.empty(), "Every side must have a file.");
    Require(!part_per_file || side.files.size() == sides[0].files.size(),
            "part_per_file needs as many files on every side, got ",
            sides[0].files.size(), " and ", side.files.size(), ".");
  }
  Require(0 <= shard_index && shard_index < shard_count, "There is no shard ",
          shard_index, " of ", shard_count, ".");
  Require(first_shards.empty() || first_shards.size() == parts(), "There are ",
          parts(), " parts, but ", first_shards.size(), " first_shards.");
  for (int64_t first : first_shards) {
    Require(0 <= first && first < shard_count, "first_shards has ", first,
            ", but there are ", shard_count, " shards.");
  }
  Require(max_length >= 0, "max_length is negative: ", max_length, ".");
  Require(shuffle_buffer_size >= 0,
          "shuffle_buffer_size is negative: ", shuffle_buffer_size, ".");
  Require(std::is_sorted(bucket_boundaries.begin(), bucket_boundaries.end()),
          "bucket_boundaries must increase.");
  Require(batch_sizes.size() == bucket_boundaries.size() + 1, "There are ",
          bucket_boundaries.size() + 1, " buckets, but ", batch_sizes.size(),
          " batch_sizes.");
  for (int64_t size : batch_sizes) {
    Require(size > 0, "batch_sizes must be positive, got ", size, ".");
  }
}

}  // namespace tfdata_ext
