"""Tables as spreadsheets, pandas and NumPy save them."""

from pathlib import Path

import numpy as np
import pytest
from harness import itc
from probe import make_probe, read, refusal, spanning


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    return make_probe(tmp_path_factory.mktemp("probe"), spanning(-10, 10, 3))


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,3\n4,5,0.25",
        "\ufeff1.5, -2, 3,\r\n\r\n,,,\r\n4, 5, 0.25,\r\n",
        "sep=;\nTrial 3;;\nRate;100\n\na;b;c\nV;V;V\n1,5;-2;3\n4;5;0,25\n",
        '"a","Label","b","c"\r"1,5","cat","\u22122","+3"\r"4","dog","5","0,25"\r',
        ",0,1,2\n0,1.5,-2,3\n1,4,5,0.25\n",
        "0,1,2\n1.5,-2,3\n4,5,0.25\n",
        'id\tnote\ta\tb\tc\ttarget\n7\t"two\nlines"\t1.5\t-2\t3\t0\n8\t\t4\t5\t0.25\t1\n',
        "# a b c\n 1.5e+00  -2.0e+00 3.0e+00\n# pause\n 4.0e+00   5.0e+00 2.5e-01\n",
    ],
)
def test_forms_of_one_table(probe, text):
    Path("x.csv").write_bytes(text.encode())
    np.testing.assert_allclose(read(probe, "x.csv")[0], [[1.5, -2, 3], [4, 5, 0.25]], atol=0.001)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,oops,3\n4,5,6\n7,8,9\n", "line 1, column 2"),
        ("a,b,c\n1,2,3\n4,,6\n", 'line 3, column 2 ("b"): the cell is empty'),
        ("1,2,3\n4,nan,6\n", "NaN"),
        ("1,2,3\n4,5,6\n7,8,9,1\n", "line 3 has 4 cells"),
        ("1,2,3,0\n4,5,6,1\n", "head it `label`"),
        ("1,234;2;3\n4;5;6\n", "thousands"),
        ("1.5;2;3\n4;5,5;6\n", "another decimal mark"),
        ("name,a,b,c\nx,1,2,3\nTotal,1,2,3\n", "line 3"),
        ("x1,x10,x2\n1,2,3\n", "Sort the columns"),
        ("a,b,c\n", "no samples"),
        ("0,1,2\nx,y,z.\n0,1,2\n", "repeats the header"),
        ('id,a,b,c\n1,2,3,"1,400.5"\n', 'Column 4 ("1,400.5" in line 2)'),
        ('1,2,3\n"4,5,6\n', "quote"),
        ("1,2,3\n".encode("utf-16").decode("latin-1"), "UTF-16"),
    ],
)
def test_doubts_are_named(probe, text, cause):
    Path("x.csv").write_bytes(text.encode("latin-1"))
    assert cause in refusal(probe, "x.csv")


def test_columns_are_found_by_the_names_that_calibrated(probe):
    Path("calib.csv").write_text("width,height,mass\n0,0,0\n9,9,9\n")
    itc(probe.parent / "model.pt", "--calib", "calib.csv", "--bits", 16, "-o", "named")
    Path("x.csv").write_text("Mass,price,Width,Height\n3,7,1,2\n")
    np.testing.assert_allclose(read("named", "x.csv")[0], [[1, 2, 3]], atol=0.001)
