"""`python -m tests.prove`: plays seeded cases, or a saved one. docs/faults.md has the method."""

import argparse
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.lab.slurm import why_no_lab
from tests.prove.case import Case
from tests.prove.checks import Disagreement
from tests.prove.draw import draw_case
from tests.prove.play import Result, play
from tests.prove.shorten import shorten


def _cases(word, release):
    if Path(word).is_file():
        return [Case.parse(Path(word).read_text())]
    first, _, last = word.partition("-")
    return [draw_case(seed, release) for seed in range(int(first), int(last or first) + 1)]


def _options():
    parser = argparse.ArgumentParser(prog="python -m tests.prove", description=__doc__)
    parser.add_argument("cases", nargs="*", default=["0-50"], help="seeds, ranges such as 0-44, or saved cases")
    parser.add_argument("--release", default="99", help="draw only what this release of sacctsync can read")
    parser.add_argument("--labs", type=int, default=4, help="how many cases to play at once")
    parser.add_argument("--tries", type=int, default=12, help="how many runs to spend on shortening a failure")
    parser.add_argument("--about", default="", help="shorten the first disagreement that has this text")
    parser.add_argument("--keep", type=Path, help="a folder for each case's files, output and logs")
    return parser.parse_args()


def _summary(cases, results, seconds):
    verdicts = Counter(verdict for result in results for verdict in result.verdicts.values())
    counts = sum((result.counts for result in results), Counter())
    decided = sum(result.decided for result in results)
    versions = Counter(case.version for case in cases)
    configurations = len({str(case.slurm) for case in cases})
    return [
        f"{len(cases)} cases in {seconds / 60:.1f} minutes, under {configurations} configurations",
        ", ".join(f"Slurm {version}: {count}" for version, count in sorted(versions.items())),
        f"{decided} jobs decided; " + ", ".join(f"{verdict}: {count}" for verdict, count in sorted(verdicts.items())),
        ", ".join(f"{what}: {count}" for what, count in sorted(counts.items())),
        f"{sum(len(result.disagreements) for result in results)} disagreements",
    ]


def main():
    options = _options()
    if reason := why_no_lab():
        return reason
    cases = [case for word in options.cases for case in _cases(word, options.release)]

    def play_and_print(case):
        try:
            result = play(case, options.keep and options.keep / str(case.seed))
        except Exception:  # the other cases are still worth their time
            result = Result([Disagreement(0, "the case could not be played", traceback.format_exc())])
        lines = [f"seed {case.seed} on {case.version}: {result.decided} jobs decided", *map(str, result.disagreements)]
        print("\n  ".join(lines), flush=True)
        return result

    started = time.monotonic()
    with ThreadPoolExecutor(options.labs) as pool:
        results = list(pool.map(play_and_print, cases))
    print("", *_summary(cases, results, time.monotonic() - started), sep="\n", flush=True)
    failures = [(case, found) for case, result in zip(cases, results, strict=True) for found in result.disagreements]
    for case, failure in failures:
        if failure.check and options.about in str(failure):
            text = shorten(case, failure, options.tries).text()
            with tempfile.NamedTemporaryFile("w", prefix=f"prove-{case.seed}-", suffix=".yaml", delete=False) as saved:
                saved.write(text)
            print(f"\nSeed {case.seed}, {failure}\n\n{text}\nTo rerun it: python -m tests.prove {saved.name}")
            break
    return 1 if failures else 0


sys.exit(main())
