"""The primitives of `plain`, as Triton kernels for float32. None waits for the GPU."""

# ruff: noqa: F401
from da3d_bench.ops.cuda.columns import (
    add_affine,
    affine,
    affine_gradients,
    affine_pool,
    affine_pool_gradients,
    moments,
    normaliser,
    normaliser_gradients,
)
from da3d_bench.ops.cuda.edges import (
    edge_feature_gradients,
    edge_features,
    edge_moment_gradients,
    edge_moments,
    gather_max,
    scatter_winners,
)
from da3d_bench.ops.cuda.products import (
    add_product,
    product,
    product_max,
    product_max_gradients,
)
from da3d_bench.ops.cuda.search import ball_query, farthest_points, knn
from da3d_bench.ops.plain import (
    blend,
    blend_gradients,
    covariance,
    pack,
    softmax_edge_gradients,
    softmax_edges,
    transposed_product,
)
