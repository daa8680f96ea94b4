"""Format 3, which this release writes. A field is stored under its name, but for these."""

KEYS = {
    "Model": {
        "column_map": "layout",
        "column_stats": "census",
        "noise": "spread",
        "stats": "summary",
        "ols": "exact",
    },
    "Group": {"indices": "places"},
    "Hyperparameter": {"index": "place"},
    "OLSDetails": {"vif": "inflation", "preconditioned": "rotated"},
    "Piece": {"index": "place"},
    "PreconditionedStats": {"preconditioner": "rotation", "stats": "summary"},
    "ResidualDistribution": {"inverse_gram": "geometry", "robust_covariance": "sandwich"},
    "Tuning": {"hyperparameters": "knobs", "ar1": "persistence"},
}
