"""Reading the text files that users write."""

from pathlib import Path

from jaxrl.core import InputError

MAX_BYTES = 2**28


def read_text(path: Path) -> str:
    """Reads a UTF-8 file without its byte-order mark, or raises `InputError` to say why not."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: is larger than the limit of {MAX_BYTES // 2**20} MiB.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from None
