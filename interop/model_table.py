"""Writes what each run found into the table of docs/guide/models.md, and the README's summary."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE, README = ROOT / "docs" / "guide" / "models.md", ROOT / "README.md"

HEADING = ["Framework", "Model", "Predicts", "Trains", "Prediction, s", "Step, s", "Missing"]
VERDICTS = {True: "yes", False: "no", None: "not tried"}


def record(framework, model, *, predicts, trains, seconds=(None, None), missing=""):
    """Replaces that model's row. `seconds` are those of a prediction and of a training step."""
    lines = _between("models").search(PAGE.read_text())[0].splitlines()[2:]
    cells = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    rows = {(row[0], row[1]): row for row in cells}
    times = ["" if time is None else f"{time:.1f}" for time in seconds]
    rows[framework, model] = [
        framework,
        model,
        VERDICTS[predicts],
        VERDICTS[trains],
        *times,
        missing,
    ]
    ordered = sorted(rows.values(), key=lambda row: (row[0].lower(), row[1].lower()))
    _replace(PAGE, "models", [HEADING, ["---"] * len(HEADING), *ordered])
    _replace(README, "models", _summary(ordered))


def _summary(rows):
    table = [
        ["On the CPU, unedited", "Models tried", "Predict", "Take a training step"],
        ["---"] * 4,
    ]
    for framework in dict.fromkeys(row[0] for row in rows):
        own = [row for row in rows if row[0] == framework]
        counts = len(own), *(sum(row[column] == "yes" for row in own) for column in (2, 3))
        table.append([framework, *map(str, counts)])
    return table


def _between(name):
    return re.compile(rf"(?<=<!-- {name} -->\n).*(?=<!-- end of {name} -->)", re.DOTALL)


def _replace(page, name, rows):
    text = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    page.write_text(_between(name).sub(lambda _: text, page.read_text()))
