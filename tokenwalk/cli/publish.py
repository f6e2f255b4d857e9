"""Write the app as a static site, recorded from the real model."""

import argparse
from functools import partial
from pathlib import Path

from inference import DEFAULT_MODEL, InputError
from inference.loading.hub import tidy_name
from tokenwalk.cli import options
from ui.state.launch import Launch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", help="where the site goes; files of others in it are left alone")
    add("--model", default=DEFAULT_MODEL, metavar="M", help=options.MODEL_HELP)
    add("--lessons", metavar="DIR", help="a folder of further lessons")
    add("--quick", action="store_true", help="only each page's opening view, and your own lessons")
    add("--minutes", type=options.number, default=17, metavar="N", help="to record (default 17)")
    add("--source", metavar="URL", help="the git URL from which visitors can run Tokenwalk at home")
    options.add_device(parser)


def run(arguments: argparse.Namespace) -> int:
    from pages import MENU, PAGES
    from ui.publish.publisher import publish
    from ui.state.texts.lesson_files import load_lessons

    if arguments.minutes < 0:
        raise InputError(f"--minutes must be 0 or more, not {arguments.minutes:g}.")
    built_in, offered = (load_lessons(x, set(PAGES)) for x in (None, arguments.lessons))
    own = [name for name, lesson in offered.items() if built_in.get(name) != lesson]
    launch = Launch(
        (tidy_name(arguments.model),),
        arguments.device,
        lessons=arguments.lessons,
        backend=arguments.backend,
        source=arguments.source,
    )
    site, tell = Path(arguments.folder).expanduser(), partial(print, flush=True)
    if arguments.quick:
        count = publish(site, MENU, launch, None, own, tell)
    else:
        count = publish(site, MENU, launch, 60 * arguments.minutes, None, tell)
    print(f"\n{count:,} views are in {site}. To look at them:")
    print(f'  python -m http.server --bind 127.0.0.1 --directory "{site}"')
    return 0
