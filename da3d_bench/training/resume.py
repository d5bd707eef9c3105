"""The file from which an interrupted run goes on. It holds tensors and JSON, and no code."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import torch
from torch import Tensor

from da3d_bench.errors import Da3dError
from da3d_bench.model.weights import read_tensors, write_tensors
from da3d_bench.results.record import EVALUATED_SPLITS
from da3d_bench.training.evaluated_split import Answers
from da3d_bench.training.evaluation import Snapshot
from da3d_bench.training.loop import Trainer
from da3d_bench.training.selection import Best

RESUME_FILE = "resume.safetensors"
RESUME_FORMAT = 1


@dataclass
class History:
    """What a run has gathered so far. The first snapshot is from before the first step."""

    snapshots: list[Snapshot] = field(default_factory=list)
    best: Best = field(default_factory=Best)
    earlier_seconds: float = 0.0
    evaluation_seconds: float = 0.0


def save_state(run_dir: Path, trainer: Trainer, history: History, seconds: float) -> None:
    groups = {"method": trainer.method.state_dict(), "best": history.best.weights}
    groups["random"] = {"cpu": torch.get_rng_state()}
    if trainer.device.type == "cuda":
        groups["random"]["cuda"] = torch.cuda.get_rng_state()
    for number, optimizer in enumerate(trainer.stepper.optimizers):
        groups[f"optimizer{number}"] = {
            f"{parameter}.{name}": torch.as_tensor(value)
            for parameter, state in optimizer.state_dict()["state"].items()
            for name, value in state.items()
            if value is not None
        }
    for snapshot in history.snapshots:
        for split, answers in snapshot.answers.items():
            arrays = vars(answers).items()
            groups[f"{split}@{snapshot.step}"] = {k: torch.from_numpy(v) for k, v in arrays}
    facts = {
        "stamp": _stamp(trainer),
        "steps_done": trainer.steps_done,
        "seconds": [seconds, trainer.seconds, history.evaluation_seconds],
        "losses": [(snapshot.step, snapshot.losses) for snapshot in history.snapshots],
        "best": replace(history.best, weights={}),
    }
    tensors = {f"{group}/{k}": v for group, members in groups.items() for k, v in members.items()}
    write_tensors(run_dir / RESUME_FILE, tensors, {"facts": msgspec.json.encode(facts).decode()})


def restore_state(run_dir: Path, trainer: Trainer) -> History | None:
    """Put the trainer where it was. Without a usable file, leave it to start over."""
    try:
        tensors, metadata = read_tensors(run_dir / RESUME_FILE)
        facts = msgspec.json.decode(metadata["facts"])
    except (Da3dError, KeyError, msgspec.DecodeError):
        return None
    if facts["stamp"] != _stamp(trainer):
        return None
    groups: dict[str, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = tensor

    trainer.method.load_state_dict(groups["method"])
    for number, optimizer in enumerate(trainer.stepper.optimizers):
        _restore_optimizer(optimizer, groups.get(f"optimizer{number}", {}))
    torch.set_rng_state(groups["random"]["cpu"])
    if "cuda" in groups["random"]:
        torch.cuda.set_rng_state(groups["random"]["cuda"])
    trainer.steps_done = facts["steps_done"]
    total, trainer.seconds, evaluation = facts["seconds"]

    def answers(split: str, step: int) -> Answers:
        return Answers(**{k: v.numpy() for k, v in groups[f"{split}@{step}"].items()})

    snapshots = [
        Snapshot(step, losses, {split: answers(split, step) for split in EVALUATED_SPLITS})
        for step, losses in facts["losses"]
    ]
    best = Best(**facts["best"] | {"weights": groups.get("best", {})})
    return History(snapshots, best, total, evaluation)


def _restore_optimizer(optimizer: torch.optim.Optimizer, stored: dict[str, Tensor]) -> None:
    # Not `load_state_dict`, which would replace the groups whose rates the stepper sets.
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    fused = any(group.get("fused") or group.get("capturable") for group in optimizer.param_groups)
    for key, value in stored.items():
        number, _, name = key.partition(".")
        parameter = parameters[int(number)]
        stays_on_cpu = name == "step" and not fused
        optimizer.state[parameter][name] = value if stays_on_cpu else value.to(parameter.device)


def _stamp(trainer: Trainer) -> list[object]:
    """Going on under other conditions would give scores that no single run could repeat."""
    return [RESUME_FORMAT, trainer.device.type, torch.get_num_threads(), str(torch.__version__)]
