"""The learner: directions that compete for the sound as it arrives, where a direction is a whole spatial signature."""
