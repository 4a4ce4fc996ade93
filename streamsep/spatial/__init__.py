"""How each talker reaches the two microphones."""
