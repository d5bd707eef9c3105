from da3d_plugins.methods._batch_norm import NeedsBatchNorm


class SourceBn(NeedsBatchNorm):
    """Cross-entropy on the source, with the target passing through the network beside it.

    That adapts batch norm and nothing else. Every method that trains on both domains gets this
    for free, so its gain over this row is what its own loss adds.

    With segmentation's defaults, the domains pass apart and only the target's statistics are saved.
    The weights are then those of `source_only`, and the statistics are the target's.
    """

    capturable = True
