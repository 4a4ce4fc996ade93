"""The geometric method's learners, whose directions are pans and whose cues come from raw samples."""
