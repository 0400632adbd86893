"""The options of `wsesim run` and `wsesim check`, with `--set` and those of a program."""

import os
import shutil

from fuzz.commands import spoil_words, wsesim
from fuzz.harness import fuzz

COMMON = [
    "--n=4",
    "--machine=wse3",
    "--set=router.hop_cycles=2",
    "--set=host.timed_copies=true",
    "--set=clock_mhz=850.5",
    "--set=queues.input_words=[8,8,4,4,4,4,4,4]",
]
OF_RUN = [
    "--engine=tick",
    "--threads=1",
    "--max-cycles=9999",
    "--json=r.json",
    "--save=a.npz",
    "--profile",
    "--checkpoint=c.npz",
    "--checkpoint-every=0.5",
    "--resume=c.npz",
]
TRACE = ["--trace=t.json", "--trace-pes=0:2,0 (1, 0)", "--trace-cycles=0:1,000"]


def test_options(tmp_path, monkeypatch):
    folder = tmp_path / "work"

    def options(rng):
        shutil.rmtree(folder, ignore_errors=True)
        os.mkdir(folder)
        monkeypatch.chdir(folder)
        command, more = rng.choice([("check", []), ("run", rng.sample(OF_RUN, 2)), ("run", TRACE)])
        wsesim(command, *spoil_words(rng, ["two_pes", *rng.sample(COMMON, 2), *more]))

    fuzz(options, trials=40)
