"""Draws rows of pullback_bench under the roofs that this machine's bare loops set, as an SVG picture.

Flags that it does not know go to pullback_bench, such as --gemm=MxNxK.
"""

import argparse
import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path

from program import add_program_flag
from timings import Timings

ROWS = "Gemm/[0-9x]+/NN/|Map/(add|tanh)/|Reduce/sum/|Adam/"
# How the library's own rows begin. Any other is a user's.
OURS = (
    "Adam", "Autodiff", "Chain", "CheckFinite", "Cholesky", "Concatenate", "EagerOp", "Env", "Fused",
    "Indexed", "Iteration", "Map", "MetaGradient", "Peak", "PolicyAct", "Random", "Reduce", "Scan",
    "SolveTriangular", "Update",
)  # fmt: skip
WIDTH, HEIGHT = 960, 600
LEFT, TOP, RIGHT, BOTTOM = 70, 70, 930, 540
INK, FAINT = "#222", "#777"
# A colour, a radius and whether it is filled, so that points which coincide all show.
SERIES = {
    "pullback": ("#0b62c4", 4, True),
    "Eigen": ("#d9730d", 6, False),
    "OpenBLAS": ("#1b8a5a", 8, False),
    "cuBLAS": ("#1b8a5a", 8, False),
    "ladder": ("#8e44ad", 4, True),
    "yours": ("#d0213a", 4, True),
}

Box = tuple[float, float, float, float]  # Left, top, right and bottom


@dataclass(frozen=True)
class Point:
    name: str
    intensity: float  # Flops for each byte
    rate: float  # GFLOP/s
    roof: float  # The most that it could be, from the memory that holds its data

    @property
    def series(self) -> str:
        family, last = self.name.partition("/")[0], self.name.rpartition("/")[2]
        if family == "Gemm" and last in SERIES:
            return last
        return "pullback" if family in OURS else "ladder" if family == "Ladder" else "yours"

    @property
    def label(self) -> str:
        """The contenders for one product share theirs."""
        if not self.name.startswith("Gemm/"):
            return self.name
        return self.name.rpartition("/")[0].removesuffix("/NN").removeprefix("Gemm/")


