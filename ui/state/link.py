"""The link is the app's whole state: run, focus and the page's own options (docs/formats.md)."""

import base64
import math
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlencode

from inference import Draw, Edits, InputError, Run, Sampling
from inference.base.errors import quoted
from inference.base.limits import MAX_TEXT_BYTES
from inference.base.reading import (
    compact_json,
    parse_integer,
    parse_json,
    parse_share,
)
from inference.decoding.sampler import random_numbers
from inference.loading.hub import tidy_name
from inference.run.edits import parse_dotted, parse_head, parse_patch, parse_scaling
from inference.run.messages import continued, format_messages, parse_messages
from inference.run.pictures import format_pictures, parse_pictures
from inference.run.sampling import parse_bias
from ui.state.common_options import (
    MIN_P,
    PENALTY,
    SEED,
    TEMPERATURE,
    TOKEN_LIMIT,
    TOP_K,
    TOP_P,
    WINDOW,
)
from ui.state.demonstration import OWN, started_or_ended
from ui.state.options import Integer, Numeric, Share
from viz.markup import Go

VERSION = 1
PACK_ABOVE = 2000  # characters of query
TYPED_OVER = "was"  # NAME=VALUE: what the link held before a field was sent (ui/web/fields.js)
Params = dict[str, str]
T = TypeVar("T", Run, Sampling, Edits)


@dataclass(frozen=True)
class _Codec:
    """How one field is written as one parameter."""

    attribute: str
    read: Callable[[str], Any]
    write: Callable[[Any], str] = str


def _flag(attribute: str) -> _Codec:
    return _Codec(attribute, lambda text: text.lower() not in ("0", "false"), lambda _: "1")


def _number(option: Numeric[Any]) -> _Codec:
    """A refusal calls it what its control does."""

    def write(value: float) -> str:
        return str(value) if isinstance(option, Integer) else repr(float(value)).removesuffix(".0")

    if isinstance(option, Share):  # no field shows these as percentages, so 1.5 is refused
        return _Codec(option.name, lambda text: parse_share(text, option.label), write)
    return _Codec(option.name, option.number, write)


def _stop_strings(text: str) -> tuple[str, ...]:
    strings = parse_json(text, "The list of stop strings") if text.startswith('["') else [text]
    if not all(isinstance(string, str) for string in strings):
        raise InputError("Stop strings must be text.")
    return tuple(strings)


def format_bias(bias: tuple[tuple[int, float], ...]) -> str:
    return ",".join(f"{token}={x!r}" if math.isfinite(x) else f"{token}=ban" for token, x in bias)


def format_dotted(items: Sequence[Sequence[int]]) -> str:
    return ",".join(".".join(map(str, item)) for item in items)


def _swaps(text: str) -> tuple[tuple[int, ...], ...]:
    return tuple(parse_dotted(item, "LAYER.TOKEN.FROM.TO") for item in text.split(","))


