"""Results as Markdown tables and as a chart."""

import itertools
from pathlib import Path

from matplotlib.figure import Figure

SPEED_HEADER = "| workload | contender | speed | ours, as a multiple |\n|---|---|--:|--:|"
_COLOURS = {"ours": "#e8590c", "peer": "#5c7cfa", "limit": "#ced4da"}


def _rate(per_second: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "K")):
        if per_second >= size:
            return f"{per_second / size:.3g}{suffix}"
    return f"{per_second:.3g}"


def speed_rows(results: list[dict]) -> str:
    lines = []
    for index, result in enumerate(results):
        ratio = result["ratio"]
        is_named_above = index and results[index - 1]["workload"] == result["workload"]
        cells = [
            "" if is_named_above else result["workload"],
            result["contender"] + (" (limit)" if result["role"] == "limit" else ""),
            f"{_rate(result['per_second'])} {result['unit']}/s",
            "" if result["role"] == "ours" else f"{ratio:.0f}x" if ratio >= 20 else f"{ratio:.2f}x",
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def growth_table(results: list[dict]) -> str:
    header = "| case | to the first batch | epoch | added peak memory | kept after |\n"
    header += "|---|--:|--:|--:|--:|\n"
    return header + "\n".join(
        f"| {r['case']} | {r['first_batch_seconds']:.3f} s | {r['epoch_seconds']:.2f} s "
        f"| {r['added_peak_megabytes']:.0f} MB | {r['kept_megabytes']:.0f} MB |"
        for r in results
    )


def draw_chart(results: list[dict], path: Path) -> None:
    shown = [result for result in results if result["role"] != "limit" and not result["against"]]
    groups = [list(own) for _, own in itertools.groupby(shown, key=lambda r: r["workload"])]
    figure = Figure((8.5, 0.5 + 0.42 * len(groups) + 0.25 * len(shown)), layout="constrained")
    heights = [len(group) for group in groups]
    for axes, group in zip(
        figure.subplots(len(groups), squeeze=False, height_ratios=heights)[:, 0],
        groups,
        strict=True,
    ):
        speeds = [result["per_second"] for result in group]
        colours = [_COLOURS[result["role"]] for result in group]
        bars = axes.barh([result["contender"] for result in group], speeds, color=colours)
        labels = [
            _rate(r["per_second"])
            + ("" if r["role"] == "ours" else f"  (ours is {r['ratio']:,.1f}x)")
            for r in group
        ]
        axes.bar_label(bars, labels, padding=4, fontsize=9)
        axes.set_title(
            f"{group[0]['workload']}, {group[0]['unit']} per second",
            loc="left",
            weight="bold",
            size=10,
        )
        axes.set(xlim=(0, max(speeds) * 1.35), xticks=[])
        axes.invert_yaxis()
        axes.tick_params(length=0, labelsize=9)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=110)
