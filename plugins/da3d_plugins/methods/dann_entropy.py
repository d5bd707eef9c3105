from da3d_bench.plugin import Combined
from da3d_plugins.methods.dann import Dann
from da3d_plugins.methods.entropy import Entropy


class DannEntropy(Combined):
    """The sum of `dann` and `entropy`.

    L = dann.weight · domain BCE + entropy.weight · ramp · mean H(p_t)

    Unlike the paper, it draws a fixed number of points in place of padding the clouds, and reports
    the last step in place of stopping early. The weights and the ramp are this project's choices,
    since the paper's values were not available.
    """

    reference = (
        "Fatima, Zardari and Tanveer, Bridging domain gaps in agricultural 3D point cloud "
        "classification using adversarial domain adaptation, Scientific Reports 2025"
    )
    parts = {"dann": Dann, "entropy": Entropy}  # noqa: RUF012
