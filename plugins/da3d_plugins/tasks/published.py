"""What others have reported on the built-in tasks."""

from da3d_bench.results.table import Table

FATIMA_2025 = Table(
    "Reported in the paper, not measured here",
    ["Table 3 of Fatima et al. (2025)", "accuracy", "macro F1", "maize recall", "tomato recall"],
    [
        ["PointNet, source only", "36.9", "27", "100", "0"],
        ["PointNet + DANN", "73.9", "69", "46", "90"],
        ["PointNet + DeepCORAL", "36.9", "27", "100", "0"],
        ['PointNet + "our method"', "66.7", "57", "27", "90"],
        ["DGCNN, source only", "88.3", "87", "76", "96"],
        ["DGCNN + DeepCORAL", "93.7", "93", "85", "99"],
        ['"Our proposed model"', "94.0", "92", "91", "100"],
    ],
    [
        "From Scientific Reports 15:41995. These are not comparable with the measured rows: each "
        'is one run with no interval, in plain accuracy, under the heading "Best Target Acc".',
        "The abstract's 97% comes from a validation set that the text calls source-domain. We "
        "infer that it, and probably the last row, are source scores, so that the comparable "
        "figure for the paper's method is 66.7%. Its sample counts, sensors and institutions "
        "disagree with the datasets' own papers.",
    ],
)
