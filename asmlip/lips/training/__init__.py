"""What only ``train-lips`` needs."""
