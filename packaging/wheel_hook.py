"""Puts what `make install` installs into the wheel, which pip unpacks under the environment's prefix."""

import os
import platform
import shutil
import subprocess
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class InstalledTree(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._prefix = tempfile.mkdtemp(prefix="itc-quant-")
        # pip isolates its own Python through PYTHONPATH, which is not for the one in the conda environment.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        subprocess.run(["make", "install", f"PREFIX={self._prefix}"], cwd=self.root, env=environment, check=True)
        shutil.rmtree(f"{self._prefix}/lib/itc-quant/python")
        build_data["shared_data"] = {os.path.join(self._prefix, name): name for name in os.listdir(self._prefix)}
        build_data["tag"] = f"py3-none-linux_{platform.machine()}"
        build_data["pure_python"] = False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self._prefix)
