"""Networks, losses, the trainer and export. The only layer that imports torch."""
