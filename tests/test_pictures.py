"""Pictures in the prompt, against transformers' own processor and forward pass."""

import base64
import io
import json
import struct
import zlib

import numpy as np
import peft
import pytest
import torch
import transformers
from PIL import Image, ImageDraw

import tokenwalk
from inference import InputError, Workbench
from inference.analyses import pictures
from inference.analyses.recorded_sight import EXAMPLE, RecordedSight
from inference.analyses.recordings import recorded
from inference.pictures.drawn import drawn
from inference.pictures.tiles import read_picture, tile
from inference.run import VISION_MODEL
from inference.run.messages import format_messages
from inference.run.pictures import Picture
from pages import PAGES
from tests.conftest import missing
from tests.support import OWN_DATA, Screens, close, open_everything
from tests.tiny_models import TINY, TINY_LLAMA
from tokenwalk import cli
from ui.host.site import Site
from ui.state.invitation import Invitation
from ui.state.launch import Launch

pytestmark = pytest.mark.slow

QUESTION = "What is in this picture?"
ASKING = format_messages(EXAMPLE.messages)


@pytest.fixture(scope="module")
def processor():
    try:
        return transformers.AutoProcessor.from_pretrained(VISION_MODEL, do_image_splitting=False)
    except OSError as error:
        missing(str(error))


@pytest.fixture(scope="module")
def seeing(processor, tmp_path_factory):
    torch.manual_seed(0)
    text = TINY | TINY_LLAMA | {"model_type": "llama", "vocab_size": len(processor.tokenizer)}
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    config = transformers.Idefics3Config(
        text_config=text | {"pad_token_id": 2},
        vision_config=sizes | {"num_attention_heads": 2, "image_size": 512, "patch_size": 16},
        scale_factor=4,
        image_token_id=processor.tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=2,
    )
    model, folder = (
        transformers.Idefics3ForConditionalGeneration(config),
        tmp_path_factory.mktemp("vlm"),
    )
    for parameter in model.parameters():
        parameter.data += 0.25 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


def photo(size=(300, 200)):
    image = Image.new("RGB", size, "white")
    ImageDraw.Draw(image).ellipse((20, 20, 140, 140), "red")
    return image


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def theirs(name, processor, images, count):
    """The prompt's ids, the logits and attention over it, and the greedy tokens."""
    model = transformers.Idefics3ForConditionalGeneration.from_pretrained(
        name, dtype=torch.float32, attn_implementation="eager"
    ).requires_grad_(False)
    content = [*({"type": "image"} for _ in images), {"type": "text", "text": QUESTION}]
    chat = [{"role": "user", "content": content}]
    text = processor.apply_chat_template(chat, add_generation_prompt=True)
    inputs = processor(text=text, images=images, return_tensors="pt")
    ids = inputs.input_ids[0].tolist()
    greedy = model.generate(**inputs, max_new_tokens=count, do_sample=False)[0, len(ids) :]
    return ids, model(**inputs, output_attentions=True), greedy.tolist()


@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.large)])
def test_logits_and_greedy_tokens_equal_those_of_transformers(seeing, processor, real):
    name, images = (VISION_MODEL, [photo()]) if real else (seeing, [photo(), photo((160, 401))])
    ids, wanted, greedy = theirs(name, processor, images, 12)
    walk = tokenwalk.load(name, device="cpu").run(
        messages=[{"role": "user", "content": QUESTION}], images=images
    )
    assert walk.ids == ids
    close(walk.logits, wanted.logits[0], 2e-3)
    close(walk["layers.1.attn_weights"], wanted.attentions[1][0], 1e-4)
    assert walk.generate(12, temperature=0).ids[len(ids) :] == greedy


def test_the_command_takes_a_picture(seeing, processor, tmp_path, capsys):
    photo().save(tmp_path / "a b.png")
    words = ["trace", QUESTION, "--chat", "--model", seeing, "--temperature", "0", "--json"]
    assert cli.main([*words, "--max-new-tokens", "5", "--image", str(tmp_path / "a b.png")]) == 0
    found, (ids, _, greedy) = (
        json.loads(capsys.readouterr().out),
        theirs(seeing, processor, [photo()], 5),
    )
    assert (found["prompt_ids"], found["generated_ids"]) == (ids, greedy)
    assert cli.main([*words, "--image", str(tmp_path / "none.png")]) == 2


