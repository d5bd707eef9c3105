"""A run's record: all that statistics, selection and the leaderboard need, and no paths."""

from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from da3d_bench.errors import Da3dError
from da3d_bench.files import write_atomically

SCHEMA = 2
RECORD_FILE = "record.json"
EVALUATED_SPLITS = ("source_val", "target_train", "target_test")

Count = tuple[int, int, int, int]
"""A plant's position in its split's list, the true class, the predicted class, and how many scans
(or in segmentation, points) that were."""


class Config(Struct, frozen=True):
    """Everything that the user or a default chose, bar the seed."""

    budget: str
    points: int
    steps: int
    batch_size: int
    training: dict[str, Any]
    method: dict[str, Any]
    backbone: dict[str, Any]
    selector: str = "last"
    holdout: bool = True
    """False for a deployment run, which trains on everything and never enters a leaderboard."""
    init: str | None = None
    """A digest of the weights that the backbone started from."""


class Code(Struct, frozen=True):
    """The core's version, and digests of the plugins' source."""

    core: int
    method: str
    backbone: str


class Pretrained(Struct, frozen=True):
    """The frozen model under a backbone."""

    model: str
    revision: str
    parameters: int


class Fingerprints(Struct, frozen=True):
    source: str
    target: str


class Provenance(Struct, frozen=True):
    dataset: str
    scans: int
    plants: int
    licence: str
    citation: str


class TaskInfo(Struct, frozen=True):
    summary: str
    classes: tuple[str, ...]
    source: Provenance
    target: Provenance
    setting: str = "closed"
    label_noise: float = 0.0
    caveat: str = ""
    development: bool = False
    protocol: str | None = None
    """The name of a published protocol that replaces ours."""
    metric: str = "balanced_accuracy"
    arguments: tuple[str, ...] = ()
    """For a task made with `--source` and `--target`: its data options, without paths."""
    objective: str = "classification"
    specimen: str = "plant"
    """What output calls each thing that was scanned."""
    thinned_from: str = ""
    """The task whose target was thinned to `target_shares` to make this one."""
    target_shares: str = ""


class OpenSetScores(Struct, frozen=True):
    os_star: float
    unk: float
    hos: float
    auroc: float | None


class Scores(Struct, frozen=True, omit_defaults=True):
    """Means over classes take the classes that the split has. In an open-set task, the class one
    past the last is "unknown"."""

    accuracy: float
    balanced_accuracy: float
    macro_f1: float
    macro_precision: float
    counts: list[Count] = []
    open_set: OpenSetScores | None = None
    miou: float | None = None
    """In segmentation: IoU averaged over a scan's classes, then a plant's scans, then the plants.
    The other scores then count points."""
    class_iou: list[float | None] = []
    """Averaged in the same way, over the scans in which the class counts."""
    plant_iou: list[tuple[int, float, int]] = []
    """A plant's position in its split's list, its mean IoU, and its number of scans."""
    leaf_coverage: float | None = None
    """Each true leaf's best IoU, averaged over a scan's leaves, then as `miou` is."""
    leaf_count_error: float | None = None
    """By how many leaves a scan's count is off, either way, averaged as `miou` is. Both are only
    measured for the reported checkpoint, on target scans whose leaves are numbered."""


class Checkpoint(Struct, frozen=True):
    """Scores on a capped, fixed subset of each split. Only `target_test` keeps its counts."""

    step: int
    losses: dict[str, float]
    """Each weighted term's mean since the previous checkpoint."""
    metrics: dict[str, Scores | None]
    predicted_shares: list[float]
    """The share of `target_train` that is given each class."""
    selectors: dict[str, float | None] = {}


class Timing(Struct, frozen=True):
    """Seconds. `total` runs from prepared data to the saved model."""

    total: float
    steps: float
    evaluation: float


class Environment(Struct, frozen=True):
    device: str
    hardware: str
    threads: int
    versions: dict[str, str]


class Record(Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    id: str
    status: Literal["done", "failed"]
    task: str
    method: str
    backbone: str
    seed: int
    created: str
    """When the run ended: ISO 8601, in UTC."""
    config: Config
    overrides: dict[str, Any] = {}
    """The options that differ from the defaults, as `--set` takes them."""
    variant: str = ""
    """A suite's label for these options."""
    code: Code
    data: Fingerprints
    task_info: TaskInfo
    reads_target_labels: bool = False
    uses_plant_ids: bool = False
    pretrained: Pretrained | None = None
    starts_from: str | None = None
    """The method whose trained model it adapts, or empty. Earlier records do not say."""
    error: str | None = None
    notes: list[str] = []
    fold: int | None = None
    splits: dict[str, list[str]] = {}
    """The plant ids of `source_train` and of each evaluated split."""
    metrics: dict[str, Scores | None] = {}
    """Of the reported checkpoint, on whole splits. `None` where a split is empty or unlabelled."""
    reported_step: int | None = None
    references: dict[str, dict[str, Scores | None]] = {}
    """The rows that need no network, such as `majority`, by target split."""
    checkpoints: list[Checkpoint] = []
    parameters: int | None = None
    timing: Timing | None = None
    environment: Environment | None = None


class _Versioned(Struct):
    schema: int


def write_record(record: Record, run_dir: Path) -> None:
    write_atomically(run_dir / RECORD_FILE, msgspec.json.encode(record) + b"\n")


def read_record(path: Path) -> Record:
    """Read a record, given its file or its run's folder."""
    file = path / RECORD_FILE if path.is_dir() else path
    try:
        content = file.read_bytes()
        schema = msgspec.json.decode(content, type=_Versioned).schema
        if schema > SCHEMA:
            raise Da3dError(
                f"{file} has schema {schema}, newer than this version's {SCHEMA}. "
                "Upgrade da3d-bench to read it."
            )
        return msgspec.json.decode(content, type=Record)
    except OSError as error:
        raise Da3dError(f"Cannot read {file}: {error.strerror}. Give a run's folder.") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Da3dError(f"{file} is damaged: {error}. Delete it and repeat the run.") from error
