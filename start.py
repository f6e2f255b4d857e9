"""Set Tokenwalk up in .venv, then open the app or run the tests. It needs only Python.

python start.py [ARGUMENTS]        the app; the arguments are those of `tokenwalk`
python start.py test [ARGUMENTS]   the tests; the arguments are those of `pytest`
"""

from __future__ import annotations

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
IS_WINDOWS = os.name == "nt"
PYTHON = str(ENVIRONMENT / ("Scripts/python.exe" if IS_WINDOWS else "bin/python"))
# The first is Chromium without its own interface, which needs much less of the processor.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
AXE = ROOT / "node_modules/axe-core/axe.min.js"
GECKODRIVER = ENVIRONMENT / "gecko/bin/geckodriver"

# What the torch of requirements.txt has wheels for.
PYTHONS = ((3, 11), (3, 14))
PROCESSORS = {"linux": ("x86_64", "aarch64"), "macosx": ("arm64",), "win": ("amd64",)}
OLDEST = {"linux": ("glibc", (2, 28)), "macosx": ("macOS", (14,))}
LONGEST_INSTALLED_PATH = 200  # characters that torch's deepest file may add to this folder's path


def main(arguments: list[str]) -> int:
    if not os.path.exists(PYTHON):
        if obstacle := no_torch_because(sys.version_info[:2], *this_machine()):
            sys.exit(obstacle)
        if warning := path_warning(str(ROOT), has_long_paths()):
            print(warning, file=sys.stderr)
    install("requirements.txt", "--editable", str(ROOT))
    if arguments[:1] != ["test"]:
        return hand_over([PYTHON, "-m", "tokenwalk", *arguments])
    install("requirements-dev.txt")
    if "not slow" not in arguments:  # the quick tests need no browser
        get_chromium()
        get_other_browsers()
        get_servers_and_node_tools()
    os.chdir(ROOT)
    return hand_over([PYTHON, "-m", "pytest", *arguments[1:]])


def this_machine() -> tuple[str, str, str]:
    """The system, the processor that this Python runs on, and the version of macOS or glibc."""
    system, *_, processor = sysconfig.get_platform().replace("win32", "win-x86").split("-")
    if system == "macosx":
        return system, platform.machine(), platform.mac_ver()[0]
    return system, processor, platform.libc_ver()[1] if system == "linux" else ""


def no_torch_because(python: tuple[int, int], system: str, processor: str, version: str) -> str:
    """Said before installing, since pip would fail late and name no cause. Empty if all is well."""
    oldest, newest = (".".join(map(str, each)) for each in PYTHONS)
    if not PYTHONS[0] <= python <= PYTHONS[1]:
        launcher = f"py -{newest}" if system == "win" else f"python{newest}"
        return (
            f"Tokenwalk and its PyTorch need Python {oldest} to {newest}, and this is"
            f" {python[0]}.{python[1]}. Install one from python.org, then run: {launcher} start.py"
        )
    if processor not in PROCESSORS.get(system, ()):
        advice = {
            "macosx": "It needs Apple silicon, and a Python that does not run under Rosetta.",
            "win": "Install the 64-bit (amd64) Python from python.org.",
        }.get(system, "It needs Linux on x86_64 or aarch64, macOS or Windows.")
        return f"PyTorch has no build for {system} on {processor}. {advice}"
    name, least = OLDEST.get(system, ("", ()))
    if tuple(int(part) for part in version.split(".") if part.isdigit()) < least:
        return (
            f"PyTorch needs {name} {'.'.join(map(str, least))} or later, and this machine has"
            f" {version or 'none'}."
        )
    return ""


def has_long_paths() -> bool:
    if sys.platform != "win32":
        return True
    import ctypes

    return bool(ctypes.windll.ntdll.RtlAreLongPathsEnabled() & 1)


