"""Packing as the manual defines it, over lists."""


def plain_rows(sequences, length, split=True, open_rows=32):
    """Each row as a list of its segments."""

    def size(row):
        return sum(map(len, row))

    sent, rows = [], []
    for sequence in filter(None, sequences):
        if split:
            for index, token in enumerate(sequence):
                if not rows or size(rows[-1]) == length:
                    rows.append([])
                if index == 0 or not rows[-1]:
                    rows[-1].append([])
                rows[-1][-1].append(token)
        elif roomy := [row for row in rows if size(row) + len(sequence) <= length]:
            roomy[0].append(sequence)
        else:
            if len(rows) == open_rows:
                sent.append(rows.pop(rows.index(max(rows, key=size))))
            rows.append([sequence])
    return sent + rows


def plain_pack(sequences, length, split=True, open_rows=32, pad_value=0):
    def padded(items, pad=0):
        return items + [pad] * (length - len(items))

    return [
        {
            "values": padded([token for segment in row for token in segment], pad_value),
            "segment_ids": padded([i for i, segment in enumerate(row, 1) for _ in segment]),
            "positions": padded([i for segment in row for i in range(len(segment))]),
        }
        for row in plain_rows(sequences, length, split, open_rows)
    ]


def numbered(lengths):
    """Sequences of these lengths, which hold the numbers from 1 on."""
    tokens = iter(range(1, sum(lengths) + 1))
    return [[next(tokens) for _ in range(length)] for length in lengths]


def in_batches(rows, size, drop_remainder=False):
    groups = [rows[start : start + size] for start in range(0, len(rows), size)]
    return [
        {key: [row[key] for row in group] for key in group[0]}
        for group in groups
        if len(group) == size or not drop_remainder
    ]
