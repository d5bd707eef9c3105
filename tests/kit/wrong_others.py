"""Backbones, datasets and other plugins that are wrong on purpose."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import nn

from da3d_bench.plugin import Backbone, Dataset, LabelledPoints, Logger, Scan, Selector
from tests.kit.wrong_methods import fails


class Pooled(Backbone):
    out_features = 8

    def build(self):
        self.layer = nn.Linear(3, 8)

    def forward(self, points):
        return self.pool(self.layer(points))

    def pool(self, features):
        return features.amax(1)


@fails("shapes", "(3, 8), not a tensor of shape (3, 9)", "out_features")
class StatesAnotherWidth(Pooled):
    out_features = 9


@fails("shapes", "RuntimeError", "any N")
class AssumesAnEvenCount(Pooled):
    def pool(self, features):
        return features.view(len(features), -1, 2, 8).amax((1, 2))


@fails("shapes", "changed the clouds")
class CentresInPlace(Pooled):
    def forward(self, points):
        return super().forward(points.sub_(points.mean(1, keepdim=True)))


@fails("shapes", "make_head", "nn.Linear")
class EndsInASoftmax(Pooled):
    def make_head(self, classes):
        return nn.Sequential(nn.Linear(8, classes), nn.LogSoftmax(1))


@fails("point_features", "(2, 8, 101)")
class PutsChannelsFirst(Pooled):
    point_features = 8

    def forward_points(self, points):
        return self(points), self.layer(points).transpose(1, 2)


@fails("finite", "epsilon")
class DividesByAnExtent(Pooled):
    def forward(self, points):
        return super().forward(points / points.std(1, keepdim=True))


@fails("trained", "`backbone.spare.weight`")
class HasASpareLayer(Pooled):
    def build(self):
        super().build()
        self.spare = nn.Linear(2, 2)


@fails("repeatable", "numpy")
class StartsFromNumpy(Pooled):
    def build(self):
        super().build()
        nn.init.constant_(self.layer.bias, np.random.default_rng().random())


@fails("evaluation", "another seed", "self.training")
class AlwaysDropsOut(Pooled):
    def pool(self, features):
        return nn.functional.dropout(features.amax(1))


@fails("evaluation", "rest of its batch")
class ScalesByTheBatch(Pooled):
    def pool(self, features):
        return features.amax(1) / features.std()


@fails("point_order", "order_invariant = False")
class TakesTheFirstPoints(Pooled):
    def pool(self, features):
        return features[:, :16].amax(1)


@fails("saving", "buffer")
class KeepsALooseProjection(Pooled):
    def build(self):
        super().build()
        self.projection = torch.randn(8, 8)

    def pool(self, features):
        return features.amax(1) @ self.projection


@fails("tiny_batches", "batch size")
class NeedsThreeClouds(Pooled):
    def pool(self, features):
        pooled = features.amax(1)
        return pooled - pooled[2] if self.training else pooled


class Decoded(Pooled):
    def build_decoder(self):
        self.decoder = nn.Linear(8, 4)
        return 4

    def decode(self, points):
        return self.decoder(self.layer(points))


def decoder_that(name, decode):
    return type(
        name, (Decoded,), {"decode": lambda self, x: decode(partial(Decoded.decode, self), x)}
    )


for _words, _name, _decode in [
    ("is (3, 4, 64), not", "DecodesChannelsFirst", lambda f, x: f(x).mT),
    ("epsilon", "DecodesInUnitsOfAnExtent", lambda f, x: f(x / x.std(1, keepdim=True))),
    ("`backbone.encoder.layer.weight`", "DetachesItsDecoder", lambda f, x: f(x).detach()),
    ("another seed", "DecodesWithDropout", lambda f, x: nn.functional.dropout(f(x))),
    ("its own row", "SortsItsPoints", lambda f, x: f(x).sort(1).values),
]:
    fails("decoder", _words)(decoder_that(_name, _decode))


@fails("decoder", "other logits", "buffer")
class DecodesByALooseProjection(Decoded):
    def build_decoder(self):
        self.projection = torch.randn(4, 4)
        return super().build_decoder()

    def decode(self, points):
        return super().decode(points) @ self.projection


def blob(number):
    return np.random.default_rng(number).normal(size=(40, 3))


class Blobs(Dataset):
    licence = "MIT"
    organs = ("stem", "leaf")

    def scans(self, data_dir):
        for number in range(6):
            scan = Scan(f"blob{number}", partial(blob, number), "ab"[number % 2], f"p{number}")
            yield replace(scan, **self.changes(number))

    def changes(self, number):
        return {}


def labelled(number, organs):
    return {"read_labelled": lambda: LabelledPoints(blob(number), np.array(organs))}


def blobs_with(name, changes):
    return type(name, (Blobs,), {"changes": staticmethod(changes)})


for _check, _words, _name, _changes in [
    ("listing", "called `same`", "RepeatsAName", lambda n: {"name": "same"}),
    ("listing", "machine's paths", "NamesFullPaths", lambda n: {"name": f"C:\\scans\\{n}.ply"}),
    ("listing", "`up`", "HasNoSuchAxis", lambda n: {"up": "top"}),
    ("labels", "as text", "NumbersItsClasses", lambda n: {"label": n % 2}),
    ("labels", "several classes", "ReusesPlantIds", lambda n: {"plant": f"p{n // 2}"}),
    ("labels", "not `blob0`", "LabelsOnlySome", lambda n: {} if n else {"label": None}),
    ("shapes", "(3, 40)", "IsTransposed", lambda n: {"read": lambda: blob(n).T}),
    ("shapes", "two distinct", "IsOnePoint", lambda n: {"read": lambda: np.ones((9, 3))}),
    ("distinct", "partial", "BindsLate", lambda n: {"read": lambda: blob(5)}),
    ("repeatable", "seed", "IsUnseeded", lambda n: {"read": partial(blob, None)}),
    ("point_labels", "the shape (39,)", "LosesALabel", lambda n: labelled(n, [0] * 39)),
    ("point_labels", "label `2`", "CountsOrgansFromOne", lambda n: labelled(n, [1, 2] * 20)),
    ("point_labels", "other points", "LabelsAnotherScan", lambda n: labelled(n + 1, [0] * 40)),
]:
    fails(_check, _words)(blobs_with(_name, _changes))


@fails("listing", "FileNotFoundError", "MissingDataError")
class LetsAnErrorThrough(Blobs):
    def scans(self, data_dir):
        return list((data_dir / "absent").iterdir())


@fails("credit", "`licence`")
class GivesNoCredit(Blobs):
    licence = ""


@fails("finite", "no held-out source scans", "None")
class AveragesNothing(Selector):
    def score(self, predictions):
        return predictions.source_logits.sum() / np.float32(len(predictions.source_logits))


@fails("repeatable", "Seed")
class Guesses(Selector):
    def score(self, predictions):
        return np.random.default_rng().random()


@fails("logging", "AttributeError", "nothing was logged")
class ClosesWhatItNeverOpened(Logger):
    def log(self, step, values):
        self.lines = []

    def close(self):
        self.lines.clear()
