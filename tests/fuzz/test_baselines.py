"""A user's baseline, which goes into the paper's tables and now and then into its figure."""

import shutil
import warnings

from experiments.paper import stored
from experiments.paper.__main__ import main
from fuzz.commands import STORED
from fuzz.harness import fuzz
from fuzz.mutations import spoil_file


def test_baselines(tmp_path, capsys):
    plain, path = (STORED / "baseline-1.csv").read_text("utf-8"), tmp_path / "baseline.csv"
    samples = [plain, plain.replace(",", ";").replace(".", ","), "Our runs\n\n" + plain.replace(",", "\t")]
    for name in ("V_S64_L6_6_6_6", "V_S64_L4_6_6_6", "V_S16_L4_4_4_100"):
        shutil.copy(stored.RESULTS / f"{name}.json", tmp_path)

    def baseline(rng):
        path.write_bytes(spoil_file(rng, rng.choice(samples)))
        outputs = ["fig5_values", "table4_speed_up"] + ["fig5_speed_up"] * (rng.random() < 0.005)
        folders = [f"--results={tmp_path}", f"--out={tmp_path / 'out'}"]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # of rows and runs that are left out
            main(["draw", *outputs, f"--baseline={path}", *folders, *rng.choice(([], ["--check=no"]))])
        capsys.readouterr()

    fuzz(baseline, trials=20)