def test_a_chat_brings_its_pictures_in_any_turn(seeing, processor, screens):
    def parts(text, count=0):
        return [{"type": "image"}] * count + [{"type": "text", "text": text}]

    turns = [("user", "Hello", 0), ("assistant", "Yes?", 0), ("user", QUESTION, 1)]
    chat = [{"role": role, "content": parts(text, count)} for role, text, count in turns]
    text = processor.apply_chat_template(chat, add_generation_prompt=True)
    wanted = processor(text=text, images=[photo()]).input_ids[0]
    images = [base64.b64encode(saved(photo(), "PNG")).decode()]
    ollama = [{"role": x, "content": text, "images": images * n} for x, text, n in turns]
    assert tokenwalk.load(seeing).run(messages=ollama).ids == list(wanted)
    file = base64.b64encode(json.dumps(ollama).encode()).decode()
    assert f"reads {len(wanted)} " in screens("chat", model=seeing, messages_file=file).finding


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"target_modules": ["q_proj", "proj"], "use_dora": True},
        {"target_modules": r".*vision_model.*v_proj", "modules_to_save": ["connector"]},
    ],
)
def test_an_adapter_changes_the_vision_encoder_too(seeing, processor, tmp_path, options):
    torch.manual_seed(1)
    base = transformers.Idefics3ForConditionalGeneration.from_pretrained(seeing)
    model = peft.get_peft_model(base, peft.LoraConfig(r=2, **options))
    for parameter in filter(lambda x: x.requires_grad, model.parameters()):
        parameter.data += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(tmp_path)
    processor.tokenizer.save_pretrained(tmp_path)
    walk = tokenwalk.load(tmp_path).run(QUESTION, images=[photo()])
    pixels = processor.image_processor([photo()], return_tensors="pt").pixel_values
    wanted = model.eval()(input_ids=torch.tensor([walk.ids]), pixel_values=pixels).logits
    close(walk.logits, wanted[0].detach(), 2e-3)


def test_a_model_of_text_refuses_a_picture(tiny):
    with pytest.raises(InputError, match="picture"):
        _ = tokenwalk.load(tiny).run("Look", images=[photo()]).logits


@pytest.mark.large
def test_the_recording_is_what_the_real_model_gives(processor):
    _, wanted, _ = theirs(VISION_MODEL, processor, [drawn("shapes")], 1)
    kept, walk = recorded(RecordedSight), Workbench("cpu").open(EXAMPLE)
    start = kept.way_in().start
    close(kept.weights[23, 0], wanted.attentions[23][0, :, -1, start : start + 64].mean(0), 1e-3)
    assert pictures.answer(walk) == kept.answers[0]


def turned(kind="JPEG", damage=lambda exif: exif):
    exif = Image.Exif()
    exif[0x0112] = 6  # a phone held upright
    exif[0x0131] = "camera"
    return saved(photo().rotate(90, expand=True), kind, exif=damage(exif.tobytes()), quality=95)


def transparent():
    image = Image.new("RGBA", (300, 200), (0, 0, 0, 0))
    ImageDraw.Draw(image).ellipse((20, 20, 140, 140), "red")
    return image


AS_PEOPLE_SAVE_THEM = {
    "turned": turned,
    "turned heic": lambda: turned("HEIF"),
    "turned avif": lambda: turned("AVIF"),
    "a tag of the wrong type": lambda: turned(damage=lambda x: x.replace(b"\1\x31", b"\1\x1a")),
    "jpeg with bad exif": lambda: saved(photo(), "JPEG", exif=b"Exif\0\0none", quality=95),
    "png with bad exif": lambda: saved(photo(), "PNG", exif=b"Exif\0\0none of it"),
    "webp with bad exif": lambda: saved(photo(), "WEBP", exif=b"MM\0*\0", lossless=True),
    "transparent png": lambda: saved(transparent(), "PNG"),
    "transparent webp": lambda: saved(transparent(), "WEBP", lossless=True),
    "palette": lambda: saved(photo().convert("P"), "PNG"),
    "cmyk": lambda: saved(photo().convert("CMYK"), "JPEG", quality=95),
    "progressive": lambda: saved(photo(), "JPEG", progressive=True, quality=95),
}


@pytest.mark.parametrize("kind", AS_PEOPLE_SAVE_THEM)
def test_a_picture_is_the_same_however_it_was_saved(kind):
    found = np.asarray(tile(read_picture(AS_PEOPLE_SAVE_THEM[kind]())), float)
    assert np.abs(found - np.asarray(photo().resize((512, 512)))).mean() < 2


def test_a_photo_of_64_megapixels_opens():
    grey = photo().convert("L")
    found = tile(read_picture(saved(grey.resize((9248, 6936), Image.Resampling.NEAREST), "JPEG")))
    assert np.abs(np.asarray(found, float)[..., 0] - np.asarray(grey.resize((512, 512)))).mean() < 2


