"""Run a command as root of new namespaces, which is an unprivileged user outside them.

Usage: in_namespaces.py FOLDER COMMAND [ARG...], where FOLDER is given to that user.
"""

import ctypes
import os
import sys
from pathlib import Path

CLONE_NEWUSER = 0x10000000
OUTSIDE_ID = 200_000
ID_MAP = f"0 {OUTSIDE_ID} 65536"
UNSHARE = ["unshare", "--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--mount-proc", "--kill-child"]


def main(folder: str, command: list[str]) -> int:
    os.chown(folder, OUTSIDE_ID, OUTSIDE_ID)
    unshared_read, unshared_write = os.pipe()
    mapped_read, mapped_write = os.pipe()
    child = os.fork()
    if child == 0:
        if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWUSER) != 0:
            sys.exit(f"cannot make a user namespace: {os.strerror(ctypes.get_errno())}")
        os.write(unshared_write, b".")
        os.read(mapped_read, 1)
        os.setgroups([])
        os.setgid(0)
        os.setuid(0)
        os.execvp(UNSHARE[0], UNSHARE + command)
    os.close(unshared_write)
    if os.read(unshared_read, 1):
        for name in ("uid_map", "gid_map"):
            Path(f"/proc/{child}/{name}").write_text(ID_MAP)
        os.write(mapped_write, b".")
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
