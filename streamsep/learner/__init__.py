"""The geometric learner, which counts and locates the talkers."""
