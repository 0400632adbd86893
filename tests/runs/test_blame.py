from pathlib import Path

import pytest

from wsesim import InputError, load_program

pytestmark = pytest.mark.usefixtures("scratch_folder")


@pytest.mark.parametrize("method", ["__post_init__", "layout", "host", "show"])
def test_an_exception_is_traced_to_the_users_line(write_program, refused, method):
    path = write_program(f"def {method}(self, *_):\n    np.stack([])")
    line = path.read_text().splitlines().index("        np.stack([])") + 1
    message = refused("run demo.py")
    assert message.startswith(f"error: demo.py:{line}: ValueError: need at least one array")
    assert message.endswith("\n    np.stack([])\n")


@pytest.mark.parametrize("line", ["1 / 0", "def f(:"])
def test_a_mistake_in_a_sibling_is_traced_to_the_sibling(write_program, line):
    Path("demo_broken.py").write_text(f"\n{line}\n")
    with pytest.raises(InputError, match=r"^demo_broken\.py:2: ") as caught:
        load_program(write_program(top="import demo_broken"))
    assert caught.value.source.text == line


def test_an_exception_below_a_users_call_may_be_a_bug(write_program, refused, monkeypatch):
    monkeypatch.setattr("wsesim.host.commands.direct.Region", None)
    write_program("def host(self, runtime):\n    runtime.read('x')")
    message = refused("run demo.py")
    assert "\n    runtime.read('x')\n" in message and "a bug in wsesim" in message
