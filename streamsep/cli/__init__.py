"""The command line: options, messages and exit codes, and no signal processing."""
