"""Rebuilds the weights of the speech prior from a folder of speech."""
