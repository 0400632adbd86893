"""JSON results, in `wsesim compare`, in `wsesim plot` and as the paper stores them."""

import json
import shutil
import warnings

from experiments.output import Table, markdown
from experiments.paper import draw, stored
from experiments.paper.solves import Results
from fuzz.commands import STORED, wsesim
from fuzz.harness import fuzz
from fuzz.mutations import spoil_json

TABLES = [
    name for name in draw.OUTPUTS if name.endswith("values") or name.startswith(("table", "claims", "runs"))
]
FIGURES = [name for name in draw.OUTPUTS if name not in TABLES]


def test_compared_results(tmp_path):
    samples = [STORED / "result-1.json", STORED / "ipu-result-1.json"]
    documents = [json.loads(path.read_text()) for path in samples]
    spoilt = tmp_path / "spoilt.json"

    def compared_result(rng):
        spoilt.write_bytes(spoil_json(rng, rng.choice(documents)))
        wsesim("compare", *rng.sample([spoilt, rng.choice([spoilt, *samples])], 2))

    fuzz(compared_result, trials=30)


def test_plotted_results(tmp_path):
    result = json.loads((STORED / "paper-result-1.json").read_text())
    sweep = {"schema": 1, "points": [{"settings": {"size": size}, "result": result} for size in (4, 8)]}
    spoilt = tmp_path / "spoilt.json"

    def plotted_result(rng):
        spoilt.write_bytes(spoil_json(rng, rng.choice([result, sweep])))
        wsesim("plot", spoilt, "--out", tmp_path)

    fuzz(plotted_result, trials=5)


def test_the_papers_results(tmp_path):
    names = ["V_S64_L6_6_6_6", "V_S512_L9_6_6_6", "V_S64_L4_6_6_6", "smoother_S512"]
    originals = [stored.RESULTS / f"{name}.json" for name in names]

    def papers_result(rng):
        for path in originals:
            shutil.copy(path, tmp_path)
        victim = tmp_path / rng.choice(originals).name
        victim.write_bytes(spoil_json(rng, json.loads(victim.read_text())))
        for name in rng.sample(TABLES, 4) + rng.sample(FIGURES, rng.random() < 0.03):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)  # matplotlib's, about a crowded figure
                made = draw.OUTPUTS[name](Results(tmp_path), [])
                markdown(made.rows) if isinstance(made, Table) else made.draw_without_rendering()

    fuzz(papers_result, trials=8)
