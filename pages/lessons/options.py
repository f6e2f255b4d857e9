"""What the link may say about the lessons page."""

from ui.state.options import Choice, File, Text, declared_in

LESSON_FILE = File("lesson_file", "The lesson")
ANSWERS_FILE = File("answers_file", "The answers file")
CLASS_FILES = File("class_files", "The answer files")
MY_NAME = Text("my_name", "Your name", may_be_empty=True)
NOTES_OF = Choice("notes_of", "The lesson whose notes are shown")
MARKED_CLASS = Choice("marked_class", "The class to mark", needs_server=True)
START_AGAIN = Text("start_again", "The answers to set aside", needs_server=True)
REMOVE = Text("remove", "What to remove from this browser", needs_server=True)
POINTS = Text("points", "The points", needs_server=True)
POINTS_FOR = Text("points_for", "The answer that gets them", needs_server=True)
OPTIONS = declared_in(globals())