SAMPLING = {
    "temperature": _number(TEMPERATURE),
    "top_k": _number(TOP_K),
    "top_p": _number(TOP_P),
    "min_p": _number(MIN_P),
    "seed": _number(SEED),
    "repetition_penalty": _number(PENALTY),
    "logit_bias": _Codec("logit_bias", lambda text: parse_bias(text.split(",")), format_bias),
    "temperature_last": _flag("temperature_last"),
    "schema": _Codec("schema", str),
}
EDITS = {
    "zero_heads": _Codec(
        "zeroed_heads", lambda text: tuple(map(parse_head, text.split(","))), format_dotted
    ),
    "reroute": _Codec("rerouted", _swaps, format_dotted),
    "scale": _Codec(
        "scaled",
        lambda text: tuple(map(parse_scaling, text.split(","))),
        lambda each: ",".join(f"{a}.{b}*{x!r}" for a, b, x in each),
    ),
    "no_positions": _flag("no_positions"),
    "no_mask": _flag("no_mask"),
    "patch": _Codec(
        "patch",
        parse_patch,
        lambda p: f"{p.tap}:{p.layer}.{p.head}.{p.token}:{format_dotted([p.source])}",
    ),
    "cache_bits": _Codec("cache_bits", lambda text: parse_integer(text, "The cache's bits")),
    "cache_rotation": _flag("cache_rotation"),
    "weights": _Codec("weights", str),
}
RUN = {
    "messages": _Codec("messages", parse_messages, format_messages),
    "pictures": _Codec("pictures", parse_pictures, format_pictures),
    "tools": _Codec("tools", str),
    "thinking": _Codec("thinking", str),
    "date": _Codec("date", str),
    "plain_specials": _flag("plain_specials"),
    "stop": _Codec("stop_strings", _stop_strings, compact_json),
    "max_new_tokens": _number(TOKEN_LIMIT),
    "window": _number(WINDOW),
}
FOCUS = ("token", "layer", "head")
RUN_KEYS = ("v", "model", "prompt", "ids", "drawn", *RUN, *SAMPLING, *EDITS)
LESSON_KEYS = ("lesson", "lesson_text", "lesson_step", "answers", "student")
SHARED_KEYS = (
    *RUN_KEYS,
    *FOCUS,
    *LESSON_KEYS,
    "until",
    "pinned",
    "language",
    "present",
)  # these go along to another page


class NewerLinkError(InputError):
    """The link must be left as it is, for the release that can read it."""


@dataclass
class Reading:
    run: Run
    rest: Params  # the focus and the page's options
    problems: list[str] = field(default_factory=list)


def read_link(params: Mapping[str, str], default_model: str) -> Reading:
    """A value that cannot be used is reported and left at its default; the rest still counts."""
    if params.get("v", str(VERSION)) != str(VERSION):
        raise NewerLinkError(
            f"This link has format version {quoted(params['v'])}, and this Tokenwalk reads "
            f"version {VERSION}. Update Tokenwalk to open it."
        )
    problems: list[str] = []
    run = Run(
        model=tidy_name(params.get("model", "")) or default_model,
        prompt=params.get("prompt", Run.prompt),
        sampling=_read(Sampling(), SAMPLING, params, problems),
        edits=_read(Edits(), EDITS, params, problems),
    )
    run = _read(run, RUN, params, problems)
    if "v" not in params and "ids" not in params:  # written by hand; ours say if a turn goes on
        run = replace(run, messages=continued(run.messages))
    try:
        run = replace(run, draws=_read_draws(params.get("ids", ""), params.get("drawn", "")))
    except InputError as error:
        problems.append(f"The link's generated tokens were left out. {error}")
    return Reading(run, {k: v for k, v in params.items() if k not in RUN_KEYS}, problems)


def write_link(run: Run) -> Params:
    params = {"v": str(VERSION), "model": run.model}
    if not run.messages:
        params["prompt"] = run.prompt
    params |= _write(run, Run(), RUN) | write_sampling(run.sampling)
    return params | write_edits(run.edits) | write_draws(run.draws)


def write_edits(edits: Edits) -> Params:
    return _write(edits, Edits(), EDITS)


def write_sampling(settings: Sampling) -> Params:
    return _write(settings, Sampling(), SAMPLING)


def write_draws(draws: tuple[Draw, ...]) -> Params:
    """`ids` lists the tokens; `drawn` gives [count, settings] for each stretch drawn alike."""
    if not draws:
        return {}
    stretches = []
    for (settings, forced), alike in groupby(draws, lambda d: (d.sampling, d.random is None)):
        how = write_sampling(settings) | ({"forced": "1"} if forced else {})
        stretches.append([len(list(alike)), how])
    params = {"ids": ".".join(str(draw.token) for draw in draws)}
    return (
        params if stretches == [[len(draws), {}]] else params | {"drawn": compact_json(stretches)}
    )


