"""What the link may say about the sampler page."""

from ui.state.options import File, Flag, Integer, Text, declared_in

RAFFLE = Text("example", "A made-up example: each word with its number of raffle tickets")
THOUSAND = Integer("thousand", "The thousands of draws before these", 0, 0, 10**6)
AMOUNT = Text("amount", "Bias: a number, or ban", "ban")
BIASED = Text("biased", "Token to bias (Enter adds it)")
SCHEMA_FILE = File("schema_file", "The schema file")
WRITE_JSON = Flag("write_json", "Generate with the schema")
OPTIONS = declared_in(globals())
