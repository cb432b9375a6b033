"""The embedding model: a local ONNX one, or an endpoint. Start at `embedding.current`."""
