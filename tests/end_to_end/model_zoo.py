"""Small models in the styles that users bring, each with the shapes or the makers of its inputs."""

import math

import torch
import torch.nn.functional as F
from torch import nn

COUNT = 72
MODELS = {}


def takes(*inputs):
    """Registers a model. An input is the shape of one sample, or a function that makes all samples."""

    def register(kind):
        def build():
            torch.manual_seed(0)
            return kind(), [each() if callable(each) else torch.randn(COUNT, *each) for each in inputs]

        MODELS[kind.__name__] = build
        return kind

    return register


def tokens(length=12):
    """Token ids, padded with zeros at the end."""
    lengths = torch.randint(3, length + 1, (COUNT, 1))
    return torch.randint(1, 40, (COUNT, length)) * (torch.arange(length) < lengths)


def block(inputs, outputs, stride=1):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.SiLU())


@takes((3, 16, 16))
class PyramidDetector(nn.Module):
    """A feature pyramid whose heads share weights and give box sides as distributions."""

    def __init__(self):
        super().__init__()
        self.fine, self.coarse, self.merge = block(3, 8, 2), block(8, 8, 2), block(16, 8)
        self.head = nn.Conv2d(8, 4 * 6 + 3, 1)

    def forward(self, x):
        fine = self.fine(x)
        coarse = self.coarse(fine)
        fine = self.merge(torch.cat([F.interpolate(F.max_pool2d(coarse, 3, 1, 1), scale_factor=2.0), fine], 1))
        sides, scores = torch.cat([self.head(level).flatten(2) for level in (fine, coarse)], 2).split([24, 3], 1)
        sides = (sides.view(1, 4, 6, -1).softmax(2) * torch.arange(6.0).view(6, 1)).sum(2)
        centres = torch.cat([torch.cartesian_prod(*[torch.arange(n) + 0.5] * 2) for n in (8, 4)]).T
        strides = torch.tensor([2.0] * 64 + [4.0] * 16)
        return torch.cat([centres - sides[:, :2], centres + sides[:, 2:]], 1) * strides, scores.sigmoid()


@takes((2, 8, 8), lambda: torch.randint(0, 100, (COUNT,)))
class DiffusionUNet(nn.Module):
    """Its time step is an integer, embedded by sines, that scales and shifts a GroupNorm."""

    def __init__(self):
        super().__init__()
        self.time = nn.Sequential(nn.Linear(8, 16), nn.SiLU(), nn.Linear(16, 16))
        self.stem, self.down = nn.Conv2d(2, 8, 3, padding=1), nn.Conv2d(8, 8, 4, 2, 1)
        self.norm, self.up = nn.GroupNorm(2, 8), nn.ConvTranspose2d(8, 8, 4, 2, 1)
        self.out = nn.Conv2d(16, 2, 3, padding=1, padding_mode="reflect")

    def forward(self, x, step):
        angles = step[:, None].float() * torch.exp(-math.log(1e4) * torch.arange(4) / 4)
        scale, shift = self.time(torch.cat([angles.sin(), angles.cos()], 1))[..., None, None].chunk(2, 1)
        skip = self.stem(x)
        return self.out(torch.cat([self.up(F.silu(self.norm(self.down(skip)) * (1 + scale) + shift)), skip], 1))


