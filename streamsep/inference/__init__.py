"""Each talker's sound, given where they are."""
