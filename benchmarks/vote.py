"""An ensemble's predictions: for each row, the most frequent label in the predictions files.

    python -m benchmarks.vote FILE... | relax score - KEY

The earliest file breaks a tie.
"""

import argparse
from pathlib import Path
from statistics import mode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    lines_by_file = [path.read_text("utf-8").splitlines() for path in parser.parse_args().files]
    for line_number, lines in enumerate(zip(*lines_by_file, strict=True), start=1):
        row_ids = [line.partition("\t")[0] for line in lines]
        if len(set(row_ids)) > 1:
            parser.error(f"the files have different row ids on line {line_number}: {row_ids}")
        print(mode(lines))


if __name__ == "__main__":
    main()
