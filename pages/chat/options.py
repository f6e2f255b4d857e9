"""What the link may say about the chat page."""

from ui.state.options import File, Index, Text, declared_in

MESSAGES_FILE = File("messages_file", "The messages file")
DROP = Index("drop", "Turn")
SAY_USER = Text("say_user", "Your next message")
SAY_TOOL = Text("say_tool", "The tool's result")
OPTIONS = declared_in(globals())
