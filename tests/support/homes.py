"""Files in a throw-away HOME."""

import os


def save(home, name, text):
    path = home / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def snapshot(folder):
    """Every file, folder and link, with its content, mode and owner."""

    def describe(path):
        status = path.lstat()
        content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
        return content, oct(status.st_mode), status.st_uid, status.st_gid

    return {str(path.relative_to(folder)): describe(path) for path in folder.rglob("*")}