def path_warning(folder: str, allows_long_paths: bool) -> str:
    if allows_long_paths or len(folder) + LONGEST_INSTALLED_PATH < 260:
        return ""
    return (
        "Windows limits paths to 260 characters, and PyTorch's files may pass that in this folder."
        " If the installation fails, move the folder to a short path such as C:\\tokenwalk, or"
        " switch on LongPathsEnabled."
    )


def install(requirements: str, *more: str) -> None:
    """Install once. A stamp in the environment records what was asked for."""
    wanted = b"".join((ROOT / name).read_bytes() for name in (requirements, "pyproject.toml"))
    digest = hashlib.sha256(wanted + os.fsencode(ROOT)).hexdigest()
    stamp = ENVIRONMENT / f"{requirements}.installed"
    if stamp.exists() and stamp.read_text() == digest and os.path.exists(PYTHON):
        return
    print(f"Installing {requirements} into {ENVIRONMENT}", flush=True)
    has_pip = os.path.exists(PYTHON) and succeeds(PYTHON, "-c", "import pip")
    if not has_pip and not succeeds(sys.executable, "-m", "venv", str(ENVIRONMENT)):
        advice = "Repair Python from its installer" if IS_WINDOWS else "Install python3-venv"
        sys.exit(f"Python cannot make an environment here. {advice}, and try again.")
    packages = ("-r", str(ROOT / requirements), *more)
    if not any(succeeds(*installer, *packages) for installer in installers()):
        sys.exit("The installation failed; pip says why above. The first start needs a network.")
    stamp.write_text(digest)


def installers() -> list[list[str]]:
    """To be tried in order. uv is quicker, and fetches CUDA's libraries only if there is a GPU."""
    uv = shutil.which("uv")
    with_uv = [[uv, "pip", "install", "--python", PYTHON, "--torch-backend=auto"]] if uv else []
    return [*with_uv, [PYTHON, "-m", "pip", "install"]]


def get_chromium() -> None:
    """From the system's packages if we may install them, else Playwright's own build."""
    stamp = ENVIRONMENT / "chromium.installed"
    if stamp.exists() or from_apt(BROWSERS[0]) or any(map(shutil.which, BROWSERS)):
        return
    if succeeds(PYTHON, "-m", "playwright", "install", "chromium"):
        stamp.touch()
    else:
        print("No Chromium could be installed, so the browser tests cannot run.", file=sys.stderr)


def get_other_browsers() -> None:
    """Without them, the tests in Firefox and WebKit are skipped."""
    from_apt("WebKitWebDriver", "webkit2gtk-driver")
    from_apt("Xvfb", "xvfb")
    has_firefox = shutil.which("firefox") or from_apt("firefox-esr")
    has_driver = shutil.which("geckodriver") or GECKODRIVER.exists()
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if has_firefox and not has_driver and conda:
        place = str(GECKODRIVER.parents[1])
        succeeds(conda, "create", "-qy", "-p", place, "-c", "conda-forge", "geckodriver")


def get_servers_and_node_tools() -> None:
    """Without them, the tests of replicas, of accessibility and of the JavaScript are skipped."""
    from_apt("nginx")
    from_apt("redis-server")
    if not AXE.exists() and from_apt("npm"):
        npm = shutil.which("npm") or "npm"
        subprocess.call([npm, "install", "--silent", "--no-package-lock"], cwd=ROOT)


def from_apt(program: str, package: str | None = None) -> bool:
    """Whether it is there now. Installing is tried only as root: we never ask for a password."""
    may_install = hasattr(os, "geteuid") and os.geteuid() == 0 and shutil.which("apt-get")
    if not shutil.which(program) and may_install and succeeds("apt-get", "update"):
        succeeds("apt-get", "install", "--yes", "--no-install-recommends", package or program)
    return bool(shutil.which(program))


def succeeds(*command: str) -> bool:
    return subprocess.call(command) == 0


def hand_over(command: list[str]) -> int:
    """Become the command, so that signals reach it. Windows can only wait for it."""
    if not IS_WINDOWS:
        os.execv(command[0], command)
    return subprocess.call(command)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
