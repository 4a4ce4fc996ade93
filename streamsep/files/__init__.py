"""Recordings in, tracks and reports out."""
