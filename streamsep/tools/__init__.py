"""Test scenes, scores and pictures."""
