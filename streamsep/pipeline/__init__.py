"""The stages joined up, for whole recordings and for streams."""