@pytest.mark.parametrize("bits", [8, 16])
def test_grey_stays_grey(bits):
    grey = np.full((20, 30), 100 * (257 if bits == 16 else 1), f"uint{bits}")
    close(tile(read_picture(saved(Image.fromarray(grey), "PNG"))), np.full((512, 512, 3), 100), 1)


def claiming(side):
    """A PNG that says it is this large, and holds almost no pixels."""
    data = bytearray(saved(photo(), "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "not a PNG, JPEG, WebP, HEIC or AVIF"),
        (lambda: saved(photo(), "TIFF"), "not a PNG, JPEG, WebP, HEIC or AVIF"),
        (lambda: saved(photo(), "PNG")[:200], "cut short"),
        (lambda: claiming(9000), "80,000,000"),
        (lambda: claiming(100_000), "80,000,000"),
        (lambda: bytes(17 * 2**20), "16 MB"),
    ],
)
def test_a_bad_picture_is_refused_with_its_cause(make, cause):
    with pytest.raises(InputError, match=cause):
        read_picture(make())


def test_every_page_works_on_a_run_with_a_picture(screens, seeing):
    run = {"model": seeing, "messages": ASKING, "pictures": "house~5", "ids": "7.9", "token": 20}
    for path in PAGES.keys() - OWN_DATA - {"timing"}:
        screen, *_ = open_everything(screens, path, **run)
        if PAGES[path].uses_run:
            assert len(screen.all("bar")[0].children[0].children) > 50
            assert screen.all("square")[0].children[0].tag == "img"
    for view in ("picture", "look", "cover", "cost"):
        screen = screens("multimodal", view=view, zero_heads="1.1", **run)
        assert (screen.messages, "Recorded" in screen.all("picture")[0].text) == ([], False)


def test_a_cover_changes_its_own_pixels_and_the_logits(bench, seeing):
    whole, covered = (np.asarray(tile(Picture("house", x))) for x in ((), (5,)))
    assert (covered[128:256, 128:256] == 128).all()
    assert (covered[256:] == whole[256:]).all()
    run = pictures.asking(seeing, Picture("house"))
    a, b = (bench.open(x).trace.logits() for x in (run, pictures.covering(run, 0, (5,))))
    assert not torch.allclose(a, b)


def test_a_saved_run_carries_an_upload_and_a_link_asks_for_it(bench, seeing):
    upload = base64.b64encode(saved(photo(), "PNG")).decode()
    mine = Screens(bench)("multimodal", model=seeing, picture_file=upload, open="export")
    assert mine.params["pictures"].startswith("upload-")
    file = next(n.attributes["data-text"] for n in mine.nodes if n.text == "Save the run")
    elsewhere = Screens(bench)
    assert "Open the same picture" in elsewhere("attention", **mine.params).messages[0]
    opened = elsewhere("multimodal", run_file=base64.b64encode(file.encode()).decode())
    assert (opened.messages, opened.params["pictures"]) == ([], mine.params["pictures"])


def test_in_a_class_nobody_sees_anothers_upload(screens, seeing):
    site = Site(screens.site.menu, screens.site.engine, Launch((seeing,), join_code="K7PQ"))
    upload = {"picture_file": base64.b64encode(saved(photo(), "PNG")).decode()}

    def shown(params, visitor):
        return site.respond(PAGES["multimodal"], params, visitor, invitation=Invitation("", "K7PQ"))

    link = shown(upload, "ann/1").params
    assert "Open the same picture" not in shown(link, "ann/2").screen.text
    assert "Open the same picture" in shown(link, "bo/1").screen.text


def test_without_the_models_every_view_opens_on_a_labelled_recording(screens, tiny):
    for view in ("picture", "look", "cover", "cost", "sound", "frame", "speak"):
        screen = screens("multimodal", model=tiny, view=view)
        assert (screen.messages, "Recorded from" in screen.all("picture")[0].text) == ([], True)
    tokens, sizes, _ = recorded(RecordedSight).costs
    assert (tokens[1], sizes[1]) == (81, 81 * 2 * 30 * 3 * 64 * 4)  # layers, KV heads, d_head


def test_the_answer_stands_below_the_last_question(screens, seeing):
    turns = [("user", "First?"), ("assistant", "Red."), ("user", "Second?")]
    messages = json.dumps([{"role": role, "content": text} for role, text in turns])
    screen = screens("multimodal", model=seeing, pictures="shapes", messages=messages, ids="4015")
    (field,) = (n.attributes for n in screen.nodes if n.attributes.get("name") == "question")
    assert field["value"] == "Second?"
    assert screen.all("exchange")[0].text == "Answer: hypContinue"
