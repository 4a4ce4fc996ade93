"""Scenes with known talkers, the score and the peers."""
