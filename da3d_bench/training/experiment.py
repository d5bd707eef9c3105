"""One planned run, from its splits to its scores and files."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
from msgspec import structs

from da3d_bench.data.clouds import UNLABELLED, Splits, TaskData
from da3d_bench.data.splits import split
from da3d_bench.errors import Da3dError
from da3d_bench.files import write_atomically
from da3d_bench.model.bank import Bank
from da3d_bench.model.card import MODEL_FILE, ModelCard
from da3d_bench.model.decisions import predictions_csv
from da3d_bench.model.kept_scans import scans_to_keep, write_kept_scans
from da3d_bench.model.lineage import Alteration, Lineage
from da3d_bench.model.weights import (
    load_backbone_weights,
    load_network,
    save_network,
    stored_lineage,
)
from da3d_bench.plugin.backbone import create_backbone
from da3d_bench.plugin.batch import Setting
from da3d_bench.plugin.combined import load_method
from da3d_bench.plugin.dataset import Progress
from da3d_bench.plugin.encoder import Encoder
from da3d_bench.plugin.logger import Logger
from da3d_bench.plugin.objective import OBJECTIVES
from da3d_bench.plugin.recipe import Recipe
from da3d_bench.results.outputs import write_outputs
from da3d_bench.results.record import Checkpoint, Pretrained, Record, Timing
from da3d_bench.training.batches import Pool
from da3d_bench.training.device import describe_environment
from da3d_bench.training.embeddings import Embeddings
from da3d_bench.training.evaluated_split import FinalAnswers
from da3d_bench.training.evaluation import Evaluation
from da3d_bench.training.familiarity import UNKNOWN_MARGIN, bank_of
from da3d_bench.training.loop import Trainer, evenly_spaced
from da3d_bench.training.plan import Plan
from da3d_bench.training.records import base_record
from da3d_bench.training.references import reference_scores
from da3d_bench.training.resume import History, restore_state, save_state
from da3d_bench.training.selection import selector_scores

CHECKPOINTS = 10
SECONDS_BETWEEN_SAVES = 20.0
PREDICTIONS_FILE = "predictions.csv"


def build_trainer(
    plan: Plan,
    data: TaskData,
    splits: Splits,
    device: torch.device,
    parent_dir: Path | None,
    progress: Progress | None = None,
) -> Trainer:
    """The backbone is made first, so that for one seed every method starts from the same one."""
    config, method = plan.config, load_method(plan.method)
    objective = OBJECTIVES[data.objective]
    if parent_dir:
        network, _ = load_network(parent_dir)
    else:
        backbone = create_backbone(plan.backbone, **config.backbone)
        network = objective.network(backbone, _outputs(plan, data))
        if plan.init:
            load_backbone_weights(network.backbone, plan.init, plan.backbone)
    if method.reads_target_labels:
        scans = splits.target_train
        labelled = Pool.labelled(data.target, scans, data.target.labels[scans])
    else:
        labelled = Pool.labelled(data.source, splits.source_train, splits.source_train_labels)
    target = Pool.unlabelled(data.target, splits.target_train, plan.seed)
    if isinstance(encoder := network.backbone, Encoder) and not (parent_dir or plan.init):
        embeddings = Embeddings(encoder, device, progress)
        encoder.standardise(embeddings.of(labelled.by_cloud(labelled.points)))
    setting = Setting(
        classes=len(data.classes),
        kind=data.setting,
        points=config.points,
        steps=config.steps,
        batch_size=config.batch_size,
        target_size=len(target),
        recipe=Recipe(**config.training),
        objective=objective,
        source_size=len(labelled),
        specimen=data.specimen,
    )
    built = method(network, setting, **config.method)
    return Trainer(built, labelled, target, plan.seed, device, progress)


class Experiment:
    def __init__(
        self,
        plan: Plan,
        data: TaskData,
        out: Path,
        device: torch.device,
        progress: Progress | None = None,
    ) -> None:
        self.plan, self.data, self._out = plan, data, out
        self.run_dir = plan.run_dir(out)
        self.splits = split(data, plan.seed, plan.config.holdout)
        parent_dir = plan.parent.run_dir(out) if plan.parent else None
        self.trainer = build_trainer(plan, data, self.splits, device, parent_dir, progress)
        self.network = self.trainer.method.reported_network()
        self.evaluation = Evaluation(data, self.splits, plan.config)
        self._pretrained = self._known = None
        if isinstance(encoder := self.network.backbone, Encoder):
            name = encoder.weights or plan.backbone
            self._pretrained = Pretrained(name, encoder.revision, encoder.size.parameters)
            if data.setting == "open" and _outputs(plan, data) == len(data.classes):
                source = [self._source_pool()]
                self._known = bank_of(self.network, source, plan.config.points, UNKNOWN_MARGIN)
            for part in self.evaluation.splits.values():
                part.embed(Embeddings(encoder, device, progress))
                if self._known:
                    part.compare_with(self._known, self.network)
        self.history = restore_state(self.run_dir, self.trainer) or History()
        self._started = perf_counter()

    def train(self, progress: Progress | None, loggers: Sequence[Logger]) -> None:
        config, history, trainer = self.plan.config, self.history, self.trainer
        recorded = set(evenly_spaced(CHECKPOINTS, config.steps))
        judged = set() if config.selector == "last" else recorded
        if judged and config.budget in ("published", "custom") and self.data.protocol:
            judged = set(evenly_spaced(self.data.protocol.epochs, config.steps))
        if not history.snapshots:
            self._look(0, {}, record=True, judge=False)
        saved = perf_counter()
        for losses in trainer.train(recorded | judged, progress):
            step = trainer.steps_done
            self._look(step, losses, record=step in recorded, judge=step in judged)
            for logger in loggers if step in recorded else ():
                logger.log(step, _curve_values(self.evaluation.checkpoint(history.snapshots[-1])))
            if 0 < config.training["patience"] <= history.best.since_improvement:
                break
            if step < config.steps and perf_counter() - saved > SECONDS_BETWEEN_SAVES:
                save_state(self.run_dir, trainer, history, self._seconds())
                saved = perf_counter()
        if len(history.snapshots) == 1:
            self._look(trainer.steps_done, losses, record=True, judge=False)
        if history.best.weights:
            self.network.load_state_dict(history.best.weights)

    def finish(self) -> Record:
        """Score the reported checkpoint, and write every file but the record."""
        started = perf_counter()
        evaluation = self.evaluation
        initial, *snapshots = self.history.snapshots
        finals, outputs, metrics = {}, {}, {}
        for name, part in evaluation.splits.items():
            finals[name] = final = part.final_answers(self.network)
            along = [snapshot.answers[name] for snapshot in snapshots]
            outputs[name] = part.outputs(final, initial.answers[name], along)
            metrics[name] = final.scores
        selectors, notes = selector_scores([evaluation.stored_predictions(s) for s in snapshots])
        checkpoints = [
            structs.replace(evaluation.checkpoint(snapshot), selectors=scores)
            for snapshot, scores in zip(snapshots, selectors, strict=True)
        ]
        references = reference_scores(self.data, self.splits, evaluation)
        familiar = self._familiar()
        evaluating = self.history.evaluation_seconds + perf_counter() - started

        write_outputs(outputs, self.run_dir)
        self._write_predictions(finals, familiar)
        save_network(self.network, self._card(familiar), self.run_dir / MODEL_FILE)
        kept = scans_to_keep(self.data.target, self.splits, self.plan.config.points)
        write_kept_scans(kept, self.run_dir / MODEL_FILE)
        record = base_record(self.plan, self.data, self.splits)
        seconds = (self._seconds(), self.trainer.seconds, evaluating)
        return structs.replace(
            record,
            notes=record.notes + notes,
            pretrained=self._pretrained,
            metrics=metrics,
            reported_step=self.history.best.step or self.trainer.steps_done,
            references=references,
            checkpoints=checkpoints,
            parameters=sum(parameter.numel() for parameter in self.network.parameters()),
            timing=Timing(*(round(value, 3) for value in seconds)),
            environment=describe_environment(self.trainer.device),
        )

    def _look(self, step: int, losses: dict[str, float], record: bool, judge: bool) -> None:
        started = perf_counter()
        evaluation, network = self.evaluation, self.network
        if record:
            self.history.snapshots.append(evaluation.snapshot(network, step, losses))
        if judge:
            source, target = evaluation.splits["source_val"], evaluation.splits["target_train"]
            answers = source.answer(network, source.whole), target.answer(network, target.subset)
            predictions = evaluation.predictions(*answers, source.whole)
            self.history.best.consider(self.plan.config.selector, predictions, network, step)
        self.history.evaluation_seconds += perf_counter() - started

    def _seconds(self) -> float:
        return self.history.earlier_seconds + perf_counter() - self._started

    def _source_pool(self) -> Pool:
        labelled = self.splits.source_train[self.splits.source_train_labels != UNLABELLED]
        return Pool.unlabelled(self.data.source, labelled, self.plan.seed)

    def _familiar(self) -> Bank | None:
        """Of the domains that this run, or one that it starts from, was trained on."""
        if OBJECTIVES[self.data.objective].per_point:
            return None
        methods, pools = [load_method(plan.method) for plan in self.plan.ancestry], []
        if any(method.uses_source and not method.reads_target_labels for method in methods):
            pools.append(self._source_pool())
        if any(method.uses_target or method.reads_target_labels for method in methods):
            pools.append(
                Pool.unlabelled(self.data.target, self.splits.target_train, self.plan.seed)
            )
        return bank_of(self.network, pools, self.plan.config.points) if pools else None

    def _write_predictions(self, finals: dict[str, FinalAnswers], familiar: Bank | None) -> None:
        targets = (
            (*part.by_scan(finals[name]), part.distances(familiar, self.network, finals[name]))
            for name, part in self.evaluation.splits.items()
            if name != "source_val"
        )
        names, *columns = map(np.concatenate, zip(*targets, strict=True))
        files, rows = np.unique(names, return_index=True)
        predicted, shares, distances = (column[rows] for column in columns)
        table = predictions_csv(files.tolist(), predicted, shares, distances, self.data)
        write_atomically(self.run_dir / PREDICTIONS_FILE, table)

    def _card(self, familiar: Bank | None) -> ModelCard:
        plan, data = self.plan, self.data
        return ModelCard(
            classes=data.classes,
            outputs=_outputs(plan, data),
            setting=data.setting,
            points=plan.config.points,
            preparation=data.target.preparation,
            source_preparation=data.source.preparation,
            backbone=plan.backbone,
            backbone_options=plan.config.backbone,
            method=plan.method,
            method_options=plan.config.method,
            task=plan.task,
            run=plan.id,
            lineage=self._lineage(),
            objective=data.objective,  # type: ignore[arg-type]
            familiar=familiar,
            known=self._known,
        )

    def _lineage(self) -> Lineage:
        plan, method, splits = self.plan, self.trainer.method, self.splits
        lineage = Lineage()
        if plan.parent:
            lineage = stored_lineage(plan.parent.run_dir(self._out))
        elif plan.init:
            # Only the backbone's weights are taken, so no method is needed to build the layers.
            lineage = structs.replace(stored_lineage(plan.init), steps=(), altered_by=())
        if method.reads_target_labels:
            lineage = lineage.with_labels(self.data.target, splits.target_train, of_target=True)
        elif method.uses_source:
            lineage = lineage.with_labels(self.data.source, splits.source_train, of_target=False)
        altering = [Alteration(plan.method, plan.config.method)] * method.alters_network
        estimated_on = lineage.estimated_on
        # A repeated run gives the same model, which has been judged on the same plants.
        with suppress(Da3dError):
            estimated_on += stored_lineage(self.run_dir).estimated_on
        altered_by = (*lineage.altered_by, *altering)
        return structs.replace(lineage, altered_by=altered_by, estimated_on=estimated_on)


def _outputs(plan: Plan, data: TaskData) -> int:
    method = load_method(plan.ancestry[0].method)
    has_unknown = method.predicts_unknown or method.reads_target_labels
    return len(data.classes) + (data.setting == "open" and has_unknown)


def _curve_values(checkpoint: Checkpoint) -> dict[str, float]:
    return {f"loss/{name}": value for name, value in checkpoint.losses.items()} | {
        f"{split}/{metric}": getattr(scores, metric)
        for split, scores in checkpoint.metrics.items()
        if scores
        for metric in ("accuracy", "balanced_accuracy", "macro_f1", "miou")
        if getattr(scores, metric) is not None
    }
