"""The other programs that Tokenwalk is timed against. Only the benchmarks install them."""

import json
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

HERE = Path(__file__).parent
FOLDER = HERE.parent.parent / ".venv" / "peers"
PACKAGES = ("transformer-lens==4.5.0", "gguf==0.19.0")


def python():
    """An environment on top of ours: the same torch, and the transformers that the peer pins."""
    home = FOLDER / "python"
    paths = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    program, stamp = f"{paths['scripts']}/python", home / "installed"
    if not stamp.exists():
        venv.create(home, with_pip=True)
        Path(paths["purelib"], "ours.pth").write_text("\n".join(site.getsitepackages()))
        subprocess.run(
            [program, "-m", "pip", "install", "--quiet", "--no-warn-conflicts", *PACKAGES],
            check=True,
        )
        stamp.touch()
    return program


class TransformerLens:
    """In a process of its own, which is idle while it is not its turn."""

    def __init__(self, model, threads, device):
        command = [python(), str(HERE / "lens.py"), model, str(threads), device]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(command, text=True, **pipes)

    def run_with_cache(self, ids):
        """Its seconds, and the bytes that it recorded."""
        print(json.dumps(ids), file=self._process.stdin, flush=True)
        return next(json.loads(line) for line in self._process.stdout if line.startswith("["))

    def close(self):
        self._process.communicate()


def llama_cpp(folder, threads, tokens):
    """A function that gives llama.cpp's seconds a token in float32, or None without conda."""
    program, model = FOLDER / "llama" / "bin" / "llama-bench", FOLDER / "model-f32.gguf"
    if not program.exists():
        installer = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
        if installer is None:
            print(
                "Leaving out llama.cpp: installing it needs micromamba or conda.", file=sys.stderr
            )
            return None
        words = ["create", "-qy", "-p", FOLDER / "llama", "-c", "conda-forge", "llama.cpp=*=cpu*"]
        subprocess.run([installer, *map(str, words)], check=True, stdout=subprocess.DEVNULL)
    if not model.exists():
        subprocess.run([python(), str(HERE / "to_gguf.py"), str(folder), str(model)], check=True)
    command = [program, "-m", model, "-t", threads, "-p", 0, "-n", tokens, "-r", 1, "-o", "json"]

    def seconds():
        done = subprocess.run(list(map(str, command)), check=True, capture_output=True)
        return 1 / json.loads(done.stdout)[0]["avg_ts"]

    return seconds
