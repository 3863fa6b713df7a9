"""`tensors` against a C compiler, and `run --dump` against `run --raw`."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from fashion import quantize
from harness import itc

SOURCE = r"""#include <math.h>
#include <stddef.h>
#include <stdint.h>
#define ROWS (1 + 2) /* of the grid */
#if 0
const int plain[] = {1}; it's skipped
#endif
#ifdef __cplusplus
extern "C" {
#endif
__attribute__((section(".rodata.tvm"), ))
static const struct workspace {
  float w[7] __attribute__((aligned(16))); // 14 bytes, aligned offset: 0
  int8_t q[3] __attribute__((packed, aligned(16))); // 3 bytes, aligned offset: 16
  int64_t wide[2];
} const workspace = {
  .q = { +0x3a, -0x65, },
  .w = { 0x1.8p+1, -0x1.4p-2, -INFINITY, NAN, -0.0, 1e-45f, 0x1.fffffep+127 },
  .wide = { -9223372036854775807LL - 1, +0x7fffffffffffffffLL }
};
static uint8_t arena[ROWS * 100];
const char *names[] = {"{", "/*"};
int first(void) { int local[] = {1}; return local[0]; }
typedef unsigned short sample_t;
const sample_t grid[ROWS][2][2] = { {{1}, {017, 'a'}}, [2] = {5, 6, 7} }, plain[] = { 65535u, // }, 2
  (sample_t)-2, 1 << 4 | 1 };
const double reals[4] = { .1, 0.1f, 1 / 3.0, [3] = 7 };
const unsigned char text[] = "a\x01" "\377\n";
#ifdef __cplusplus
}
#endif
"""
ARRAYS = {"workspace.q": "i1", "workspace.w": "f4", "workspace.wide": "i8"}
ARRAYS |= {"grid": "u2", "plain": "u2", "reals": "f8", "text": "u1"}


def csv_values(file, kind):
    return np.array(Path(file).read_text().strip().split(","), kind)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_arrays_are_the_compilers(ending):
    Path("pool.c").write_text(SOURCE, newline=ending)
    writes = "".join(f"fwrite({name}, sizeof {name}, 1, stdout);" for name in ARRAYS)
    Path("main.c").write_text(f'#include "pool.c"\n#include <stdio.h>\nint main(void) {{ {writes} }}')
    subprocess.run(["cc", "-w", "main.c", "-o", "main"], check=True)
    rows = [line.split() for line in itc("tensors", "pool.c").stdout.splitlines()[1:]]
    assert rows[:3] == [["q", "int8_t", "3", "32"], ["w", "float", "7", "0"], ["wide", "int64_t", "2", "40"]]
    assert len(rows) == len(ARRAYS)
    stems = {"testdata/" + name.split(".")[-1]: kind for name, kind in ARRAYS.items()}
    expected = subprocess.check_output("./main")
    assert b"".join(Path(f"{stem}.dat").read_bytes() for stem in stems) == expected
    assert b"".join(csv_values(f"{stem}.csv", kind).tobytes() for stem, kind in stems.items()) == expected


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("\nint a[2] = {1, 2, 3};", "line 2: a has more values than the 2 declared"),
        ("int main(void) { return 0; }", "no array"),
        ("int8_t a[] = {200};", "200 is no value of int8_t"),
        ("int a[] = {1, 2", "truncated"),
        ("int a[] = {1, SIZE};", '"SIZE" is unknown'),
        ("int a[] = {1,\n#ifdef MORE\n2\n#endif\n};", "cc -E"),
        ("int a[1000000000] = {0};", "limit"),
        ("int a[] = {" + "(" * 1000, "nested"),
    ],
)
def test_faults_are_named_and_write_nothing(source, cause):
    Path("a.c").write_text(source)
    assert cause in itc("tensors", "a.c", status=2).stderr
    assert not Path("testdata").exists()


def test_dump_and_our_own_arrays():
    quantize("--format", "arrays")
    itc("tensors", "out/fashion_cnn_arrays.h")
    assert np.fromfile("testdata/fashion_cnn_stem_0_weight_shape.dat", "i4").tolist() == [16, 1, 3, 3]
    itc("run", "out", "--input", "few.npz", "-o", "raw.npz", "--raw", "--dump", "dump")
    tensors = json.loads(Path("dump/tensors.json").read_text())["tensors"]
    values = [np.fromfile(f"dump/{tensor['file']}", tensor["type"].removesuffix("_t")) for tensor in tensors]
    with np.load("raw.npz") as raw:
        assert values[0].tolist() == raw["input0"][0].ravel().tolist()
        assert values[-1].tolist() == raw["output0"][0].tolist()
    assert len(tensors) > 10
    for tensor, integers in zip(tensors, values, strict=True):
        assert integers.size == np.prod(tensor["shape"])
        assert csv_values(Path("dump", tensor["file"]).with_suffix(".csv"), int).tolist() == integers.tolist()
