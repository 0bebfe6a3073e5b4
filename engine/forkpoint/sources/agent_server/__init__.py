"""An Agent Server as a source. It gives out JSON snapshots, from which checkpoints are rebuilt."""
