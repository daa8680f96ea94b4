"""The formats of the model file. Each module owns the keys of one version."""
