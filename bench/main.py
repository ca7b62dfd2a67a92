"""Measures luad and its peers in alternating runs, and prints Markdown tables."""

import argparse
import math
import os
import signal
import statistics
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import runaway
import script_rows
import service_rows
import size_rows
from process import BenchError
from row import Contenders, Figures, Setup

ROWS = {
    row.__name__.replace("_", "-"): row
    for row in service_rows.ROWS + script_rows.ROWS + size_rows.ROWS
}
RUNAWAY = "runaway"
TITLES = {name: row.__doc__ for name, row in ROWS.items()} | {
    RUNAWAY: "A small Eval beside each runaway script, in one run"
}
QUICK_DIVISOR = 10


def measure(contenders: Contenders, runs: int) -> dict[str, list[Figures]]:
    """Each run starts with another contender, so that drift in the machine favours none."""
    names = list(contenders)
    results: dict[str, list[Figures]] = {name: [] for name in names}
    for run in range(runs):
        first = run % len(names)
        for name in names[first:] + names[:first]:
            try:
                results[name].append(contenders[name]())
            except (BenchError, OSError, subprocess.SubprocessError) as error:
                raise BenchError(f"{name}: {error}") from error
    return results


def number(value: float) -> str:
    """At least three significant digits, and no exponent."""
    decimals = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{decimals}f}"


def advantage(unit: str, ours: float, theirs: float) -> str:
    """How many times better luad did. Rates are better high, and all else low."""
    above, below = (ours, theirs) if unit.endswith("/s") else (theirs, ours)
    return f"{number(above / below)}x" if below > 0 else ""


def compare(results: dict[str, list[Figures]]) -> list[list[str]]:
    lines = [["", "Median", "Unit", "Range", "luad's advantage"]]
    for unit in results["luad"][0]:
        ours = statistics.median(figures[unit] for figures in results["luad"])
        for name, runs in results.items():
            if values := [figures[unit] for figures in runs if unit in figures]:
                median = statistics.median(values)
                spread = f"{number(min(values))} to {number(max(values))}"
                ratio = "" if name == "luad" else advantage(unit, ours, median)
                lines.append([name, number(median), unit, spread, ratio])
    return lines


def print_table(lines: Iterable[list[str]], widths: list[int]) -> None:
    """Prints each line as soon as it is known."""
    for count, line in enumerate(lines):
        for cells in [line] if count else [line, ["-" * width for width in widths]]:
            padded = (cell.ljust(width) for cell, width in zip(cells, widths))
            print("|", " | ".join(padded), "|", flush=True)


def describe_machine() -> str:
    info = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in info if line.startswith("model name"))
    model = next(models, os.uname().machine)
    return f"{model}, {len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {name:18}{title}" for name, title in TITLES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="the default is all of them")
    parser.add_argument("--runs", type=int, default=5, help="runs of each contender (default: 5)")
    parser.add_argument(
        "--quick", action="store_true", help="one small run, to see that everything works"
    )
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="only the runaways that have this in their title"
    )
    parser.add_argument("--plain", action="store_true", help="measure what ./dev build makes")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.rows if name not in TITLES]:
        parser.error(f"there is no row '{unknown[0]}'; choose from {', '.join(TITLES)}")
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    return options


def main() -> int:
    options = parse_options()
    # Unwinding is what stops the servers.
    for ending in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, lambda received, _frame: sys.exit(128 + received))

    setup = Setup(options.build.resolve(), QUICK_DIVISOR if options.quick else 1)
    runs = 1 if options.quick else options.runs
    how = "Shortened runs: these are not results." if options.quick else f"Medians of {runs}."
    print(f"{describe_machine()}. {how}")
    status = 0
    for name in options.rows or TITLES:
        print(f"\n### {TITLES[name]} (`{name}`)\n", flush=True)
        try:
            if name == RUNAWAY:
                print_table(runaway.lines(setup, options.only), runaway.WIDTHS)
            else:
                lines = compare(measure(ROWS[name](setup), runs))
                print_table(lines, [max(map(len, column)) for column in zip(*lines)])
        except BenchError as error:
            print(f"{name} failed: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
