from torch import Tensor

from da3d_bench.nn.adversarial import reverse_gradient
from da3d_bench.nn.losses import unknown_boundary
from da3d_bench.plugin import Backbone, Batch, LogUniform, Method, Outputs, Uniform, option


class Osbp(Method):
    """Gives the network an output for "unknown", and learns it without any labelled unknown.

    L = weight · mean BCE(u, boundary), where u is a target cloud's probability of "unknown"

    The last layer holds u at the boundary. The gradient is reversed just before it, so the rest of
    the network moves each target cloud away: into a known class, or out to "unknown".

    Unlike the paper, the reversal is scaled by ramp · 4u(1 − u). The ramp lets the classes be
    learned first. The rest stops the push on a cloud that is already sorted, whose logits would
    otherwise grow without bound. The head is the backbone's own.
    """

    reference = "Saito et al., Open Set Domain Adaptation by Backpropagation, ECCV 2018"
    objectives = ("classification",)
    limitation = "it is for open-set tasks, and no segmentation task is one"
    capturable = True
    predicts_unknown = True
    weight: float = option(
        1.0, "Weight of the boundary loss.", at_least=0, search=LogUniform(0.1, 3)
    )
    boundary: float = option(
        0.5,
        "The probability of unknown that divides the target. Raise it to call more clouds unknown.",
        at_least=0,
        at_most=1,
        search=Uniform(0.3, 0.7),
    )

    @classmethod
    def skip_reason(cls, backbone: type[Backbone], kind: str) -> str | None:
        return None if kind == "open" else "it is for open-set tasks, with unknown target classes"

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Tensor]:
        if not self.weight:
            return {}
        # The head runs again, so that the reversal reaches no term that this is combined with.
        hidden = self.network.head[:-1](outputs.features)[outputs.source_size :]
        unknown = outputs.target_logits.detach().softmax(1)[:, -1:]
        strength = batch.ramp * 4 * unknown * (1 - unknown)
        logits = self.network.head[-1](reverse_gradient(hidden, strength))
        return {"boundary": self.weight * unknown_boundary(logits, self.boundary)}