@dataclass(frozen=True)
class Axis:
    """Logarithmic, from `low` at the pixel `start` to `high` at `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        return self.start + (self.end - self.start) * math.log(value / self.low, self.high / self.low)

    def ticks(self) -> list[float]:
        powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)))
        return [
            tick
            for power in powers
            for step in (1, 3)
            if self.low <= (tick := step * 10.0**power) <= self.high
        ]


def element(tag: str, inside: str = "", **attributes: object) -> str:
    listed = "".join(
        f' {key.replace("_", "-")}="{round(value, 1) if isinstance(value, float) else value}"'
        for key, value in attributes.items()
    )
    return f"<{tag}{listed}>{inside}</{tag}>"


def text(words: str, x: float, y: float, anchor: str = "start", fill: str = INK, **attributes: object) -> str:
    return element("text", escape(words), x=x, y=y, text_anchor=anchor, fill=fill, **attributes)


def line(x1: float, y1: float, x2: float, y2: float, stroke: str, width: float = 1) -> str:
    return element("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, stroke_width=width)


def marker(series: str, x: float, y: float, tip: str = "") -> str:
    colour, radius, is_filled = SERIES[series]
    title = element("title", escape(tip)) if tip else ""
    return element(
        "circle",
        title,
        cx=x,
        cy=y,
        r=radius,
        stroke=colour,
        stroke_width=1.5,
        fill=colour if is_filled else "none",
    )


def headroom(point: Point, x: Axis, y: Axis) -> str:
    """A dotted line from a point to its own roof."""
    across, top, colour = x(point.intensity), y(point.roof), SERIES[point.series][0]
    title = element("title", escape(f"{point.name}: at most {point.roof:.1f} GFLOP/s"))
    path = f"M{across:.1f} {y(point.rate):.1f} V{top:.1f} m-5 0 h10"
    return element("path", title, d=path, stroke=colour, stroke_dasharray="2 1", fill="none")


def grid(x: Axis, y: Axis) -> Iterator[str]:
    for tick in x.ticks():
        yield line(x(tick), TOP, x(tick), BOTTOM, "#eee") + text(f"{tick:g}", x(tick), BOTTOM + 18, "middle")
    for tick in y.ticks():
        yield line(LEFT, y(tick), RIGHT, y(tick), "#eee") + text(f"{tick:g}", LEFT - 8, y(tick) + 4, "end")
    yield text("Flops for each byte that must be read or written", (LEFT + RIGHT) / 2, BOTTOM + 42, "middle")
    yield text("GFLOP/s", -(TOP + BOTTOM) / 2, 22, "middle", transform="rotate(-90)")


def roofs(x: Axis, y: Axis, peak: float, bandwidths: dict[int, float]) -> Iterator[str]:
    yield line(x(peak / max(bandwidths.values())), y(peak), RIGHT, y(peak), INK, 1.5)
    yield text(f"Multiply-adds: {peak:,.0f} GFLOP/s", RIGHT, y(peak) - 10, "end")
    slope = math.degrees(math.atan2(y(2) - y(1), x(2) - x(1)))
    for kib, rate in bandwidths.items():
        start = max(x.low, y.low / rate)
        yield line(x(start), y(start * rate), x(peak / rate), y(peak), "#c4c4c4", 1.5)
        size = f"{kib // 1024} MiB" if kib >= 1024 else f"{kib} KiB"
        turned = f"translate({x(start):.1f} {y(start * rate):.1f}) rotate({slope:.1f})"
        yield text(f"{size}: {rate:,.0f} GB/s", 10, -4, fill=FAINT, transform=turned, font_size=11)


def overlaps(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def labels(x: Axis, y: Axis, points: list[Point], peak: float) -> Iterator[str]:
    """Each takes the nearest free place below or beside its best point. If there is none, it is left out."""
    taken: list[Box] = [
        (x(p.intensity) - 7, y(p.rate) - 7, x(p.intensity) + 7, y(p.rate) + 7) for p in points
    ]
    best = {point.label: point for point in sorted(points, key=lambda point: point.rate)}
    for point in points:
        yield line(x(point.intensity), y(point.rate), x(point.intensity), y(best[point.label].rate), "#bbb")
    for point in sorted(best.values(), key=lambda point: -point.intensity):
        px, py, width = x(point.intensity), y(point.rate), 6.6 * len(point.label) + 30
        for drop, is_right in itertools.product(range(0, 200, 8), (True, False)):
            left = px + 10 if is_right else px - 10 - width
            box = (left, py + drop - 7, left + width, py + drop + 7)
            is_inside = box[0] > LEFT and box[2] < WIDTH and y(peak) < box[1] and box[3] < BOTTOM
            if is_inside and not any(overlaps(box, other) for other in taken):
                taken += [box, (px - 1, py, px + 1, py + drop)]
                edge = px + (10 if is_right else -10)
                yield line(px, py, px, py + drop, "#bbb") + line(
                    px, py + drop, (3 * edge + px) / 4, py + drop, "#bbb"
                )
                yield text(point.label, edge, py + drop + 4, "start" if is_right else "end", font_size=11)
                break


def picture(title: str, points: list[Point], peak: float, bandwidths: dict[int, float]) -> str:
    intensities = [point.intensity for point in points] + [peak / rate for rate in bandwidths.values()]
    rates = [rate for point in points for rate in (point.rate, point.roof)] + [peak, peak / 10]
    x = Axis(min(intensities) / 5, max(intensities) * 2, LEFT, RIGHT)
    y = Axis(min(rates) / 4, max(rates) * 1.4, BOTTOM, TOP)
    parts = [
        element("rect", width=WIDTH, height=HEIGHT, fill="white"),
        text(title, LEFT, 34, font_size=17, font_weight="bold"),
        *grid(x, y),
        *roofs(x, y, peak, bandwidths),
        *labels(x, y, points, peak),
        *(headroom(point, x, y) for point in points),
        *(
            marker(
                p.series,
                x(p.intensity),
                y(p.rate),
                f"{p.name}: {p.rate:.1f} GFLOP/s, {p.rate / p.roof:.0%} of its roof",
            )
            for p in points
        ),
    ]
    for index, series in enumerate(name for name in SERIES if any(p.series == name for p in points)):
        parts += [marker(series, LEFT + 8 + 110 * index, 54), text(series, LEFT + 22 + 110 * index, 58)]
    frame = {"xmlns": "http://www.w3.org/2000/svg", "viewBox": f"0 0 {WIDTH} {HEIGHT}", "width": WIDTH}
    return element("svg", "\n".join(parts), font_family="sans-serif", font_size=12, **frame) + "\n"


def point_for(timings: Timings, prefix: str, name: str, peak: float, bandwidths: dict[int, float]) -> Point:
    row, rate = timings.repeats[prefix + name][0], timings.median(prefix + name, "GFLOP/s")
    intensity = row["GFLOP/s"] / row["GB/s"]
    if row.get("%peak"):  # The program measured the bandwidth for this very size.
        return Point(name, intensity, rate, 100 * row["GFLOP/s"] / row["%peak"])
    kib = row["GB/s"] * 1e9 * row["seconds"] / 1024
    level = min((size for size in bandwidths if size >= kib), default=max(bandwidths))
    return Point(name, intensity, rate, min(peak, intensity * bandwidths[level]))


def draw(timings: Timings, prefix: str, rows: re.Pattern[str]) -> str:
    names = [name.removeprefix(prefix) for name in timings.repeats if name.startswith(prefix)]
    bandwidths: dict[int, float] = {}
    chosen = []
    for name in names:
        flops, moved = (timings.values(prefix + name, key) for key in ("GFLOP/s", "GB/s"))
        if size := re.fullmatch(r"Peak/\w+/(\d+)KiB", name):
            bandwidths[int(size[1])] = max(bandwidths.get(int(size[1]), 0), *moved)
        elif rows.match(name) and flops and moved:
            chosen.append(name)
    peaks = timings.values(f"{prefix}Peak/multiply_add", "GFLOP/s")
    if not peaks or not bandwidths:
        raise SystemExit(f"a roofline needs the rows {prefix}Peak/..., and these results lack them")
    if not chosen:
        raise SystemExit(f"no row that has both flops and bytes begins with {rows.pattern}")
    points = [point_for(timings, prefix, name, max(peaks), bandwidths) for name in chosen]
    kernels = prefix.rstrip("/") or timings.kernel_sets[0]
    device = (
        timings.context["cuda"].partition(",")[0] if kernels == "cuda" else f"one core, {kernels} kernels"
    )
    return picture(f"Roofline in float32: {device}", points, max(peaks), bandwidths)


def pattern(source: str) -> re.Pattern[str]:
    try:
        return re.compile(source)
    except re.error as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench roofline", description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--results", type=Path, metavar="FILE", help="draw saved results, and measure nothing"
    )
    parser.add_argument("--out", type=Path, default=Path("roofline.svg"), metavar="FILE")
    parser.add_argument("--rows", type=pattern, default=ROWS, metavar="REGEX", help="how their names begin")
    parser.add_argument(
        "--on", default="", metavar="PREFIX", help="cuda, or a kernel set other than the chosen one"
    )
    add_program_flag(parser)
    args, flags = parser.parse_known_args()
    prefix = f"{args.on}/" if args.on else ""
    if args.results is None:
        chosen = f"--benchmark_filter=^{prefix}(Peak/|{args.rows.pattern})"
        timings = Timings.measure(args, chosen, "--benchmark_repetitions=3", *flags)
    elif flags:
        parser.error(f"saved results take no flags for pullback_bench, but got {' '.join(flags)}")
    else:
        timings = Timings.load(args.results)
    try:
        args.out.write_text(draw(timings, prefix, args.rows))
    except OSError as error:
        raise SystemExit(f"cannot write {args.out}: {error.strerror}") from None
    print(f"wrote {args.out}")


if __name__ == "__main__":
    main()
