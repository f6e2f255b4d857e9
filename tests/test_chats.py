"""Chats as people have them: request bodies, tool calls, and a template in Qwen3.5's shape."""

import base64
import json

import pytest
from transformers import PreTrainedTokenizerFast

from inference import Draw, InputError, Message
from inference.analyses.chat import transcript
from inference.run.messages import format_messages, parse_messages
from inference.session.chat_file import parse_chat
from inference.text.reply import ToolCall, tool_calls
from inference.text.token import joined, visible
from tokenwalk import cli

# Like the published one, it insists on one leading system message and a user's message, loops over
# a call's arguments as a mapping, and opens the reasoning section itself.
TEMPLATE = r"""
{%- if not messages | selectattr('role', 'eq', 'user') | list %}
    {{- raise_exception('There is no message from a user.') }}
{%- endif %}
{%- if tools %}{{ '<tools>' + tools | tojson + '</tools>\n' }}{% endif %}
{%- for m in messages %}
    {%- if m.role == 'system' and not loop.first %}{{ raise_exception('Late system.') }}{% endif %}
    {{- '<|im_start|>' + m.role + '\n' + m.content | trim }}
    {%- for call in m.tool_calls or [] %}
        {{- '<tool_call>\n<function=' + call.function.name + '>\n' }}
        {%- for key, value in call.function.arguments | items %}
            {{- '<parameter=' + key + '>\n' + value | string + '\n</parameter>\n' }}
        {%- endfor %}
        {{- '</function>\n</tool_call>' }}
    {%- endfor %}
    {{- '<|im_end|>\n' }}
{%- endfor %}
{{- '<|im_start|>assistant\n<think>\n' }}
{%- if not (enable_thinking is defined and enable_thinking) %}{{ '\n</think>\n\n' }}{% endif %}
"""
PARAMETERS = {"properties": {"line": {"type": "string"}, "stops": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "bus", "parameters": PARAMETERS}}]
ASK = {"role": "user", "content": "When is the bus?"}
CALL = {"type": "function", "function": {"name": "bus", "arguments": '{"line": "12"}'}}
BODY = {
    "model": "any",
    "system": [{"type": "text", "text": "Be exact."}],
    "tools": TOOLS,
    "messages": [
        {"role": "developer", "content": "Be kind."},
        ASK,
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "content": [{"type": "text", "text": x} for x in ("9:05", "9:35")]},
    ],
}
RENDERED = (
    f"<tools>{json.dumps(TOOLS)}</tools>\n"
    "<|im_start|>system\nBe exact.\n\nBe kind.<|im_end|>\n"
    "<|im_start|>user\nWhen is the bus?<|im_end|>\n"
    "<|im_start|>assistant\n<tool_call>\n<function=bus>\n<parameter=line>\n12\n</parameter>\n"
    "</function>\n</tool_call><|im_end|>\n"
    "<|im_start|>tool\n9:05\n9:35<|im_end|>\n"
    "<|im_start|>assistant\n<think>\n"
)
XML = (
    "<tool_call>\n<function=bus>\n<parameter=line>\n12\n</parameter>\n"
    "<parameter=stops>\n3\n</parameter>\n</function>\n</tool_call>"
)


@pytest.fixture(scope="module")
def thinker(make_tiny):
    folder = make_tiny(max_position_embeddings=600)
    tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
    tokenizer.chat_template = TEMPLATE
    tokenizer.save_pretrained(folder)
    return folder


def test_a_request_body_is_read_whole_and_survives_a_link():
    chat, _ = parse_chat(json.dumps(BODY))
    assert (json.loads(chat.tools), chat.notes) == (TOOLS, ())
    assert chat.messages[0] == Message("system", "Be exact.\n\nBe kind.")
    assert chat.messages[2].calls == [{"name": "bus", "arguments": {"line": "12"}}]
    assert parse_messages(format_messages(chat.messages)) == chat.messages


def test_what_a_request_asks_for_in_vain_is_named():
    broken = {"role": "assistant", "tool_calls": [{"name": "bus", "arguments": "{line"}]}
    switches = {"chat_template_kwargs": {"enable_thinking": False}}
    chat, _ = parse_chat(json.dumps({"messages": [ASK, broken], "top_p": 0.5, **switches}))
    assert chat.thinking == "off"
    assert "message 1 are not a JSON object" in chat.notes[0]
    assert chat.notes[1].endswith('not used: "top_p".')
    with pytest.raises(InputError, match='part of type "input_audio"'):
        parse_chat(json.dumps([{"role": "user", "content": [{"type": "input_audio"}]}]))


