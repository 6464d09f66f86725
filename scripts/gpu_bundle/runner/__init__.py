"""Checks hotrow on a GPU host, within fixed limits of time."""
