"""What can be said of a model: metrics, importance, statistics and figures."""
