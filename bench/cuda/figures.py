"""Turns times into Markdown tables."""

from dataclasses import dataclass
from statistics import median

COPY, KFUSE = "copy", "kfuse"
PLAIN, GRAPH, HAND, TORCH = "Launches", "CUDA Graph", "By hand", "torch.compile"
BASELINES = [PLAIN, GRAPH, HAND, TORCH]


@dataclass
class Row:
    name: str
    # What the fused plan reads plus what it writes, and likewise the copy.
    moved: int
    copied: int
    # Each rival's seconds in each round.
    laps: dict[str, list[float]]

    def lead(self, baseline: str) -> float:
        pairs = zip(self.laps[baseline], self.laps[KFUSE], strict=True)
        return median(other / own for other, own in pairs)

    def share_of_copy(self) -> float:
        return self.lead(COPY) * self.moved / self.copied


def table(gpu: str, rows: list[Row]) -> str:
    bandwidth = median(row.copied / lap for row in rows for lap in row.laps[COPY])
    headings = ["Plan", "kfuse, µs", *(f"× {it}" for it in BASELINES), "Of copy"]
    lines = [headings, ["---", *["--:"] * (len(headings) - 1)]]
    for row in rows:
        leads = [f"{row.lead(it):.2f}" if it in row.laps else "" for it in BASELINES]
        time, share = f"{median(row.laps[KFUSE]) * 1e6:.1f}", f"{row.share_of_copy():.0%}"
        lines.append([row.name, time, *leads, share])
    heading = f"{gpu}, which copies at {bandwidth / 1e9:.0f} GB/s, reads and writes together.\n"
    return "\n".join([heading, *(f"| {' | '.join(line)} |" for line in lines)])
