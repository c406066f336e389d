#include "kernels/core/text/text_record.h"

#include <cstring>

#include "kernels/core/text/text_snapshot.h"

namespace tfdata_ext {
namespace {

// A long line is split a piece at a time, so that its edges are never all held.
constexpr size_t kPieceTokens = 1 << 14;

// Calls `visit(offset, first, count)` for each piece of the first `limit`
// tokens, with edges that count from `offset`. Returns the number of tokens.
template <typename Visit>
size_t ForEachPiece(std::string_view line, size_t limit, Tokenizer& tokenizer,
                    Visit visit) {
  for (size_t offset = 0, first = 0;; first += kPieceTokens) {
    const size_t count = tokenizer.Split(
        line.substr(offset), std::min(limit - first, kPieceTokens + 1));
    visit(offset, first, std::min(count, kPieceTokens));
    if (count <= kPieceTokens) return first + count;
    offset += tokenizer.edges()[2 * kPieceTokens];
  }
}

}  // namespace

SideOutcome AddSide(const TextPlan& plan, const TextSide& side,
                    std::string_view line, Tokenizer& tokenizer,
                    Records& records) {
  const size_t max_length = plan.max_length, max_tokens = plan.max_line_tokens;
  const size_t found = ForEachPiece(line, std::min(max_length, max_tokens) + 1,
                                    tokenizer, [](size_t, size_t, size_t) {});
  if (plan.skip_blank && (found == 0 || line.empty())) {
    return SideOutcome::kDropped;
  }
  if (found > max_length && !plan.truncate) return SideOutcome::kDropped;
  const size_t count = std::min(found, max_length);
  if (count > max_tokens) return SideOutcome::kTooManyTokens;

  records.push_back(count);
  if (count == 0) return SideOutcome::kAdded;
  const size_t start = records.size();
  records.resize(start + (side.vocabulary ? count : 2 * count));
  const auto write = [&](size_t offset, size_t first, size_t size) {
    const uint32_t* edges = tokenizer.edges();
    if (side.vocabulary) {
      side.vocabulary->FindAll(line.data() + offset, edges, size,
                               &records[start + first]);
    } else {
      std::transform(edges, edges + 2 * size, &records[start + 2 * first],
                     [&](uint32_t edge) { return edge + offset; });
    }
  };
  if (found <= kPieceTokens) {
    write(0, 0, count);
  } else {
    ForEachPiece(line, count, tokenizer, write);
  }
  if (!side.vocabulary) {
    const size_t bytes = records.back(), text = records.size();
    records.resize(text + (bytes + 3) / 4);
    std::memcpy(records.data() + text, line.data(), bytes);
  }
  return SideOutcome::kAdded;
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
