"""What the link may say about the build page. None of it names a file or holds code."""

from inference.exercises.catalogue import NAMES
from ui.state.options import Choice, File, Integer, Text, declared_in

EXERCISE = Choice("exercise", "The exercise", "", {name: name for name in NAMES}, lasting=True)
HINTS_SHOWN = Integer("hints", "The number of hints", 0, 0, 9, lasting=True)
RESULTS_FILE = File("results_file", "The results file", needs_server=True)
RESULTS = Text("results", "The saved results", lasting=True, needs_server=True)
OPTIONS = declared_in(globals())
