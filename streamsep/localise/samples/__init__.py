"""The paper's own learner, whose directions are pans and whose cues come from raw samples."""
