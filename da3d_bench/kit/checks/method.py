"""What every method must do."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from inspect import ismethod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from da3d_bench.errors import Da3dError, UnsupportedError
from da3d_bench.kit.checks.probes import (
    POINTS,
    changed_attributes,
    close,
    clouds,
    differing,
    hold_batch_norms,
    refuse_unregistered,
    some,
)
from da3d_bench.kit.checks.suite import CheckResult, ConfigurableSuite, Fault, NotApplicable, check
from da3d_bench.kit.checks.trial import (
    HARD_LOGITS,
    STEPS,
    Conditions,
    MethodUnderTest,
    NotFinite,
    Trial,
    varied,
)
from da3d_bench.model.card import MODEL_FILE, ModelCard
from da3d_bench.model.inference import infer
from da3d_bench.model.lineage import Alteration, Lineage
from da3d_bench.model.weights import load_network, save_network
from da3d_bench.plugin.backbone import create_backbone
from da3d_bench.plugin.combined import Combined
from da3d_bench.plugin.method import Method
from da3d_bench.plugin.objective import OBJECTIVES
from da3d_bench.plugin.registry import registry
from da3d_bench.plugin.task import Preparation
from da3d_bench.training.plan import skip_reason
from da3d_bench.training.resume import History, restore_state, save_state

SETTINGS = ("closed", "partial", "open")
NARROW_WIDTH = 0.125
IF_FOR_CLOUDS = (
    ' If it needs one row for each cloud, give it `objectives = ("classification",)` and a '
    "`limitation` that says why."
)


class MethodSuite(ConfigurableSuite):
    kind = "method"

    def run(self) -> list[CheckResult]:
        """Under each objective that the method declares, up to the first with a failure."""
        declared, asked = self.plugin.objectives, self.request.backbone
        if not declared or not set(declared) <= OBJECTIVES.keys():
            raise Da3dError(
                f"{self.request.name} has `objectives = {declared!r}`. Give it a tuple that holds "
                f"{' or '.join(map(repr, OBJECTIVES))}, or both."
            )
        objectives = [objective for name, objective in OBJECTIVES.items() if name in declared]
        if asked:
            registry().entry("backbone", asked)
        for objective in objectives:
            suite = MethodSuite(self.request, objective)
            try:
                results = ConfigurableSuite.run(suite)
            except UnsupportedError:
                # The backbone, or the method's `skip_reason`, may rule out segmentation alone.
                if objective is objectives[0]:
                    raise
            if suite.failed:
                return results if objective is objectives[0] else list(map(_on_points, results))
        return results

    @check(
        "Return a dict of scalar tensors from `losses`, and take every size from `self.setting` "
        "and `self.network.backbone.out_features`.",
        essential=True,
    )
    def shapes(self) -> None:
        """Each step gives the same named, scalar terms, and leaves its batch as it was."""
        inherited = self.plugin.refresh in (Method.refresh, Combined.refresh)
        if not (inherited or self._trial().method.refresh_steps()):
            raise Fault("`refresh` is never called.", "Set `refreshes` to how often it should be.")
        for kind in self._accepted[1]:
            with suppress(NotFinite):  # The next check explains that better.
                self._trial(kind=kind, logits=None).run(STEPS if kind == self._usual.kind else 1)

    @check("Handle batches in which nothing is selected, or a class is absent.", essential=True)
    def finite(self) -> None:
        """Losses and gradients are finite on extreme logits and empty selections."""
        for situation, logits in HARD_LOGITS.items():
            try:
                state = self._trial(logits=logits).run().method.state_dict()
                if broken := [name for name, value in state.items() if value.isnan().any()]:
                    raise NotFinite(some(broken))
            except NotFinite as fault:
                found = str(fault).removeprefix("It")
                raise Fault(f"With {situation}, it{found}", fault.advice) from fault

    @check(
        "Use them in a loss and give them to an optimiser, remove them, or set requires_grad=False."
    )
    def trained(self) -> None:
        """Every parameter is trained, and every term has a gradient."""
        trial = self._finished
        refuse_unregistered(trial.method)
        if trial.constant_terms:
            raise Fault(
                f"The term {some(sorted(trial.constant_terms))} has no gradient.",
                "Compute it from `outputs` without `detach`, `item`, `no_grad` or numpy.",
            )
        if not trial.trainer.stepper.optimizers:
            raise NotApplicable("It has no optimiser.")
        resting = self._resting_layers()
        idle = [
            name
            for name, weight in trial.method.named_parameters()
            if weight.requires_grad and weight not in trial.updated and name not in resting
        ]
        if idle:
            raise Fault(f"No step updates {some(idle)}.")

    @check(
        "Make a term depend on `outputs.target_features`, `outputs.target_logits` or "
        "`batch.target`, with a gradient that reaches the network; or set `uses_target = False`."
    )
    def responds_to_target(self) -> None:
        """Other target clouds give another network."""
        if not self.plugin.uses_target:
            raise NotApplicable("It does not use the target.")
        # Batch norm carries the target into any joint pass, so a loss has to act without it.
        by_loss = self.plugin.uses_source and self._finished.terms != ["source"]
        for logits in (varied, None):
            states = []
            for seed in (1, 2):
                trial = self._trial(target_seed=seed, joint_pass=not by_loss, logits=logits)
                if by_loss:
                    hold_batch_norms(trial.method.network)
                scored = trial.run().reported
                states.append(dict(scored.named_parameters()) if by_loss else scored.state_dict())
            if differing(*states):
                return
        if trial.reported is not trial.method.network:
            raise Fault(
                "Two different targets gave the very same `reported_network`.",
                "Create it in `build`, update it in place in `after_step`, and make a term depend "
                "on the target.",
            )
        aside = ", batch norm aside" if by_loss else ""
        raise Fault(f"Two different targets trained the very same network{aside}.")

    @check("Draw random numbers from torch's global generator only, not from numpy or `random`.")
    def repeatable(self) -> None:
        """The same seed gives the same weights."""
        if unlike := self._unrepeatable:
            raise Fault(f"Two attempts with one seed differ in {some(unlike)}.")

    @check(
        "Keep whatever outlives a step in a buffer of fixed shape, registered in `build`, and "
        "take schedules from `batch.progress`."
    )
    def resuming(self) -> None:
        """An interrupted run goes on to the same weights."""
        if self._unrepeatable:
            raise NotApplicable("It needs `repeatable` to pass.")
        with TemporaryDirectory() as folder:
            interrupted = self._trial().run(STEPS - 1)
            save_state(Path(folder), interrupted.trainer, History(), 0.0)
            resumed = self._trial()
            restore_state(Path(folder), resumed.trainer)
        lost = changed_attributes(resumed.method, interrupted.method)
        suspects = f" A resumed run loses {some(lost)}." if lost else ""
        try:
            state = resumed.run().state()
        except Exception as error:
            raise Fault(f"Resuming raised {type(error).__name__}.{suspects}") from error
        if differing(self._finished.state(), state):
            raise Fault(f"Stopping and resuming changed the result.{suspects}")

    @check("Set `alters_network = True` if `build` changes the network, and change it only there.")
    def saving(self) -> None:
        """The reported network gives the same logits after saving and loading."""
        trial = self._trial().run(2)
        network = trial.straighten()
        if network is not trial.method.reported_network():
            advice = "Create it once, in `build`, and update it in place in `after_step`."
            raise Fault("`reported_network` gave another network after training.", advice)
        with TemporaryDirectory() as folder:
            save_network(network, self._card(trial), Path(folder, MODEL_FILE))
            try:
                loaded, _ = load_network(folder)
            except Da3dError as error:
                raise Fault("The saved weights do not fit a newly built network.") from error
        if not close(infer(network, clouds(2))[1], infer(loaded, clouds(2))[1]):
            raise Fault("After saving and loading, the network gave other logits.")

    @check("Assume no batch size, target size or class count: clamp every `k` to what there is.")
    def tiny_batches(self) -> None:
        """It trains on batches of two, with two classes and two target scans."""
        self._trial(classes=2, batch_size=2, scans=2, logits=None).run()

    def _trial(self, **changes: Any) -> Trial:
        return Trial(self._tested, replace(self._usual, **changes))

    @cached_property
    def _finished(self) -> Trial:
        return self._trial().run()

    @cached_property
    def _unrepeatable(self) -> list[str]:
        attempts = (self._finished, self._trial().run())
        return differing(*(trial.state() for trial in attempts))

    def _resting_layers(self) -> set[str]:
        """A backbone's weights that this objective's rows do not depend on."""
        encoder = create_backbone(self._tested.backbone, **self._tested.backbone_options)
        backbone = self.objective.network(encoder, 2).backbone
        backbone(clouds(2)).sum().backward()
        return {n for n, p in backbone.named_parameters("network.backbone") if p.grad is None}

    @cached_property
    def _tested(self) -> MethodUnderTest:
        backbone = self._accepted[0]
        width = registry().load("backbone", backbone).declared_options().get("width")
        suggested = not self.request.backbone and backbone in registry().defaults("backbone")
        narrow = {"width": NARROW_WIDTH} if suggested and width and width.type is float else {}
        return MethodUnderTest(self.plugin, self.request.options, backbone, narrow, self.objective)

    @cached_property
    def _usual(self) -> Conditions:
        settings = self._accepted[1]
        for_open_sets = self.plugin.predicts_unknown and "open" in settings
        return Conditions("open" if for_open_sets else settings[0], logits=varied)

    @cached_property
    def _accepted(self) -> tuple[str, list[str]]:
        """A backbone that the method works with, and the kinds of task on which it does."""
        if not ismethod(self.plugin.skip_reason):
            raise Fault("`skip_reason` is asked before a method exists.", "Make it a @classmethod.")
        asked, reason = self.request.backbone, None
        kinds = [kind for kind in SETTINGS if kind != "open" or not self.objective.per_point]
        others = registry().defaults("backbone") + registry().names("backbone")
        for name in [asked] if asked else others:
            backbone = registry().load("backbone", name)
            usual = backbone.resolve_options({})
            reasons = {
                k: skip_reason(self.plugin, backbone, usual, self.objective, k) for k in kinds
            }
            if settings := [kind for kind in kinds if not reasons[kind]]:
                return name, settings
            reason = reasons["closed"]
        raise UnsupportedError(
            f"{self.request.name} cannot run with {asked or 'any backbone'}: {reason}."
        )

    def _card(self, trial: Trial) -> ModelCard:
        return ModelCard(
            classes=tuple(map(str, range(self._usual.classes))),
            outputs=trial.outputs,
            setting=self._usual.kind,
            points=POINTS,
            preparation=Preparation(),
            source_preparation=Preparation(),
            backbone=self._tested.backbone,
            backbone_options=dict(self._tested.backbone_options),
            method=self.request.name,
            method_options=trial.method.options,
            lineage=Lineage(
                altered_by=(Alteration(self.request.name, trial.method.options),)
                * trial.method.alters_network
            ),
            task="check",
            run="check",
            objective=self.objective.name,  # type: ignore[arg-type]
        )


def _on_points(result: CheckResult) -> CheckResult:
    """The method classifies well, so say that it is segmentation that failed."""
    if result.status != "failed":
        return result
    advice = "" if "`objectives" in result.message else IF_FOR_CLOUDS
    return replace(result, message=f"It fails only in segmentation. {result.message}{advice}")
