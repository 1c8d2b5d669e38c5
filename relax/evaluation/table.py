"""Formats a score as a table by relation."""

from relax.evaluation.scorer import Score

_INTERVAL_TITLES = {"macro_f1": "macro F1", "micro_f1": "micro F1", "accuracy": "accuracy"}


def format_table(score: Score) -> str:
    """Returns a row for each relation, then the averages, intervals and official macro F1."""
    metrics, micro = score.metrics(), score.micro
    rows = [
        (name, counts.precision, counts.recall, counts.f1, counts.actual)
        for name, counts in (*score.relations.items(), ("Micro average", micro))
    ]
    macro = metrics["precision"], metrics["recall"], metrics["macro_f1"]
    rows.append(("Macro average", *macro, micro.actual))
    width = max(len(row[0]) for row in rows)
    lines = [f"{'Relation':{width}}  Precision  Recall      F1    Count"]
    for name, precision, recall, f1, count in rows:
        lines.append(f"{name:{width}}  {precision:9.2f}  {recall:6.2f}  {f1:6.2f}  {count:7}")
    lines.insert(-2, "")
    skipped = f", of which {score.skipped} have no prediction" if score.skipped else ""
    intervals = [
        "{} {:.1f} to {:.1f}".format(title, *score.intervals[metric])
        for metric, title in _INTERVAL_TITLES.items()
    ]
    lines += [
        "",
        f"95% intervals: {', '.join(intervals)}",
        f"Accuracy: {metrics['accuracy']:.2f} on {score.count} pairs{skipped}",
        f"Macro F1 (official): {metrics['macro_f1']:.2f}",
    ]
    return "\n".join(lines)
