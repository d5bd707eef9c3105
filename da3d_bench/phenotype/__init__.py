"""From a plant's labelled points to its single leaves and their sizes. It needs no torch."""
