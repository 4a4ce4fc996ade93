"""Microphones, loudspeakers and the terminal display."""
