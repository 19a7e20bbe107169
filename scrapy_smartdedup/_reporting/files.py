"""Write a file so that a full disk or a crash leaves the old one whole."""

import os
import shutil
import uuid
from pathlib import Path


def replace_file(path: str | Path, text: str) -> None:
    data = text.encode(errors="replace")
    if Path(path).exists() and not Path(path).is_file():  # such as /dev/stdout
        Path(path).write_bytes(data)
        return
    target = Path(path).resolve()  # a symbolic link stays one
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".smartdedup-{uuid.uuid4().hex[:8]}")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}. It is left as it was") from None
    finally:
        draft.unlink(missing_ok=True)
