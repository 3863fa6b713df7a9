"""report.html in a real browser, and the advice that it gives."""

import html
import json
import re
import subprocess
from pathlib import Path

import torch
from fashion import quantize, report_of
from harness import save_case

# Uses the page as a reader does, and leaves what it saw in the title.
READER = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const names = () => all("#layers td.name").map((cell) => cell.textContent);
const seen = { errors, first: document.body.firstElementChild.innerText, sections: all("section").map((s) => s.id),
  names: names(), dots: all("#layers circle").length, blocks: all("#memory g").length, foreign: all("img").length,
  overflows: document.documentElement.scrollWidth > innerWidth, text: document.querySelector("main").textContent,
  broken: all("main svg").filter((picture) => /NaN|Infinity|undefined/.test(picture.outerHTML)).length };
all("#error .hover")[1].dispatchEvent(new PointerEvent("pointermove"));
seen.tip = document.getElementById("tip").textContent;
all("#layers button").find((button) => button.textContent === "Error").click();
seen.worst = names()[0];
const search = document.querySelector("input");
search.value = "linear";
search.dispatchEvent(new Event("input"));
seen.filtered = names().length;
document.title = JSON.stringify(seen);
</script>"""
LISTENER = """<script>
const errors = [];
addEventListener("error", (event) => errors.push(event.message));
addEventListener("securitypolicyviolation", (event) => errors.push(event.blockedURI));
</script>"""


def check_page(folder, width):
    page = Path(folder, "report.html").read_text()
    assert not re.search(r"https?://", page)
    copy = Path("page.html").absolute()
    copy.write_text(page.replace("<body>", LISTENER + "<body>", 1) + READER)
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    options = [f"--user-data-dir={copy.parent}/profile", f"--window-size={width},900", "--dump-dom"]
    done = subprocess.run([*browser, *options, copy.as_uri()], capture_output=True, text=True, check=True, timeout=120)
    seen = json.loads(html.unescape(re.search("<title>(.*?)</title>", done.stdout)[1]))

    report = report_of(folder)
    layers = report["inputs"] + report["layers"]
    assert seen["errors"] == []
    assert report["verdict"] in seen["first"]
    assert {"advice", "error", "ranges", "costs", "memory", "layers"} <= set(seen["sections"])
    assert seen["names"] == [layer["id"] for layer in layers]
    assert seen["dots"] == len(layers)
    assert seen["blocks"] == len(report["memory"]["blocks"]) > 0
    assert not (seen["overflows"] or seen["broken"] or seen["foreign"])
    assert report["advice"][0]["remedy"] in seen["text"]
    assert seen["tip"].startswith(layers[1]["id"])
    assert seen["worst"] == report["advice"][0]["layer"]
    assert seen["filtered"] == sum(layer["op"] == "Linear" for layer in layers)
    return seen


def test_ten_layers_in_a_narrow_window():
    quantize("--target", "cortex-m4")
    assert len(check_page("out", 500)["names"]) == 11


def test_three_hundred_layers_with_markup_in_a_name():
    class Block(torch.nn.Linear):
        def forward(self, x):
            return x + torch.nn.functional.gelu(super().forward(x))

    torch.manual_seed(0)
    module = torch.nn.Sequential(*[Block(8, 8) for _ in range(100)])
    name = "</script><img src=x><!--&amp;"
    module.add_module(name, torch.nn.Linear(8, 4))
    case = save_case(Path("case"), module, torch.randn(32, 8), kind="trace")
    case.quantize("--effort", "fast", "--min-sqnr", 90, status=1)
    names = check_page("out", 1300)["names"]
    assert len(names) > 300
    assert name in names


def test_advice_finds_a_spoilt_layer_and_helps():
    for spoilt in (["--layer-weight-bits", "separable_1_0=3"], ["--layer-act-bits", "residual_1=3"]):
        quantize(*spoilt)
        before = report_of()
        advice = before["advice"][0]
        assert advice["layer"] == spoilt[1].split("=")[0]
        assert advice["share"] > 0.8
        quantize(*spoilt, *advice["options"])
        assert report_of()["accuracy"]["median_sqnr_db"] > before["accuracy"]["median_sqnr_db"] + 2