def test_xml_calls_take_their_types_from_the_tool():
    assert tool_calls(XML * 2, TOOLS) == (ToolCall("bus", '{"line":"12","stops":3}'),) * 2
    assert tool_calls(XML[:-30], TOOLS) == ()
    inner = '{"name": "g", "arguments": {}}'
    values = {"a": "two\nlines", "b": "True", "c": inner}
    text = "".join(f"<parameter={k}>\n{v}\n</parameter>\n" for k, v in values.items())
    (call,) = tool_calls(f"<function=f>\n{text}</function>")
    assert json.loads(call.arguments) == {"a": "two\nlines", "b": True, "c": json.loads(inner)}
    assert tool_calls('<function=f>{"a": 1}</function>') == (ToolCall("f", '{"a":1}'),)


@pytest.mark.slow
@pytest.mark.parametrize("thinking", ["on", "off", ""])
def test_reasoning_that_the_template_opens_is_marked(open_run, bench, thinker, thinking):
    thought, answer = map(bench.tokenizer(thinker).encode, ("Hm.\n</think>", "\n\nAt nine."))
    draws = tuple(map(Draw, thought + answer))
    found = transcript(
        open_run(thinker, messages=(Message(**ASK),), draws=draws, thinking=thinking)
    )
    assert (found.has_thinking_switch, found.is_thinking) == (True, thinking == "on")
    assert found.kinds.count("reasoning") == len(thought) * (thinking == "on")
    assert (found.reasoning, found.answer) == ("Hm.", "At nine.") or thinking != "on"


@pytest.mark.slow
def test_the_command_line_gives_the_template_the_whole_request(
    bench, thinker, tiny, tmp_path, capsys
):
    (file := tmp_path / "chat.json").write_text(json.dumps(BODY))

    def trace(model, thinking):
        words = ["--model", model, "--messages", str(file), "--thinking", thinking, "--json"]
        assert cli.main(["trace", *words]) == 0
        out, err = capsys.readouterr()
        return joined(bench.tokenizer(model).tokens(json.loads(out)["prompt_ids"])), err

    assert trace(thinker, "on") == (RENDERED, "")
    assert trace(thinker, "off")[0] == RENDERED + "\n</think>\n\n"
    notes = trace(tiny, "on")[1]
    assert all(x in notes for x in ("ignores tools", "leaves out the tool calls", "no switch"))


@pytest.mark.slow
def test_the_page_gives_the_template_the_whole_request(screens, thinker):
    file = base64.b64encode(json.dumps(BODY).encode()).decode()
    screen = screens("chat", model=thinker, messages_file=file).click("Thinking")
    assert (screen.messages, screen.params["thinking"]) == ([], "on")
    shown = "".join(chip.text for chip in screen.all("chips")[0].children)
    assert shown == visible(RENDERED)
    assert 'Calls bus with {"line":"12"}' in screen.all("turn")[2].text
    refused = screen.follow({"drop": 1})
    assert "There is no message from a user" in refused.messages[0]
    assert refused.params == screen.params


@pytest.mark.slow
def test_the_page_marks_reasoning_and_answers_an_xml_call(screens, bench, thinker):
    ids = bench.tokenizer(thinker).encode(f"I need the timetable.\n</think>\n\n{XML}")
    run = {"messages": json.dumps([ASK]), "tools": json.dumps(TOOLS), "thinking": "on"}
    screen = screens("chat", model=thinker, **run, ids=".".join(map(str, ids)))
    assert screen.all("thought")[0].text == "Reasoning: I need the timetable."
    assert 'Calls bus with {"line":"12","stops":3}' in screen.all("turn")[-1].text
    answered = screen.follow({"say_tool": "9:05", "max_new_tokens": 1})
    assert json.loads(answered.params["messages"])[1:] == [
        {"role": "assistant", "content": XML, "reasoning_content": "I need the timetable."},
        {"role": "tool", "content": "9:05"},
    ]
