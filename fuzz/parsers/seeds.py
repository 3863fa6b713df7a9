"""Small valid files of every format that the tool parses."""

import io
import subprocess
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

C_SOURCE = rb"""#define N (2 + 1)
#if 0
it's skipped
#else
typedef unsigned short u16;
#endif
extern "C" { static const struct pool {
  float w[3] __attribute__((aligned(16))); // 12 bytes
  int8_t q[N << 1], *p;
} const pool = { .w = { 0x1.8p+1, -INFINITY, 1e-3f }, .q = { +0x3a, -0x65, (int8_t)255, 'a' } }; }
const u16 grid[][2][2] = { {{1, 2}, {3}}, [2][1] = {017, 0b11u} }, more[] = { 1 | 2 };
char text[2][4] = { "a\x41" "\n", "\0" }; /* comment */ int f(void) { return 0; }
"""

TABLES = [
    b"x0,x1,x2,label\n1.5,2,3,0\n-4,5e2,6,1\n",
    b'\xef\xbb\xbfTitle\r\n\r\n;id;a;b;c;class\r\n0;"n ""1""";1,5;2;3;cat\r\n1;n2;4;5;6,25;dog\r\n',
    b"# comment\n0 1 2\n1.0 2 TRUE\n",
    b"mask\tx_0\tx_1\n1\t2\t3\n",
]


class Branches(nn.Module):
    """Has constants, lists, sizes and a loop, so that files hold each kind of argument."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2, 2, 3, padding=1)
        self.head = nn.Linear(16, 3)

    def forward(self, x: Tensor) -> Tensor:
        for _ in range(2):
            x = torch.relu(x) * 0.5 - 0.1
        x = torch.cat([self.conv(x), x], 1)[:, :, ::2]
        return self.head(x.reshape(x.shape[0] * 2, -1)).softmax(-1)


def stock_model() -> nn.Module:
    torch.manual_seed(0)
    layers = [nn.Conv2d(2, 2, 3), nn.BatchNorm2d(2), nn.GELU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(2, 3)]
    return nn.Sequential(*layers).eval()


def saved(write: Callable[..., object], *arguments: Any, **options: Any) -> bytes:
    """What a function writes that takes a file first."""
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        write(file, *arguments, **options)
    return file.getvalue()


def pickled(value: object, **options: Any) -> bytes:
    return saved(lambda file: torch.save(value, file, **options))


def exported(model: nn.Module) -> bytes:
    program = torch.export.export(model.eval(), (torch.randn(2, 2, 4, 4),), dynamic_shapes=[{0: torch.export.Dim.AUTO}])
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    return saved(lambda file: torch.export.save(program, file))


def scripted(model: nn.Module) -> bytes:
    return saved(lambda file: torch.jit.save(torch.jit.script(model.eval()), file))


def onnx_file(model: nn.Module) -> bytes:
    return saved(lambda file: torch.onnx.export(model, (torch.randn(1, 2, 4, 4),), file, dynamo=False))


def arrays() -> list[bytes]:
    rows = np.arange(12).reshape(4, 3)
    return [
        *(
            saved(np.save, each.astype(kind))
            for kind in ("<f4", ">i2", "g", "?")
            for each in (rows, np.asfortranarray(rows))
        ),
        saved(np.save, np.asfortranarray(np.ones((2, 3, 4, 4), "f2"))),
        saved(np.savez, x=rows[:, :2], mask=rows[:, :1] > 3, label=np.eye(4)),
        saved(np.savez_compressed, x=rows, label=rows[:, 0]),
    ]


def tensors() -> list[bytes]:
    x, y = torch.ones(4, 3), torch.arange(4)
    values = [x.t().contiguous().t(), {"x": x, "label": y}, (x, y), [(x[0], 1), (x[1], 0), (x[2], 1)]]
    return [pickled(value, _use_new_zipfile_serialization=is_zip) for value in values for is_zip in (True, False)]


def images() -> list[bytes]:
    image = Image.fromarray(np.arange(90, dtype=np.uint8).reshape(5, 6, 3))
    kinds = [("PNG", "P"), ("PNG", "LA"), ("PNG", "RGB"), ("JPEG", "RGB"), ("JPEG", "L"), ("JPEG", "CMYK")]
    return [saved(image.convert(mode).save, kind) for kind, mode in kinds]


def integer_models(tool: Path, folder: Path) -> list[bytes]:
    layers = [nn.Flatten(2), nn.TransformerEncoderLayer(16, 2, 4, batch_first=True), nn.Flatten(), nn.Linear(32, 2)]
    np.save(folder / "samples.npy", np.random.default_rng(0).normal(size=(8, 2, 4, 4)))
    files = []
    for model in (stock_model(), Branches(), nn.Sequential(*layers)):
        (folder / "seed.pt2").write_bytes(exported(model))
        command = [str(tool), "seed.pt2", "--calib", "samples.npy", "--effort", "fast", "--quiet"]
        subprocess.run(command, cwd=folder, check=True)
        files.append((folder / "seed.quant/seed.itc").read_bytes())
    return files
