"""The campaign file: its types, its reader, and what may change in it."""

from almoner.campaign.file.reader import read_spec

__all__ = ["read_spec"]
