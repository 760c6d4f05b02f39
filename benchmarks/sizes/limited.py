"""Run a case in a process of its own, which is stopped if it takes too long. Linux only."""

import json
import os
import resource
import subprocess
import tempfile

from almoner import InputError
from benchmarks.processes import megabytes
from benchmarks.speed.environments import one_thread
from benchmarks.tables import duration

CPU_SECONDS, MEMORY = 20, 6 * 2**30


def _limit():
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))


def run_case(case, *arguments, **options):
    """The case's figures and the memory that it added, or a `note` on why there are none."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            _limit()
            before = megabytes("VmRSS")
            try:
                found = case(*arguments, **options)
            except InputError as error:
                found = {"note": f"refused: {error}"}
            except Exception as error:
                found = {"note": f"**failed**: {error!r}"}
            os.write(writer, json.dumps(found | {"MB": megabytes("VmHWM") - before}).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as answer:
        text = answer.read()
    os.waitpid(child, 0)
    return json.loads(text) if text else {"note": f"**stopped**, at {CPU_SECONDS} s or before"}


def run_command(command, folder):
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=one_thread(),
            stdout=subprocess.DEVNULL,
            stderr=errors,
            preexec_fn=_limit,
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        text = errors.read().strip()
    last = text.rpartition("\n")[2]
    figures = f"{duration(usage.ru_utime + usage.ru_stime)}, {usage.ru_maxrss // 1024} MB"
    ending = {0: "", 2: f"; refused: {last}"}.get(process.returncode, f"; **stopped** {last}")
    return figures + ending + ", **compiling included**" * ("is compiling" in text)
