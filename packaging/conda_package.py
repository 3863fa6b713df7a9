"""Packs a wheel's files as a conda package, in a folder that is a channel.

The package carries its own LibTorch, as the wheel does. Depending on conda-forge's would fix the user's PyTorch.
"""

import argparse
import email
import hashlib
import json
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from conda_package_handling.api import create

SUBDIR = "linux-64"
COMPRESSION_LEVEL = 3


def sha256_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def write_json(file: Path, content: Any) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(content, indent=1))


def unpack(wheel: Path, root: Path) -> dict[str, Any]:
    """Lays the files out as conda wants them, and returns the package's record."""
    with zipfile.ZipFile(wheel) as archive:
        metadata = email.message_from_bytes(
            archive.read(next(n for n in archive.namelist() if n.endswith("/METADATA")))
        )
        for entry in archive.infolist():
            if not entry.filename.endswith("/RECORD"):
                _, is_data, under_prefix = entry.filename.partition(".data/data/")
                entry.filename = under_prefix if is_data else f"site-packages/{entry.filename}"
                Path(archive.extract(entry, root)).chmod(entry.external_attr >> 16 & 0o777)
    needs = [need.replace(">=", " >=") for need in metadata.get_all("Requires-Dist", [])]
    return {
        "name": metadata["Name"],
        "version": metadata["Version"],
        "build": "0",
        "build_number": 0,
        "license": metadata["License-Expression"],
        "subdir": SUBDIR,
        # This makes the installer put site-packages/ where the environment's Python has it.
        "noarch": "python",
        "depends": [f"python {metadata['Requires-Python']}", "__glibc >=2.34", *needs],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("channel", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        record = unpack(arguments.wheel, root)
        files = sorted(file for file in root.rglob("*") if file.is_file())
        paths = [
            {
                "_path": str(file.relative_to(root)),
                "path_type": "hardlink",
                "sha256": sha256_of(file),
                "size_in_bytes": file.stat().st_size,
            }
            for file in files
        ]
        write_json(root / "info/index.json", record)
        write_json(root / "info/paths.json", {"paths": paths, "paths_version": 1})
        write_json(root / "info/link.json", {"noarch": {"type": "python"}, "package_metadata_version": 1})
        package = arguments.channel.absolute() / SUBDIR / "{name}-{version}-{build}.conda".format(**record)
        package.parent.mkdir(parents=True, exist_ok=True)
        create(scratch, None, str(package), compression_level=COMPRESSION_LEVEL)
    listed = {package.name: {**record, "sha256": sha256_of(package), "size": package.stat().st_size}}
    for subdir, packages in ((SUBDIR, listed), ("noarch", {})):
        repodata = {"info": {"subdir": subdir}, "packages": {}, "packages.conda": packages}
        write_json(arguments.channel / subdir / "repodata.json", repodata)
    print(package)


if __name__ == "__main__":
    main()
