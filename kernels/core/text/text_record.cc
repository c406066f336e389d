#include "kernels/core/text/text_record.h"

#include <cstring>

namespace tfdata_ext {

bool MakeRecord(const TextPlan& plan, const LineReader& reader,
                Tokenizer& tokenizer, Records& record) {
  const size_t max_length = plan.max_length;
  record.clear();
  for (size_t side = 0; side < plan.sides.size(); ++side) {
    const std::string_view line = reader.line(side);
    size_t count = tokenizer.Split(line, max_length + 1);
    if (plan.skip_blank && (count == 0 || line.empty())) return false;
    if (count > max_length && !plan.truncate) return false;
    count = std::min(count, max_length);

    const uint32_t* edges = tokenizer.edges();
    record.push_back(count);
    if (count == 0) continue;
    const size_t start = record.size();
    if (const auto& vocabulary = plan.sides[side].vocabulary) {
      record.resize(start + count);
      vocabulary->FindAll(line.data(), edges, count, &record[start]);
    } else {
      const size_t bytes = edges[2 * count - 1];
      record.resize(start + 2 * count + (bytes + 3) / 4);
      std::memcpy(std::copy_n(edges, 2 * count, &record[start]), line.data(),
                  bytes);
    }
  }
  return true;
}

const uint32_t* CheckedRecordEnd(const TextPlan& plan, const uint32_t* words,
                                 const uint32_t* limit) {
  for (const TextSide& side : plan.sides) {
    ExpectOfSnapshot(words < limit);
    const size_t count = words[0], room = limit - words - 1;
    if (side.vocabulary || count == 0) {
      ExpectOfSnapshot(count <= room);
    } else {
      const uint32_t* edges = words + 1;
      ExpectOfSnapshot(2 * count <= room &&
                       std::is_sorted(edges, edges + 2 * count) &&
                       edges[2 * count - 1] <= (room - 2 * count) * 4);
    }
    words = Tokens(words, side).end();
  }
  return words;
}

}  // namespace tfdata_ext
