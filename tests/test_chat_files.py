"""Chats from other tools, and templates that read messages in other ways."""

import base64
import io
import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

import tokenwalk
from inference import InputError, Message, Run
from inference.session.chat_file import parse_chat
from inference.text.template import left_out, prompt_text
from inference.text.tokenizer import Tokenizer
from tokenwalk import cli
from ui.state.link import read_link

TURNS = [("user", "Olá"), ("assistant", "Bom dia"), ("user", "Que horas são?")]
PLAIN = [{"role": role, "content": text} for role, text in TURNS]
SHARED = [{"from": {"user": "human"}.get(role, "gpt"), "value": text} for role, text in TURNS]
BEGUN = [PLAIN[0], {"role": "assistant", "content": "Bom"}]
EACH_ROLE = (*(Message(role, f"<{role}>") for role in ("system", "user", "assistant", "tool")),)


def lines(*values):
    return "\n".join(map(json.dumps, values))


def png(colour):
    Image.new("RGB", (9, 9), colour).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


@pytest.mark.parametrize(
    ("text", "has_more"),
    [
        (json.dumps({"conversations": SHARED}), False),
        (json.dumps(SHARED), False),
        (json.dumps([{"conversations": SHARED}, {"conversations": SHARED[:1]}]), True),
        (lines(*PLAIN) + "\n\n", False),
        (lines({"messages": PLAIN}, {"messages": BEGUN}), True),
        (lines(PLAIN, BEGUN), True),
        (lines(*[{"custom_id": "a", "body": {"messages": PLAIN}}] * 2), True),
    ],
)
def test_sharegpt_and_json_lines_give_the_same_turns(text, has_more):
    chat, _ = parse_chat(text)
    assert chat.messages == tuple(Message(*turn) for turn in TURNS)
    assert chat.notes == ("There are 2 chats here. The first one was taken.",) * has_more


def test_anthropics_parts_become_calls_results_and_reasoning():
    schema, thought = {"type": "object"}, {"type": "thinking", "thinking": "Look it up."}
    use = {"type": "tool_use", "id": "c1", "name": "clock", "input": {"city": "Porto"}}
    texts = [{"type": "text", "text": text} for text in ("9:05", "Thanks")]
    result = {"type": "tool_result", "tool_use_id": "c1", "content": texts[:1]}
    body = {
        "tools": [{"name": "clock", "input_schema": schema}],
        "thinking": {"type": "enabled"},
        "messages": [
            PLAIN[2],
            {"role": "assistant", "content": [thought, use]},
            {"role": "user", "content": [result, texts[1]]},
        ],
    }
    chat, _ = parse_chat(json.dumps(body))
    function = {"name": "clock", "arguments": {"city": "Porto"}}
    calls = [{"id": "c1", "type": "function", "function": function}]
    assert [message.as_dict() for message in chat.messages[1:]] == [
        {
            "role": "assistant",
            "content": "",
            "reasoning_content": "Look it up.",
            "tool_calls": calls,
        },
        {"role": "tool", "content": "9:05", "tool_call_id": "c1", "name": "clock"},
        {"role": "user", "content": "Thanks"},
    ]
    tool = {"type": "function", "function": {"name": "clock", "parameters": schema}}
    assert (json.loads(chat.tools), chat.thinking, chat.notes) == ([tool], "on", ())


@pytest.mark.parametrize(
    ("fields", "thinking"),
    [
        ({"chat_template_kwargs": {"enable_thinking": "false"}}, "off"),
        ({"chat_template_kwargs": {"enable_thinking": "True"}}, "on"),
        ({"enable_thinking": 0}, "off"),
        ({"think": False}, "off"),
        ({}, ""),
    ],
)
def test_thinking_under_each_apis_name(fields, thinking):
    chat, _ = parse_chat(json.dumps({"messages": PLAIN} | fields))
    assert (chat.thinking, chat.notes) == (thinking, ())


