"""What a step asked its model: rebuilt, shown, changed, sampled and continued from."""
