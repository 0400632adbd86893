"""What the stand-ins for the SDK read: flags, compiled folders, the cache, archives, port maps, traces."""

import json
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest

from fuzz.commands import spoil_words, tool
from fuzz.harness import fuzz
from fuzz.mutations import spoil_bytes, spoil_json, spoil_text, spoil_values
from wsesim.caches import read_entry, write_entry
from wsesim.cli.sdk_tools import cs_readelf, cslc
from wsesim.sdk import appliance, compile_cache, port_maps
from wsesim.sdk.debug import trace_values
from wsesim.sdk.runtime import SdkRuntime

EXAMPLE = Path(__file__).parents[2] / "programs" / "row_sum"
FLAGS = ["layout.csl", "--arch=wse3", "--params=width:2,length:0x4", "--memcpy", "-o", "out"]
OPTIONAL_FLAGS = [
    "--fabric-dims=12,4",
    "--fabric-offsets=5,1",
    "--channels=1",
    "--width-west-buf=1",
    "-width-east-buf=0",
    "--colors=c:3",
    "--import-path=libs",
    "--fp16-format=bf16",
    "--max-parallelism=2",
    "--verbose",
]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLE, tmp_path / "deep" / "project"))  # `-o ..` stays in tmp_path
    monkeypatch.setenv("WSESIM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(compile_cache, "_compiler", list)  # which reads all of wsesim's source
    tool(cslc, *FLAGS)


def test_the_flags_of_cslc():
    def flags(rng):
        tool(cslc, *spoil_words(rng, FLAGS + rng.sample(OPTIONAL_FLAGS, 3)))

    fuzz(flags, trials=15)


@pytest.mark.filterwarnings("ignore::wsesim.ProgramWarning")
def test_compiled_folders():
    port = {"color": 0, "x": 1, "y": 0, "is_input": True}
    description = json.loads(Path("out/out.json").read_text()) | {"ports": {"in": port}}
    placeholder = Path("out/bin/out_0_0.elf")
    text = placeholder.read_text()

    def compiled_folder(rng):
        Path("out/out.json").write_bytes(spoil_json(rng, description))
        placeholder.write_bytes(spoil_text(rng, text).encode(errors="replace"))
        tool(cs_readelf, "--symbols", rng.choice([placeholder, "out", "out", "out"]))
        runner = SdkRuntime("out")
        runner.run()
        if rng.random() < 0.3:
            runner.send("in", np.zeros(1, np.float32))
        runner.launch("add_up")
        runner.stop()

    fuzz(compiled_folder, trials=20)


def test_entries_of_the_cache(tmp_path):
    """A spoilt entry is compiled again, unless its checksum fits. Then it may be wrong, but only in `out`."""
    (path,) = (tmp_path / "cache" / "compilations").iterdir()
    content = path.read_bytes()
    document = read_entry(path, compile_cache._HEADER, dict, len(content))
    names = sorted(Path().iterdir())

    def entry(rng):
        spoilt = spoil_values(rng, document)
        if rng.random() < 0.3:
            artifacts = document["artifacts"]
            spoilt = document | {"artifacts": artifacts | {"image": spoil_bytes(rng, artifacts["image"])}}
        try:
            write_entry(path, compile_cache._HEADER, spoilt)
        except (OverflowError, UnicodeError, msgspec.EncodeError):  # the format has no such value
            path.write_bytes(spoil_bytes(rng, content))
        shutil.rmtree("out", ignore_errors=True)
        tool(cslc, *FLAGS)
        assert sorted(Path().iterdir()) == names
        tool(cs_readelf, rng.choice(["out", "out/bin/out_1_0.elf"]))

    fuzz(entry, trials=10)


def test_archives():
    content = appliance._packed(Path("out"), "cs_0")

    def archive(rng):
        Path("a.tar.gz").write_bytes(rng.choice((content, *[spoil_bytes(rng, content)] * 9)))
        appliance.SdkRuntime("a.tar.gz")

    fuzz(archive, trials=20)


def test_port_maps(monkeypatch):
    monkeypatch.setattr(port_maps, "MAX_ELEMENTS", 1 << 16)
    matrix = np.arange(24, dtype=np.float32).reshape(4, 6)

    def port_map(rng):
        text = spoil_text(rng, "{ A[j=0:3][i=0:5] -> [PE[ i // 3 , j // 2 ] -> index[ j % 2 , i % 3 ]] }")
        *_, spread = port_maps.convert_input_tensor(text, matrix)
        assert port_maps.format_output_tensor(text, np.float32, spread).tobytes() == matrix.tobytes()

    fuzz(port_map, trials=300)


def test_traces():
    def trace(rng):
        words = [rng.choice((rng.randrange(13), rng.randrange(1 << 16))) for _ in range(rng.randrange(9))]
        assert len(list(trace_values(np.array(words, np.uint16)))) <= len(words)

    fuzz(trace, trials=300)
