"""Makes standard output and error tolerate a closed reader, so that `| head` does not end a run."""

import errno
import io
import os
import stat
import sys
from typing import Any


class _TolerantFile(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            device = stat.S_ISCHR(os.fstat(self.fileno()).st_mode)
            if error.errno == errno.EPIPE or (error.errno == errno.EIO and device):
                return len(data)  # The pipe or the terminal has been closed.
            raise


def outlive_readers() -> None:
    """Replaces standard output and error with streams that ignore a closed pipe or terminal.

    Both streams use UTF-8, even in a pipe, so that they can print arrows and user-defined names.
    """
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None or stream is not getattr(sys, f"__{name}__"):
            continue
        raw = _TolerantFile(stream.fileno(), "w", closefd=False)
        buffer = io.BufferedWriter(raw)
        setattr(sys, name, io.TextIOWrapper(buffer, "utf-8", stream.errors, line_buffering=True))
