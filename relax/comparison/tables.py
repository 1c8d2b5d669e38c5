"""Formats a comparison for a terminal, or as Markdown, LaTeX or JSON."""

import re
from collections.abc import Callable
from typing import Any

from data_pipelines.io.json_output import encode_json

type Rows = list[list[str]]

_METRIC_NAMES = {"macro_f1": "macro F1", "micro_f1": "micro F1"}
_LATEX_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
} | {character: f"\\{character}" for character in "&%$#_{}"}


def format_comparison(comparison: dict[str, Any], style: str) -> str:
    """Returns the result of `compare_groups` in `style`: table, markdown, latex or json."""
    if style == "json":
        return encode_json(comparison, indent=2)
    tables = [_build_group_rows(comparison), _build_test_rows(comparison)]
    return "\n\n".join(_FORMATTERS[style](rows) for rows in tables if len(rows) > 1)


def _build_group_rows(comparison: dict[str, Any]) -> Rows:
    metric = _METRIC_NAMES.get(comparison["metric"], comparison["metric"])
    rows = [["Group", "Seeds", f"{comparison['split'].title()} {metric}", "By seed", "Differs in"]]
    for group in comparison["groups"]:
        deviation = group["standard_deviation"]
        suffix = "" if deviation is None else f" ± {deviation:.2f}"
        differences = [f"{key}={value}" for key, value in group["differences"].items()]
        rows.append(
            [
                group["name"],
                ", ".join(map(str, group["seeds"])),
                f"{group['mean']:.2f}{suffix}",
                ", ".join(f"{score:.2f}" for score in group["scores"]),
                ", ".join(differences),
            ]
        )
    return rows if len(rows) > 2 else [row[:-1] for row in rows]


def _build_test_rows(comparison: dict[str, Any]) -> Rows:
    return [["Group", "Against", "Difference", "95% interval", "p"]] + [
        [
            test["group"],
            test["against"],
            f"{test['difference']:+.2f}",
            "{:+.2f} to {:+.2f}".format(*test["interval"]),
            f"{test['p']:.3f}" if test["p"] >= 0.001 else "< 0.001",
        ]
        for test in comparison["tests"]
    ]


def _format_terminal(rows: Rows) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)


def _format_markdown(rows: Rows) -> str:
    escaped = [[re.sub(r"[\\|*_`<\[&]", r"\\\g<0>", cell) for cell in row] for row in rows]
    escaped.insert(1, ["---"] * len(rows[0]))
    return "\n".join(f"| {' | '.join(row)} |" for row in escaped)


def _format_latex(rows: Rows) -> str:
    escapes = str.maketrans(_LATEX_ESCAPES)
    header, *body = (" & ".join(cell.translate(escapes) for cell in row) + r" \\" for row in rows)
    begin = rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}"
    return "\n".join([begin, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"])


_FORMATTERS: dict[str, Callable[[Rows], str]] = {
    "table": _format_terminal,
    "markdown": _format_markdown,
    "latex": _format_latex,
}
