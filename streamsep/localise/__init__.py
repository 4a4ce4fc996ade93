"""How many talk, and from where.

The other packages use `survey` for a recording, `locator` for a stream, `geometric` for raw samples, and `steering`,
the form in which places are handed on. The learners themselves are in `signatures` and `samples`.
"""
