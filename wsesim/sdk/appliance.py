"""The client of an appliance, whose jobs run on this computer. Each works on copies, in a private folder."""

from __future__ import annotations

import gzip
import io
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import threading
import weakref
import zlib
from pathlib import Path
from typing import Any, Self

from wsesim.caches import digest_of, key_of
from wsesim.cores import available_cores
from wsesim.errors import CallError, InputError, SimulationError, Source, quoted, warn
from wsesim.files import PathLike, write_bytes
from wsesim.outputs import unused_name
from wsesim.sdk import debug, runtime
from wsesim.sdk.artifacts import IMAGE_FILE, read_description, write_description
from wsesim.sdk.folders import copy_files, files_in
from wsesim.sdk.session import Session

_ADDRESS = "wsesim.invalid:9000"  # for %CMADDR%; no computer can have this name
_ARCHIVE = ".tar.gz"
_OUTPUT_FLAG = re.compile(r"(?:^|\s)--?o[=\s]\s*(\S+)")
# Scripts submit all their jobs at once, and count on the appliance to queue them.
_COMPILERS, _WAFER = threading.Semaphore(available_cores()), threading.Lock()


class _Job:
    """Keywords that choose the appliance's resources or versions are ignored."""

    def __init__(self, **_: Any) -> None:
        self._scratch = Path(tempfile.mkdtemp(prefix="wsesim-job-", dir=Session.current().folder))
        # Not at the end of a `with`, since an error that is on its way out may quote a file there.
        weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        pass


class SdkCompiler(_Job):
    def compile(self, app_path: PathLike, csl_main: str, options: str, out_path: PathLike = ".") -> str:
        """Returns the path of an archive that has the folder that `cslc` wrote, and the files of its code."""
        outputs = _OUTPUT_FLAG.findall(options)
        output = outputs[-1] if outputs else "out"
        if os.path.isabs(output) or ".." in Path(output).parts:
            fix = "give it a plain name, and use out_path"
            raise CallError(f"-o {output} lies outside the artifact", fix)
        if not Path(app_path, csl_main).is_file():
            raise CallError(f"{os.fspath(app_path)} has no file {csl_main}", "give its path from app_path")
        with tempfile.TemporaryDirectory(dir=self._scratch) as name, _COMPILERS:
            folder = Path(name).resolve()
            command = ["cslc", os.fspath(csl_main), *options.split(), "-o", str(folder / output)]
            if subprocess.run(command, cwd=app_path, stdin=subprocess.DEVNULL).returncode:
                raise CallError(f"{csl_main} did not compile", "see the error above")
            description, sources = read_description(folder / output)
            copy_files(sources, description.files, folder / "csl")  # for reports to quote
            write_description(folder / output, description, folder / "csl")
            stem = f"cs_{key_of([(file, digest_of(folder / file)) for file in files_in(folder)])}"
            if not os.fspath(out_path).endswith(_ARCHIVE):
                out_path = Path(out_path, stem + _ARCHIVE)
            return _deliver(_packed(folder, stem), out_path)


class _Upload(_Job):
    """A job whose working folder starts with an archive's files, or with a folder's."""

    def __init__(self, artifact_path: PathLike, **_: Any) -> None:
        _Job.__init__(self)
        self._work = self._scratch / "work"
        self._work.mkdir()
        if os.path.isdir(artifact_path):
            copy_files(artifact_path, files_in(artifact_path), self._work)
            return
        try:
            with tarfile.open(artifact_path) as archive:
                archive.extractall(self._work, filter="data")
        except (OSError, EOFError, zlib.error, tarfile.TarError) as error:
            reason = getattr(error, "strerror", None) or "it is damaged, or no archive of plain files"
            rule = f"cannot unpack {os.fspath(artifact_path)}: {reason}"
            raise CallError(rule, "give the path that SdkCompiler.compile returned") from None
        if len(contents := list(self._work.iterdir())) == 1 and contents[0].is_dir():
            self._work = contents[0]

    def download_artifact(self, artifact_name: str, out_path: PathLike) -> str:
        """A folder comes as an archive. Returns the path of the file that was written."""
        path = Path(f"{self._work}/{artifact_name}")
        try:
            content = _packed(path, path.name) if path.is_dir() else path.read_bytes()
        except OSError as error:
            rule = f"cannot download {artifact_name}: {error.strerror}"
            raise CallError(rule, 'see run("ls") for what is there') from None
        name = path.name + _ARCHIVE if path.is_dir() else path.name
        is_folder = os.path.isdir(out_path) or os.fspath(out_path).endswith("/")
        return _deliver(content, Path(out_path, name) if is_folder else out_path)


class SdkLauncher(_Upload):
    def stage(self, artifact_path: PathLike) -> None:
        """Copy a file or a folder into the working folder."""
        path = Path(os.path.abspath(artifact_path))
        names = [os.path.join(path.name, name) for name in files_in(path)] if path.is_dir() else [path.name]
        copy_files(path.parent, names, self._work)

    def run(self, *commands: str) -> str:
        """Run commands of the shell in the working folder, and return their standard output."""
        output = ""
        for command in commands:
            if not isinstance(command, str):
                raise CallError(f"a command cannot be {quoted(command)}", "give each as one string")
            with _WAFER:
                words = ["bash", "-c", command.replace("%CMADDR%", _ADDRESS)]
                done = subprocess.run(words, cwd=self._work, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
            output += done.stdout.decode(errors="replace")
            if done.returncode:
                print(output, end="", flush=True)
                kind = InputError if done.returncode == 2 else SimulationError
                rule = f"{quoted(command)} ended with status {done.returncode}"
                raise kind(rule, "see its output above", Source.of_caller())
        return output


class SdkRuntime(runtime.SdkRuntime, _Upload):
    """As a context manager it starts and stops itself."""

    def __init__(self, artifact_path: PathLike, **keywords: Any) -> None:
        _Upload.__init__(self, artifact_path)
        self._logs = self._work
        if len(images := list(self._work.rglob(IMAGE_FILE))) != 1:
            rule = f"{os.fspath(artifact_path)} holds {len(images) or 'no'} programs that wsesim has compiled"
            raise CallError(rule, "give the path that SdkCompiler.compile returned, inside `wsesim sdk`")
        super().__init__(images[0].parent, **keywords)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, kind: object, *_: Any) -> None:
        if kind is None:
            self.stop()

    def start(self) -> None:
        self.run()

    def is_simulator(self) -> bool:
        return True


class debug_util(debug.debug_util):
    def __init__(self, artifact: PathLike, sdkruntime: SdkRuntime) -> None:
        super().__init__(sdkruntime._folder)


def _packed(folder: Path, name: str) -> bytes:
    """The same files always give the same bytes, which tell nothing of their owner."""

    def plain(item: tarfile.TarInfo) -> tarfile.TarInfo:
        return item.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)

    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        archive.add(folder, name, filter=plain)
    return gzip.compress(content.getvalue(), 6, mtime=0)


def _deliver(content: bytes, path: PathLike) -> str:
    """What is there already is kept beside it."""
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        if os.path.isfile(path) and Path(path).read_bytes() != content:
            os.rename(path, spare := unused_name(path, "old"))
            warn(f"{os.fspath(path)} was there already, so what it held is kept in {spare}")
    except OSError as error:
        raise CallError(f"cannot write {os.fspath(path)}: {error.strerror}", "choose another path") from None
    write_bytes(path, content)
    return os.fspath(path)
