"""launch.py REPORT COMMAND...: runs the command and writes what it used to the file REPORT.

A child's peak RSS starts at its parent's, so the runner, which holds Arrow tables, cannot be the
parent. This script imports next to nothing; its own few MiB are the least that it can report.
"""

import os
import sys
import time


def main() -> None:
    report, *command = sys.argv[1:]
    start = time.perf_counter()
    pid = os.posix_spawnp(command[0], command, os.environ)
    io = ["0", "0"]
    if sys.platform == "linux":
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        with open(f"/proc/{pid}/io") as file:  # noqa: PTH123 (pathlib would raise that floor)
            io = [line.split()[1] for line in file if line.startswith(("rchar", "wchar"))]
    _, status, usage = os.wait4(pid, 0)
    seconds, cpu_seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    with open(report, "w") as file:  # noqa: PTH123
        print(os.waitstatus_to_exitcode(status), seconds, cpu_seconds, peak_bytes, *io, file=file)


if __name__ == "__main__":
    main()
