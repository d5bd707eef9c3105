"""Using a trained model. Importing this, and predicting with an ONNX file, needs no torch."""

from da3d_bench.data.reading import Unreadable
from da3d_bench.deploy.model import Model, Prediction, Segmentation, load_model

__all__ = ["Model", "Prediction", "Segmentation", "Unreadable", "load_model"]