def read_ids(text: str) -> tuple[int, ...]:
    return tuple(parse_integer(part, "A token id") for part in text.split(".")) if text else ()


def write_query(params: Mapping[str, str]) -> str:
    """As ui/web/address.js writes it: a long one is packed."""
    query = urlencode(params, safe="/")
    if len(query) <= PACK_ABOVE:
        return query
    return f"packed={base64.urlsafe_b64encode(zlib.compress(query.encode())).decode().rstrip('=')}"


def unpack(params: Mapping[str, str]) -> Params:
    """The browser writes a long query as `packed`: deflated, in URL-safe base64."""
    if "packed" not in params:
        return dict(params)
    try:
        inflater = zlib.decompressobj()
        query = inflater.decompress(
            base64.urlsafe_b64decode(params["packed"] + "=="), 4 * MAX_TEXT_BYTES
        )
        if not inflater.eof:
            raise ValueError
    except (ValueError, zlib.error):
        raise InputError("This link is damaged or cut short. Copy all of it again.") from None
    plain = {name: value for name, value in params.items() if name != "packed"}
    return dict(parse_qsl(query.decode(errors="replace"), keep_blank_values=True)) | plain


def typed_over(params: Mapping[str, str], name: str) -> str:
    """What this parameter held until a moment ago, if a new value was just typed for it."""
    typed, _, earlier = params.get(TYPED_OVER, "").partition("=")
    return earlier if typed == name else ""


def _read(
    value: T, codecs: Mapping[str, _Codec], params: Mapping[str, str], problems: list[str]
) -> T:
    for name, codec in codecs.items():
        texts = (params[name], typed_over(params, name)) if params.get(name) else ()
        for text in filter(None, texts):
            try:
                value = replace(value, **{codec.attribute: codec.read(text)})
                break
            except InputError as error:
                problems.append(f"{error} It was not applied.")
    return value


def _write(value: T, default: T, codecs: Mapping[str, _Codec]) -> Params:
    return {
        name: codec.write(getattr(value, codec.attribute))
        for name, codec in codecs.items()
        if getattr(value, codec.attribute) != getattr(default, codec.attribute)
    }


def _read_draws(ids_text: str, drawn: str) -> tuple[Draw, ...]:
    ids = read_ids(ids_text)
    stretches: Any = parse_json(drawn, "drawn") if drawn and ids else [[len(ids), {}]]
    if not _are_stretches(stretches) or sum(count for count, _ in stretches) != len(ids):
        raise InputError("Their settings do not match their ids.")
    draws: list[Draw] = []
    for count, params in stretches:
        problems: list[str] = []
        settings = _read(Sampling(), SAMPLING, params, problems)
        if problems:
            raise InputError(problems[0])
        randoms = random_numbers(settings.seed, count, skip=len(draws)).tolist()
        for token, random in zip(ids[len(draws) : len(draws) + count], randoms, strict=True):
            draws.append(Draw(token, settings, None if "forced" in params else random))
    return tuple(draws)


def _are_stretches(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(item, list)
        and [type(part) for part in item] == [int, dict]
        and item[0] >= 0
        and all(isinstance(text, str) for text in item[1].values())
        for item in value
    )


def params_after(params: Params, action: Go, stays: bool, lasting: Collection[str]) -> Params:
    """The link that an action leads to, as ui/web/link.js works it out.

    `stays` says that the page is the same, and `lasting` are its options that outlive a new text.
    """
    params = started_or_ended(params, action, stays)

    def is_kept(name: str) -> bool:
        if name.removeprefix(OWN) in SHARED_KEYS:
            return True
        outlives_text = name in lasting or name.startswith(OWN)
        return stays and not action.fresh and (outlives_text or not action.forgets)

    kept = {name: value for name, value in params.items() if is_kept(name)}
    after = {name: value for name, value in (kept | action.params).items() if value is not None}
    dropped = ".".join(name for name in params if name not in after)
    return after | {"dropped": dropped} if action.forgets and not action.demo and dropped else after
