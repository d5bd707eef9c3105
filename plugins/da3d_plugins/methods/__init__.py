from collections.abc import Callable

from da3d_bench.plugin import Register, hookimpl

METHODS = {
    "source_only": "Train on the source alone: the baseline",
    "dann": "Fool a domain discriminator through gradient reversal",
    "entropy": "Make the target's predictions confident",
    "dann_entropy": "Fool a domain discriminator, and grow sure of the target",
    "deep_coral": "Match the domains' feature covariances",
    "mmd": "Match the domains' features by maximum mean discrepancy",
    "cdan": "DANN, conditioned on the predicted class",
    "mcc": "Lower the confusion between classes on the target",
    "mcd": "Make two heads that try to disagree agree on the target",
    "self_training": "Train hard views on confident pseudo-labels, as FixMatch does",
    "mean_teacher": "Agree with a running average of the network, which is scored",
    "cosmix": "Segmentation: paste organs from each domain into the other",
    "contrastive": "Match two views of each cloud, in both domains",
    "defrec_pcm": "Rebuild deformed target clouds, and mix source clouds",
    "gast": "Rotation and location tasks, then self-paced pseudo-labels",
    "pointdan": "Align learned local nodes and two heads, on PointNet",
    "adabn": "Source-free: take batch norm's statistics from the target",
    "tent": "Source-free: lower the target's entropy through batch norm",
    "shot": "Source-free: fit the features to the frozen classifier",
    "pada": "Partial: DANN that discounts the classes that the target lacks",
    "osbp": "Open-set: learn an output for unknown classes, adversarially",
    "plant_adapt": "Ours: self-train from transplanted plants, or from organs' shape",
    "source_bn": "Reference: the target adapts batch norm, and nothing else",
    "target_supervised": "Reference: train on the target's labels",
}


@hookimpl
def register_methods(register: Register) -> None:
    for name, summary in METHODS.items():
        register(name, summary, f"{__name__}.{name}:{name.title().replace('_', '')}")


@hookimpl
def suggest_defaults(suggest: Callable[[str, str], None]) -> None:
    suggest("method", "source_only")
