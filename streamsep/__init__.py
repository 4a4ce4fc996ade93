"""Separate people talking at once, from two to eight microphones, live or from a file."""

import os

import lazy_loader

__version__ = "0.2.0"

# ONNX Runtime would store a device id and queue events for upload. Only this, before its import, stops both.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# The public names are listed in __init__.pyi. Each is imported on first use, so that --help loads no numpy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
