"""Using a trained model. Importing this, and predicting with an ONNX file, needs no torch."""

from da3d_bench.data.reading import Unreadable
from da3d_bench.deploy.measured_scans import SegmentedScan
from da3d_bench.deploy.model import Model, Prediction, load_model

__all__ = ["Model", "Prediction", "SegmentedScan", "Unreadable", "load_model"]
