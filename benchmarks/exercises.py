"""How long a first check takes, and how soon --watch answers a save. All 16 exercises are solved.

python -m benchmarks.exercises
"""

import inspect
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import machine, seconds_of, spread
from inference.exercises import solution

REPEATS, PAUSE = 5, 3.0  # seconds of editing between two saves
FIRST_CHECK, AFTER_A_SAVE = 15.0, 2.0  # the targets


def main():
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        file, source = Path(folder) / "engine.py", inspect.getsource(solution)
        file.write_text(source, "utf-8")
        words = [sys.executable, "-m", "tokenwalk", "check", file, "--json"]
        first = [seconds_of(subprocess.check_output, words) for _ in range(REPEATS)]
        print(f"A first check    {spread(first)}")
        with subprocess.Popen(
            [*words, "--watch"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as watching:

            def save(number):
                file.write_text(f"{source}# {number}\n", "utf-8")
                answer = json.loads(watching.stdout.readline())
                assert answer["points"] == answer["worth"]

            watching.stdout.readline()
            saves = []
            for number in range(REPEATS):
                time.sleep(PAUSE)
                saves.append(seconds_of(save, number))
            watching.terminate()
        print(f"After a save     {spread(saves)}")
    return 0 if max(first) < FIRST_CHECK and max(saves) < AFTER_A_SAVE else 1


if __name__ == "__main__":
    sys.exit(main())
