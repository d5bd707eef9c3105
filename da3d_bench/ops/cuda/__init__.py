"""The GPU kernels, in Triton. None uses atomics, so every result repeats bit for bit.

Triton gives annotations its own meaning, so the kernels have only `tl.constexpr` ones.
"""