@takes((1, 6, 8, 8))
class VolumeSegmenter(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(nn.Conv3d(1, 4, 3, padding=1), nn.InstanceNorm3d(4, affine=True), nn.PReLU(4))
        self.inner = nn.Sequential(nn.MaxPool3d(2), nn.Conv3d(4, 4, 3, padding=1), nn.BatchNorm3d(4), nn.ReLU())
        self.up, self.out = nn.ConvTranspose3d(4, 4, 2, 2), nn.Conv3d(4, 3, 1)

    def forward(self, x):
        skip = self.down(x)
        inner = self.inner(skip)
        return self.out(skip + self.up(inner) + F.interpolate(inner, scale_factor=2, mode="trilinear")).softmax(1)


@takes((16,), (2, 12), (12,), (12,))
class StreamingDenoiser(nn.Module):
    """One frame at a time, with the state in the caller's hands."""

    def __init__(self):
        super().__init__()
        self.gru, self.cell, self.gains = nn.GRU(16, 12, 2), nn.LSTMCell(12, 12), nn.Linear(12, 16)

    def forward(self, frame, state, h, c):
        y, state = self.gru(frame[None], state.transpose(0, 1))
        h, c = self.cell(y[0], (h, c))
        return frame * self.gains(h).sigmoid(), state.transpose(0, 1), h, c


@takes((400,))
class KeywordSpotter(nn.Module):
    """From the waveform: a log mel spectrum, gated causal convolutions, and attentive statistics."""

    def __init__(self):
        super().__init__()
        turns = torch.outer(torch.arange(16.0), torch.arange(32.0)) * (2 * math.pi / 32)
        self.register_buffer("fourier", (torch.cat([turns.cos(), turns.sin()]) * torch.hann_window(32))[:, None])
        self.register_buffer("mel", torch.rand(8, 16))
        self.gated = nn.utils.parametrizations.weight_norm(nn.Conv1d(8, 16, 3, dilation=2))
        self.attend, self.out = nn.Conv1d(8, 8, 1), nn.Linear(16, 5)

    def forward(self, wave):
        real, imaginary = F.conv1d(wave[:, None], self.fourier, stride=16).chunk(2, 1)
        x = torch.log(self.mel @ (real**2 + imaginary**2) + 1e-6)
        a, b = self.gated(F.pad(x - x.mean(2, keepdim=True), (4, 0))).chunk(2, 1)
        x = a.tanh() * b.sigmoid()
        shares = self.attend(x).softmax(2)
        mean = (shares * x).sum(2)
        return self.out(torch.cat([mean, ((shares * x * x).sum(2) - mean**2).clamp(min=1e-5).sqrt()], 1))


@takes(tokens)
class RotaryDecoder(nn.Module):
    """Hand-written attention with rotary positions and shared keys, RMS norm, SwiGLU and a tied head."""

    def __init__(self):
        super().__init__()
        self.embed, self.gain = nn.Embedding(40, 32), nn.Parameter(torch.rand(32) + 0.5)
        self.qkv, self.mix = nn.Linear(32, 64, bias=False), nn.Linear(32, 32, bias=False)
        self.up, self.down = nn.Linear(32, 96, bias=False), nn.Linear(48, 32, bias=False)

    def norm(self, x):
        return self.gain * x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)

    def forward(self, ids):
        angles = torch.outer(torch.arange(12.0), 100 ** -(torch.arange(4) / 4)).repeat(1, 2)
        x = self.embed(ids)
        q, k, v = self.qkv(self.norm(x)).view(1, 12, 8, 8).transpose(1, 2).split([4, 2, 2], 1)
        q, k = (t * angles.cos() + torch.cat([-t[..., 4:], t[..., :4]], -1) * angles.sin() for t in (q, k))
        scores = q @ k.repeat_interleave(2, 1).mT / math.sqrt(8) + torch.full((12, 12), -math.inf).triu(1)
        scores = scores.masked_fill(ids[:, None, None] == 0, torch.finfo(torch.float32).min)
        x = x + self.mix((scores.softmax(-1) @ v.repeat_interleave(2, 1)).transpose(1, 2).flatten(2))
        gate, value = self.up(self.norm(x)).chunk(2, -1)
        return F.linear(self.norm(x + self.down(F.silu(gate) * value)), self.embed.weight)


