"""Folders of images, against Pillow, which decodes and resizes for torchvision."""

from pathlib import Path

import numpy as np
import pytest
import torch
from fashion import CNN, few_samples, report_of
from harness import itc
from PIL import Image
from probe import make_probe, read, refusal, spanning

MEAN, STD = np.float32([0.5, 0.4, 0.3]), np.float32([0.2, 0.25, 0.3])
HEIGHT, WIDTH = 12, 15


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    options = ["--resize", 18, "--mean", "0.5,0.4,0.3", "--std", 0.2, 0.25, 0.3]
    return make_probe(tmp_path_factory.mktemp("probe"), spanning(-3, 3, 3, HEIGHT, WIDTH), options=options)


@pytest.fixture
def photos():
    random = np.random.default_rng(0)
    Path("photos").mkdir()
    names = ["RGB.JPG", "L.jpeg", "CMYK.jpg", "RGBA.PNG", "LA.png", "P.png", "1.png"]
    for name in names:
        noise = random.integers(0, 256, (*random.integers(9, 70, 2), 4), np.uint8)
        Image.fromarray(noise).convert(Path(name).stem).save(f"photos/{name}")
    return sorted(Path("photos").iterdir())


def centre(image, height, width):
    def start(spare):
        return round(spare / 2) if spare >= 0 else -(-spare // 2)

    left, top = start(image.width - width), start(image.height - height)
    return np.float32(image.crop((left, top, left + width, top + height)))


def with_short_side(size, method=Image.BILINEAR):
    return lambda image: image.resize([size * side // min(image.size) for side in image.size], method)


@pytest.mark.parametrize(
    ("options", "resize"),
    [
        ([], with_short_side(18)),
        (["--resize", 13, "--interpolation", "bicubic"], with_short_side(13, Image.BICUBIC)),
        (["--resize", "9,40"], lambda image: image.resize((40, 9), Image.BILINEAR)),
    ],
)
def test_pixels_are_pillows(probe, photos, options, resize):
    pixels = np.stack([centre(resize(Image.open(file).convert("RGB")), HEIGHT, WIDTH) for file in photos])
    expected = ((pixels / 255 - MEAN) / STD).transpose(0, 3, 1, 2)
    np.testing.assert_allclose(read(probe, "photos", *options)[0], expected, atol=0.001)


def test_grey_model_with_channels_last(tmp_path, photos):
    probe = make_probe(tmp_path, spanning(0, 255, HEIGHT, WIDTH, 1))
    expected = np.stack([centre(Image.open(file).convert("RGB").convert("L"), HEIGHT, WIDTH) for file in photos])
    seen = read(probe, "photos", "--crop", HEIGHT, WIDTH, "--white", 255)[0]
    np.testing.assert_allclose(seen[..., 0], expected, atol=0.02)


def test_faults_are_named(probe, photos):
    assert "--crop" in refusal(probe, "photos", "--crop", 5)
    assert "--mean has 2 values" in refusal(probe, "photos", "--mean", "1,2")
    for file in (Path("photos/RGB.JPG"), Path("photos/RGBA.PNG")):
        file.write_bytes(file.read_bytes()[:-40])
        assert "truncated" in refusal(probe, file)


def test_odd_bytes_in_a_jpeg_are_harmless_and_hide_no_truncation(probe, photos):
    data = Path("photos/RGB.JPG").read_bytes()
    odd = data.replace(b"\xff\xdb", b"odd\xff\xdb", 1)
    Path("odd.jpg").write_bytes(odd)
    np.testing.assert_array_equal(read(probe, "odd.jpg")[0], read(probe, "photos/RGB.JPG")[0])
    Path("odd.jpg").write_bytes(odd[:-40])
    assert "truncated" in refusal(probe, "odd.jpg")


def test_subfolders_give_labels_and_strays_are_counted():
    with np.load(few_samples(count=64)) as arrays:
        for number, (pixels, label) in enumerate(zip(arrays["pixels"], arrays["label"], strict=True)):
            Path(f"tree/class {label}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels[0]).save(f"tree/class {label}/{number}.png")
    Path("tree/.checkpoints").mkdir()
    Path("tree/class 0/._0.png").write_text("a resource fork")
    Path("tree/class 0/loop").symlink_to("..")
    Path("tree/class 1/Thumbs.db").touch()
    scores = set()
    for data in ("few.npz", "tree"):
        itc("--calib", "tree", "--eval", data, "--white", 255, CNN, "--effort", "fast", "-o", "out")
        scores.add(report_of()["accuracy"]["top1"])
    assert len(scores) == 1 and scores.pop() > 70
    assert "3 stray files" in report_of()["notes"][0]
    assert "on 64 samples" in itc("verify", "out", "--input", "tree").stdout


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_options_give_the_shape_and_are_recorded(photos):
    torch.jit.script(torch.nn.Conv2d(3, 2, 3)).save("conv.pt")
    itc("--calib", "photos", "--resize", 9, "--crop", 8, "--mean", 0.5, "conv.pt", "--effort", "fast", "-o", "first")
    assert read("first", "photos")[0].shape == (len(photos), 2, 6, 6)
    itc("--config", "first/conv.settings.toml", "-o", "again")
    assert Path("again/conv.itc").read_bytes() == Path("first/conv.itc").read_bytes()
