"""Finds and runs the program itc-quant."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import weakref
from pathlib import Path
from typing import Any

from ._errors import Error, error_for


def find_program() -> str:
    """ITC_QUANT, else the program that came with this package, else the one on PATH."""
    if chosen := os.environ.get("ITC_QUANT"):
        return chosen
    package = Path(__file__).resolve().parent
    # Installed under a prefix, installed with pip's --target, and in a checkout.
    for place in ("../../../../bin", "../bin", "../../build"):
        if (program := package / place / "itc-quant").is_file():
            return str(program.resolve())
    if found := shutil.which("itc-quant"):
        return found
    raise Error("the program itc-quant is not installed; put it on PATH, or name it in ITC_QUANT")


def run(*words: object) -> tuple[str, Error | None]:
    """The program's standard output, and its error if it failed. Progress goes on to standard error."""
    command = [find_program(), *map(str, words)]
    message = ""
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output,
        subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, encoding="utf-8", errors="replace") as process,
    ):
        try:
            for line in process.stderr or ():
                if message or not line.endswith(" left\n"):
                    message += line
                else:
                    sys.stderr.write(line)
            status = process.wait()
        except BaseException:
            process.terminate()
            raise
        output.seek(0)
        return output.read(), error_for(status, message) if status else None


def output_of(*words: object) -> str:
    output, error = run(*words)
    if error:
        raise error
    return output


def _stop(process: subprocess.Popen[str], owner: int) -> None:
    if os.getpid() == owner:
        process.communicate("\n")  # An empty line ends it, even while a forked child holds its input open.


class Server:
    """One `itc-quant serve` for an output folder, so that a call does not wait for the program to start."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._start()

    def _start(self) -> None:
        command = [find_program(), "serve", "--quiet", str(self._folder)]
        # In a session of its own, a Ctrl-C that is meant for something else does not end it.
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8", start_new_session=True
        )
        self._owner = os.getpid()
        self._stop = weakref.finalize(self, _stop, self._process, self._owner)

    def ask(self, **request: object) -> dict[str, Any]:
        with self._lock:
            if self._owner != os.getpid() or self._process.poll() is not None:
                self._stop()
                self._start()
            assert self._process.stdin and self._process.stdout
            try:
                print(json.dumps(request, default=str), file=self._process.stdin, flush=True)
                line = self._process.stdout.readline()
            except BaseException:
                self._process.terminate()  # Its late reply would pass for that to the next request.
                self._stop()
                raise
            if not line:
                raise error_for(self._process.wait(), "")
        reply: dict[str, Any] = json.loads(line)
        if "error" in reply:
            raise error_for(reply["status"], reply["error"])
        return reply