@takes(tokens)
class SentenceEncoder(nn.Module):
    """Positions counted past the padding, a bidirectional LSTM, and pooling over the real tokens."""

    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(40, 16, padding_idx=0), nn.Embedding(13, 16)
        self.lstm, self.score = nn.LSTM(16, 8, batch_first=True, bidirectional=True), nn.Linear(16, 1)

    def forward(self, ids):
        is_real = (ids != 0).long()
        x, _ = self.lstm(self.words(ids) + self.places(is_real.cumsum(1) * is_real))
        mask = is_real[..., None].float()
        mean = (x * mask).sum(1) / mask.sum(1).clamp(min=1e-9)
        largest = x.masked_fill(mask == 0, -1e9).amax(1)
        attended = (self.score(x).masked_fill(mask == 0, -math.inf).softmax(1) * x).sum(1)
        return F.normalize(mean), largest, attended, x[torch.arange(1), is_real.sum(1) - 1]


@takes(lambda: torch.randn(COUNT, 24, 3) * 5 + 20)
class Forecaster(nn.Module):
    """Normalizes each series by its own statistics, reads it in patches, and scales the forecast back."""

    def __init__(self):
        super().__init__()
        self.patch, self.out = nn.Linear(8, 16), nn.Linear(5 * 16, 6)
        self.encoder = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)

    def forward(self, x):
        mean, spread = x.mean(1, keepdim=True), (x.var(1, keepdim=True, unbiased=False) + 1e-5).sqrt()
        patches = ((x - mean) / spread).transpose(1, 2).unfold(2, 8, 4).flatten(0, 1)
        return self.out(self.encoder(self.patch(patches)).flatten(1)).T[None] * spread + mean


@takes((5,), lambda: torch.randint(0, 10, (COUNT, 3)))
class Recommender(nn.Module):
    """Tables per feature, and the products of all pairs."""

    def __init__(self):
        super().__init__()
        self.dense = nn.Sequential(nn.BatchNorm1d(5), nn.Linear(5, 8), nn.ReLU())
        self.tables, self.out = nn.ModuleList(nn.Embedding(10, 8) for _ in range(3)), nn.Linear(14, 1)

    def forward(self, numbers, categories):
        dense = self.dense(numbers)
        features = torch.stack([dense, *(table(categories[:, i]) for i, table in enumerate(self.tables))], 1)
        rows, columns = torch.tril_indices(4, 4, -1)
        return self.out(torch.cat([dense, torch.bmm(features, features.mT)[:, rows, columns]], 1)).sigmoid()


@takes((10, 4), lambda: (torch.rand(COUNT, 10, 10) < 0.3).float())
class GraphAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.ends = nn.Linear(4, 8), nn.Linear(8, 2)

    def forward(self, nodes, edges):
        edges = edges + torch.eye(10)
        x = F.elu(edges / edges.sum(2, keepdim=True) @ self.embed(nodes))
        source, target = self.ends(x).unbind(2)
        scores = torch.where(edges > 0, F.leaky_relu(source[:, :, None] + target[:, None], 0.2), -9e15)
        return torch.einsum("bij,bjc->bic", scores.softmax(2), x).amax(1)


@takes(lambda: torch.randint(0, 256, (COUNT, 8, 8, 3), dtype=torch.uint8))
class Upscaler(nn.Module):
    """Takes a camera's bytes."""

    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.PReLU(8), nn.Conv2d(8, 12, 3, padding=1))

    def forward(self, pixels):
        x = pixels.permute(0, 3, 1, 2) / 255
        return (F.pixel_shuffle(self.body(x - 0.5), 2) + F.interpolate(x, scale_factor=2, mode="bicubic")).clamp(0, 1)


@takes((3, 8, 8))
class DenseClassifier(nn.Module):
    """Each layer normalizes all that came before it. The last reads shuffled channels."""

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Sequential(nn.BatchNorm2d(n), nn.ReLU(), nn.Conv2d(n, 3, 1)) for n in (3, 6, 9))
        for layer in self.layers:
            layer[0].running_mean.normal_(0, 0.2)
        self.out = nn.Sequential(nn.ChannelShuffle(3), nn.Conv2d(12, 5, 3), nn.Flatten(), nn.LogSoftmax(1))

    def forward(self, x):
        features = [x]
        for layer in self.layers:
            features.append(layer(torch.cat(features, 1)))
        return self.out(torch.cat(features, 1))
