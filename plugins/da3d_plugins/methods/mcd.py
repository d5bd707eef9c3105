from dataclasses import replace

from torch import Tensor
from torch.optim import Optimizer

from da3d_bench.nn.losses import discrepancy, log_mean_shares
from da3d_bench.plugin import Batch, Choice, LogUniform, Method, Outputs, descend, option


class Mcd(Method):
    """Two heads learn to disagree on the target, and the backbone to make them agree.

    With Δ = weight · mean |p¹_t − p²_t|, each step has three updates:
    A. Everything lowers CE¹ + CE².
    B. The heads lower CE¹ + CE² − Δ.
    C. The backbone lowers Δ, `backbone_updates` times.

    A and B add balance · mean(−log p̄_t) for each head, which keeps every class in use. That term
    is left out in segmentation, where organs differ much in size.

    Unlike the paper, both heads are of the backbone's own kind, and only the first is scored and
    saved.
    """

    reference = "Saito et al., Maximum Classifier Discrepancy, CVPR 2018"
    capturable = True
    weight: float = option(1.0, "Weight of the discrepancy.", at_least=0, search=LogUniform(0.1, 3))
    balance: float = option(0.01, "Weight of the class-balance term.", at_least=0)
    backbone_updates: int = option(
        4,
        "How often each step updates the backbone to make the heads agree.",
        at_least=1,
        search=Choice((1, 2, 4)),
    )

    def build(self) -> None:
        self.second_head = self.network.backbone.make_head(self.setting.classes)

    def make_optimizers(self) -> list[Optimizer]:
        heads = [*self.network.head.parameters(), *self.second_head.parameters()]
        return [
            self.setting.recipe.optimizer(p) for p in (self.network.backbone.parameters(), heads)
        ]

    def step(self, batch: Batch, optimizers: list[Optimizer]) -> dict[str, Tensor]:
        backbone, heads = optimizers
        terms = self.supervised(batch, *self.both_heads(self(batch)))
        descend(terms, optimizers)
        if not self.weight:
            return terms

        # B leaves the backbone as it is, so its pass also serves the first round of C.
        outputs = self(batch)
        pair = self.both_heads(self.classified(batch, outputs.features.detach()))
        descend(self.supervised(batch, *pair) | {"discrepancy": -self.disagreement(*pair)}, [heads])

        for update in range(self.backbone_updates):
            outputs = self(batch) if update else self.classified(batch, outputs.features)
            last = {"discrepancy": self.disagreement(*self.both_heads(outputs))}
            descend(last, [backbone])
        return terms | last

    def classified(self, batch: Batch, features: Tensor) -> Outputs:
        return Outputs(features, self.network.head(features), self.rows(batch.source))

    def both_heads(self, first: Outputs) -> tuple[Outputs, Outputs]:
        return first, replace(first, logits=self.second_head(first.features))

    def supervised(self, batch: Batch, first: Outputs, second: Outputs) -> dict[str, Tensor]:
        in_use = log_mean_shares(first.target_logits) + log_mean_shares(second.target_logits)
        balance = 0.0 if self.setting.objective.per_point else self.balance
        return {
            "source": self.source_loss(batch, first),
            "second_head": self.source_loss(batch, second),
            "balance": -balance * in_use.mean(),
        }

    def disagreement(self, first: Outputs, second: Outputs) -> Tensor:
        return self.weight * discrepancy(first.target_logits, second.target_logits)
