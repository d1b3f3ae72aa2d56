"""Where what is slow to make again is kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def folder() -> Path:
    """OPBENCH_CACHE, or the user's cache folder."""
    return Path(os.environ.get("OPBENCH_CACHE") or user_cache_path("opbench")).expanduser()


def resolutions() -> Path:
    return folder() / ".resolutions"