def test_pictures_stay_with_their_messages():
    address = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{png('blue')}"}}
    source = {"type": "image", "source": {"type": "base64", "data": png("lime")}}
    messages = [PLAIN[0] | {"images": [png("red")]}, PLAIN[1]]
    chat, pictures = parse_chat(json.dumps([*messages, PLAIN[2] | {"content": [address, source]}]))
    colours = [Image.open(io.BytesIO(each.data)).getpixel((0, 0)) for each in pictures]
    assert colours == [(255, 0, 0), (0, 0, 255), (0, 255, 0)]
    assert [message.n_pictures for message in chat.messages] == [0, 0, 2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lines(*PLAIN) + "\n{oops", "Line 4 of the message list is not JSON"),
        ('[\n{"role": "user",}\n]', "is not JSON.*line 2"),
        (json.dumps({"messages": PLAIN, "think": "perhaps"}), "think must be true or false"),
        (json.dumps([PLAIN[0] | {"images": ["cat.png"]}]), "message 0 must be given in base64"),
        (json.dumps([PLAIN[0] | {"images": ["d29yZHM="]}]), "message 0 is not a PNG"),
        (json.dumps([PLAIN[0] | {"images": [png("red")] * 9}]), "up to 8 pictures"),
        ("[[]]", "at least one"),
    ],
)
def test_a_bad_chat_names_its_fault(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_chat(text)


@pytest.fixture(scope="module")
def tokenizer(tiny):
    return Tokenizer(Path(tiny), "tiny")


PARTS = "{% for part in m.content %}{{ part.text }}{% endfor %}"


@pytest.mark.slow
@pytest.mark.parametrize(
    "body",
    [
        "{{ m.content }}",
        PARTS,
        "{{ m.content[0]['text'] + '' }}",
        "{% if m.role == 'system' %}{{ m.content }}{% else %}" + PARTS + "{% endif %}",
        "{% if m.role == 'tool' %}" + PARTS + "{% else %}{{ m.content | trim }}{% endif %}",
    ],
)
def test_a_template_gets_the_form_that_it_reads(tokenizer, body):
    tokenizer.wrapped.chat_template = "{% for m in messages %}" + body + ";{% endfor %}"
    run = Run(messages=EACH_ROLE)
    assert prompt_text(tokenizer, run) == "<system>;<user>;<assistant>;<tool>;"
    assert left_out(tokenizer, run) == ()


@pytest.mark.slow
def test_a_lost_message_is_named_in_the_app_the_command_and_the_api(
    tiny, screens, tmp_path, capsys
):
    folder = shutil.copytree(tiny, tmp_path / "model")
    (folder / "chat_template.jinja").unlink()
    template = "{% for m in messages if m.role != 'system' %}{{ m.content }}{% endfor %}"
    (folder / "chat_template.json").write_text(json.dumps({"chat_template": template}))
    body = {"system": "Olá", "messages": PLAIN[:1], "tools": [{"name": "clock"}]}
    (file := tmp_path / "chat.json").write_text(json.dumps(body))
    with pytest.warns(UserWarning, match="template") as warned:
        tokenwalk.load(folder).run(messages=body)
    assert cli.main(["trace", "--model", str(folder), "--messages", str(file)]) == 0
    page = screens("chat", model=folder, messages_file=base64.b64encode(file.read_bytes()).decode())
    for said in (str([x.message for x in warned]), capsys.readouterr().err, page.reply.screen.text):
        assert "never sees the text of message 0 (system)," in said
        assert "ignores tools" in said


@pytest.mark.slow
def test_an_unfinished_turn_is_continued(bench, tiny, screens):
    tokenizer = bench.tokenizer(tiny)
    opened = tokenizer.wrapped.apply_chat_template(
        BEGUN[:1], tokenize=False, add_generation_prompt=True
    )
    chat, _ = parse_chat(json.dumps(BEGUN))
    assert prompt_text(tokenizer, Run(messages=chat.messages)) == opened + "Bom"
    ids = ".".join(map(str, tokenizer.encode(" dia")))
    screen = screens("chat", model=tiny, messages=json.dumps(BEGUN), max_new_tokens=2)
    answered = screen.follow({"ids": ids}).follow({"say_user": TURNS[2][1]})
    assert [(x["role"], x["content"]) for x in json.loads(answered.params["messages"])] == TURNS


def test_a_stored_link_that_ends_with_the_assistant_still_opens_a_new_turn():
    run = read_link({"v": "1", "messages": json.dumps(BEGUN)}, "any").run
    assert run.messages[-1] == Message("assistant", "Bom")
