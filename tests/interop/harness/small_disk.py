"""A real file system that is quick to fill: a tmpfs in a private mount namespace."""

import errno
import subprocess
from pathlib import Path

MIB = 1 << 20


class SmallDisk:
    """Lasts as long as the process that holds its namespace, and so outlives a broker."""

    def __init__(self, mount_point, size_mib):
        self.mount_point = mount_point
        mount_point.mkdir()
        script = f'mount -t tmpfs -o size={size_mib}m tmpfs "$0" && echo mounted && exec cat'
        self.holder = subprocess.Popen(
            ["unshare", "-rm", "sh", "-c", script, mount_point],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        answer = self.holder.stdout.readline()
        assert answer == "mounted\n", f"these tests need user namespaces (unshare -rm): {answer}"
        self.launcher = ["nsenter", f"-t{self.holder.pid}", "-U", "-m", "--preserve-credentials"]
        self.ballast = Path(f"/proc/{self.holder.pid}/root{mount_point}/ballast")

    def occupy(self, mib):
        with self.ballast.open("ab") as ballast:
            ballast.write(bytes(mib * MIB))

    def occupy_the_rest(self):
        with self.ballast.open("ab", buffering=0) as ballast:
            try:
                while True:
                    ballast.write(bytes(MIB))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def free(self):
        self.ballast.unlink()

    def unmount(self):
        self.holder.communicate()
