"""The network: its layout, its compiled kernels and its objective."""
