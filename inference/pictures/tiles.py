"""A tile is a picture as the vision encoder gets it: upright, in colour, 512 pixels square."""

import base64
import hashlib
import io
import threading
import warnings
from functools import cache
from pathlib import Path

from PIL import ExifTags, Image, UnidentifiedImageError
from pillow_heif import register_heif_opener

from inference.base.errors import InputError
from inference.base.limits import MAX_MEDIA_BYTES, check_media_size
from inference.pictures.drawn import drawn
from inference.run.pictures import REGIONS, Picture

TILE = 512  # pixels
LONGEST_EDGE = 2048  # SmolVLM's processor scales a picture to this first
MAX_PIXELS = 80_000_000  # a phone's "64 megapixels" are a little more than 64 million
FORMATS = "PNG, JPEG, WebP, HEIC or AVIF"
THUMBNAIL = 32  # pixels
GREY = (128, 128, 128)
_LANCZOS = Image.Resampling.LANCZOS
_UPRIGHT = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_DECODING = threading.Lock()  # one photo takes hundreds of MB, and a class may upload many at once

register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # its complaints about EXIF


def open_picture(path: str | Path) -> Picture:
    file = Path(path).expanduser()
    try:
        check_media_size(file.stat().st_size, file.name)
        with file.open("rb") as stream:
            return read_picture(stream.read(MAX_MEDIA_BYTES + 1), file.name)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_picture(data: bytes, what: str = "The picture") -> Picture:
    with _DECODING:
        return picture_of(_decoded(data, what), what)


def picture_of(image: Image.Image, what: str = "The picture") -> Picture:
    _check_pixels(image, what)
    turn, image = _upright_turn(image), _in_colour(image)
    if (factor := _reduction(image)) > 1:
        image = image.reduce(factor)
    return _named(_resized(image if turn is None else image.transpose(turn)))


def read_tile(data: bytes) -> Picture:
    """A tile that was saved with a run. It keeps its pixels, and so its name."""
    image = _decoded(data, "The saved picture")
    if (image.size, image.mode) != ((TILE, TILE), "RGB"):
        raise InputError(f"A saved picture must be {TILE} × {TILE} pixels in RGB.")
    return _named(image)


def tile(picture: Picture) -> Image.Image:
    picture.check_present()
    image = Image.open(io.BytesIO(picture.data)) if picture.data else _built_in(picture.name)
    image = image.copy()
    for region in picture.covered:
        image.paste(GREY, _box(*divmod(region, REGIONS), REGIONS))
    return image


def thumbnails(image: Image.Image, across: int) -> dict[tuple[int, int], str]:
    """Each square of a tile, by its row and column."""
    squares = (divmod(at, across) for at in range(across**2))
    return {x: data_address(image.crop(_box(*x, across)), THUMBNAIL) for x in squares}


def _box(row: int, column: int, across: int) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of one square, in a tile with so many along each side."""
    left, top, right, bottom = (TILE * x // across for x in (column, row, column + 1, row + 1))
    return left, top, right, bottom


def data_address(image: Image.Image, side: int) -> str:
    """For the `src` of an image on a page."""
    file = io.BytesIO()
    image.resize((side, side), _LANCZOS).save(file, "WEBP", quality=85, method=2)
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"


def _decoded(data: bytes, what: str) -> Image.Image:
    check_media_size(len(data), what)
    try:
        image = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "WEBP", "AVIF", "HEIF"))
        _check_pixels(image, what)  # only its header has been read
        if (factor := _reduction(image)) > 1:  # a JPEG can be decoded at a part of its size
            image.draft(None, (max(1, image.width // factor), max(1, image.height // factor)))
        image.load()
        return image
    except InputError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(f"{what} has more than the limit of {MAX_PIXELS:,} pixels.") from None
    except UnidentifiedImageError:
        raise InputError(f"{what} is not a {FORMATS} file.") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError):  # each reader has its own
        raise InputError(f"{what} is damaged or cut short.") from None


def _check_pixels(image: Image.Image, what: str) -> None:
    if not 0 < image.width * image.height <= MAX_PIXELS:
        raise InputError(
            f"{what} is {image.width:,} × {image.height:,} pixels; the limit is {MAX_PIXELS:,}."
        )


def _reduction(image: Image.Image) -> int:
    """The factor by which a huge photo shrinks first, to save memory. Twice the detail stays."""
    return max(image.size) // (2 * LONGEST_EDGE)


def _upright_turn(image: Image.Image) -> Image.Transpose | None:
    """`ImageOps.exif_transpose` also rewrites all other tags, and fails if any is damaged."""
    try:
        return _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # damaged EXIF raises many kinds, and the pixels are still good
        return None


def _in_colour(image: Image.Image) -> Image.Image:
    """Laid on white where it is transparent."""
    if image.mode == "I;16":  # `convert` would clip these to white
        image = image.point(lambda value: value / 257)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _resized(image: Image.Image) -> Image.Image:
    """In the same two steps as SmolVLM's own processor, so that every pixel is the same."""
    ratio = image.width / image.height
    short = int(LONGEST_EDGE / ratio if ratio >= 1 else LONGEST_EDGE * ratio)
    short = max(1, short + short % 2)
    size = (LONGEST_EDGE, short) if ratio >= 1 else (short, LONGEST_EDGE)
    return image.resize(size, _LANCZOS).resize((TILE, TILE), _LANCZOS)


def _named(image: Image.Image) -> Picture:
    """Only the pixels are kept: not the place or the camera that the file may name."""
    pixels, file = image.tobytes(), io.BytesIO()
    Image.frombytes("RGB", image.size, pixels).save(file, "PNG")
    return Picture(f"upload-{hashlib.sha256(pixels).hexdigest()[:20]}", data=file.getvalue())


@cache
def _built_in(name: str) -> Image.Image:
    return _resized(drawn(name))
