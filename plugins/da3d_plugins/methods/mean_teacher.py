from torch import Tensor
from torch.nn import functional as F

from da3d_bench.plugin import Batch, LogUniform, Network, Outputs, option
from da3d_plugins.methods._teacher import WithTeacher


class MeanTeacher(WithTeacher):
    """The network must agree on the target with a teacher, which is its own running average.

    L = weight · exp(−5 (1 − t)²) · mean (p_t − p_teacher)², over the rows and the classes
    teacher = decay · teacher + (1 − decay) · network, after each step

    t rises from 0 to 1 over `ramp_up`. The two see different augmentations of the same points. The
    teacher is the network that is scored and saved.

    Unlike the paper, only the target has this loss, and its weight is the 3 that French et al.
    (2018) use across domains. The teacher averages batch norm's statistics too, and predicts
    without dropout. Its decay is 0.95, since the paper's 0.99 to 0.999 would remember the
    untrained network for much of a run of 300 steps.
    """

    reference = "Tarvainen and Valpola, Mean Teachers Are Better Role Models, NIPS 2017"
    capturable = True
    weight: float = option(
        3.0, "Weight of the disagreement with the teacher.", at_least=0, search=LogUniform(0.3, 30)
    )
    ramp_up: float = option(
        0.25, "Share of the run over which the loss comes in.", above=0, at_most=1
    )

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Tensor]:
        if not self.weight:
            return {}
        taught = self.teacher_logits(self.setting.recipe.augment(batch.target_plain))
        error = F.mse_loss(outputs.target_logits.softmax(1), taught.softmax(1))
        remaining = (1 - batch.progress / self.ramp_up).clamp(min=0)
        return {"consistency": self.weight * (-5 * remaining.square()).exp() * error}

    def reported_network(self) -> Network:
        return self.teacher
