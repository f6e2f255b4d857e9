"""A learner's file, loaded in the child process."""

import inspect
import io
import linecache
import sys
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from inference.base.errors import first_line
from inference.exercises import solution
from inference.exercises.catalogue import NAMES

Function = Callable[..., Any]
OURS: dict[str, Function] = {name: getattr(solution, name) for name in NAMES}


class Submission:
    def __init__(self, path: str, source: str) -> None:
        self.path, self.source = Path(path), source
        self.module = ModuleType("engine" if self.path.stem in sys.modules else self.path.stem)
        self.module.__file__ = path
        self.functions: dict[str, Function] = {}
        self.printed = ""  # a sentence about the first thing that was printed

    def load(self) -> None:
        file = str(self.path)
        sys.modules[self.module.__name__] = self.module
        sys.stdout = sys.stderr = _Printed(self)
        linecache.cache[file] = (0, None, self.source.splitlines(keepends=True), file)
        exec(compile(self.source, file, "exec"), vars(self.module))
        self.functions = {x: f for x in NAMES if callable(f := vars(self.module).get(x))}

    @contextmanager
    def replaced(self, names: Collection[str]) -> Iterator[None]:
        """With our function in the place of each of these, under whatever name it goes by."""
        own, before = vars(self.module), []
        for name in names:
            if function := self.functions.get(name):
                stand_in = _stand_in(OURS[name], function)
                for space in self._namespaces:
                    for key in [key for key, value in space.items() if value is function]:
                        before.append((space, key, function))
                        space[key] = stand_in
        missing = {name: OURS[name] for name in names if name not in own}
        own.update(missing)
        try:
            yield
        finally:
            for space, key, function in before:
                space[key] = function
            for name in missing:
                own.pop(name, None)

    def where(self, frame: FrameType | None) -> str:
        """The innermost of the learner's lines that is running, such as "line 12"."""
        stack = traceback.walk_stack(frame) if frame else ()
        return next((self.line(x, number) for x, number in stack if self.wrote(x)), "")

    def line(self, frame: FrameType, number: int) -> str:
        return self._line_of(frame.f_code.co_filename, number)

    def wrote(self, frame: FrameType) -> bool:
        return self._is_theirs(frame.f_code.co_filename)

    def explain(self, error: BaseException) -> str:
        """An exception in one sentence, and then its line."""
        if isinstance(error, SyntaxError) and error.filename and error.lineno:
            place = self._line_of(error.filename, error.lineno)
            return f"Python cannot read {place}: {error.msg}.\n{(error.text or '').strip()}"
        what = (
            f"{type(error).__name__}: {first_line(error)}" if str(error) else type(error).__name__
        )
        if isinstance(error, MemoryError):
            what = f"{what} (it asks for more memory than there is)"
        frames = [step for step in traceback.walk_tb(error.__traceback__) if self.wrote(step[0])]
        if not frames:
            return f"The call raises {what}"
        frame, number = frames[-1]
        code = linecache.getline(frame.f_code.co_filename, number).strip()[:200]
        return f"The code in {self.line(frame, number)} raises {what}\n{code}"

    @property
    def _namespaces(self) -> list[dict[str, Any]]:
        """The file's own, and those of the helper modules from which its functions come."""
        spaces = (getattr(inspect.unwrap(x), "__globals__", {}) for x in self.functions.values())
        theirs = {id(x): x for x in spaces if self._is_theirs(x.get("__file__") or "")}
        return list((theirs | {id(vars(self.module)): vars(self.module)}).values())

    def _is_theirs(self, file: str) -> bool:
        return Path(file).parent == self.path.parent

    def _line_of(self, file: str, number: int) -> str:
        return f"line {number}" + f" of {Path(file).name}" * (Path(file) != self.path)


def _stand_in(ours: Function, theirs: Function) -> Function:
    """Theirs may rename its parameters, or take more. A call that ours cannot take goes to it."""

    def call(*arguments: Any, **keywords: Any) -> Any:
        count = len(inspect.signature(ours).parameters)
        try:
            bound = inspect.signature(theirs).bind(*arguments, **keywords)
            bound.apply_defaults()
            further = list(bound.signature.parameters.values())[count:]
            if all(_is_default(bound.arguments[x.name], x) for x in further):
                return ours(*bound.args[:count])
        except Exception as error:
            try:
                return theirs(*arguments, **keywords)
            except NotImplementedError:
                raise error from None
        return theirs(*arguments, **keywords)

    return call


def _is_default(value: Any, parameter: inspect.Parameter) -> bool:
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        return not value
    return value is parameter.default or (value == parameter.default) is True


class _Printed(io.TextIOWrapper):
    """Takes all that is printed, and keeps only a note of how it began."""

    def __init__(self, submission: Submission) -> None:
        super().__init__(io.BytesIO(), "utf-8")
        self._submission = submission

    def write(self, text: str) -> int:
        if text.strip() and not self._submission.printed:
            place = self._submission.where(sys._getframe()) or "a library"
            shown = " ".join(text[:400].split())[:80]
            self._submission.printed = f"A print in {place} does no harm. It began: {shown}"
        return len(text)
