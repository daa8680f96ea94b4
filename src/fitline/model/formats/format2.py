"""Format 2, which this release writes: the key under which each field is stored."""

# By class, the fields whose key in the file is not their own name.
KEYS = {
    "Model": {"column_map": "layout", "column_stats": "census", "stats": "summary"},
    "Piece": {"index": "place"},
    "Group": {"indices": "places"},
    "ResidualDistribution": {"inverse_gram": "geometry", "robust_covariance": "sandwich"},
    "OLSDetails": {"vif": "inflation", "preconditioned": "rotated"},
    "PreconditionedStats": {"preconditioner": "rotation", "stats": "summary"},
    "Tuning": {"hyperparameters": "knobs", "ar1": "persistence"},
    "Hyperparameter": {"index": "place"},
}
