"""What the simulator and the scoring share: runs and their files, folds, and who is like whom."""
