"""Other tools' records of experiments: karpathy-style tables and pi-autoresearch's logs."""
