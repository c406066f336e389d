"""An image gives Pillow's pixels, or an error that names its column and row."""

import io
import struct

import datasets
import numpy as np
import PIL.Image
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import check_checkpoints, outcomes
from tests.huggingface.test_huggingface import encoded_images, images, pixels


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def decoded(*files):
    return outcomes(tfe.from_huggingface(encoded_images(*files), "image"))


def by_pillow(file):
    image = PIL.Image.open(io.BytesIO(file))
    mode = {"P": "RGB", "1": "L"}.get(image.mode, image.mode)
    return np.atleast_3d(image.convert(mode)).tolist()


def bmp(bits, extra=b"", compression=0, height=2, header_bytes=40):
    """Random pixels, 5 wide. `extra` is the palette or the masks."""
    rows = np.random.default_rng(bits).bytes((5 * bits + 31) // 32 * 4 * abs(height))
    if header_bytes == 12:
        header = struct.pack("<IHHHH", 12, 5, height, 1, bits)
    else:
        header = struct.pack("<IiiHHI20x", header_bytes, 5, height, 1, bits, compression)
    start = 14 + len(header + extra)
    return b"BM" + struct.pack("<I4xI", start + len(rows), start) + header + extra + rows


def test_every_kind_of_bmp_has_its_colours():
    picture, palette = PIL.Image.fromarray(pixels(3, 5)), np.random.default_rng(0).bytes(1024)
    files = [saved(picture.convert(mode), "BMP") for mode in ("P", "L", "1", "RGB", "RGBA")]
    files += [saved(picture.quantize(7), "BMP"), bmp(8, palette, height=-2), bmp(16), bmp(32)]
    files += [bmp(1, palette[:8]), bmp(4, palette[:64]), bmp(8, palette[:768], header_bytes=12)]
    files += [
        bmp(16, struct.pack("<3I", 0xF800, 0x7E0, 0x1F), 3),
        bmp(32, struct.pack("<4I", 0xFF, 0xFF00, 0xFF0000, 0xFF000000), 3, header_bytes=56),
        bmp(32, struct.pack("<4I", 0xFF000000, 0xFF0000, 0xFF00, 0), 3, header_bytes=56),
    ]
    assert decoded(*files) == list(map(by_pillow, files))


def test_a_bmp_that_is_not_read_is_named():
    errors = decoded(
        bmp(8, bytes(1024), compression=1), bmp(8, bytes(8)), bmp(7), bmp(24, height=0)
    )
    causes = ["compressed BMP", *["BMP image that is damaged"] * 3]
    for row, (error, cause) in enumerate(zip(errors, causes, strict=True)):
        assert f"row {row} cat.img: Column `image` has a {cause}" in error.message


@pytest.mark.parametrize(
    "kind, options",
    [
        ("JPEG", {}),
        ("JPEG", {"progressive": True}),
        ("PNG", {}),
        ("GIF", {}),
        ("GIF", {"save_all": True, "append_images": [PIL.Image.fromarray(pixels(24, 24, 1))]}),
        ("BMP", {}),
        ("WebP", {"lossless": True}),
    ],
    ids=["JPEG", "progressive JPEG", "PNG", "GIF", "animated GIF", "BMP", "WebP"],
)
def test_a_cut_image_is_whole_or_named(kind, options):
    file = saved(PIL.Image.fromarray(pixels(24, 24)), kind, **options)
    sizes = [*range(12, len(file), len(file) // 30), *range(len(file) - 16, len(file) + 1)]
    *cut, whole = decoded(*(file[:size] for size in sizes))
    assert whole == by_pillow(file) and len(cut) == len(sizes) - 1
    for row, outcome in enumerate(cut):
        if outcome != whole:
            assert isinstance(outcome, tf.errors.InvalidArgumentError), sizes[row]
            assert f"row {row} cat.img: Column `image` has a {kind} image" in outcome.message


def as_datasets_has_it(file):
    return np.atleast_3d(datasets.Image().decode_example({"bytes": file, "path": None})).tolist()


def exif(orientation, endian="<"):
    tags = PIL.Image.Exif()
    tags.endian = endian
    tags.update({271: "A maker", 274: orientation})
    return tags.tobytes()


@pytest.mark.parametrize(
    "kind, mode", [("JPEG", "RGB"), ("JPEG", "L"), ("PNG", "RGBA"), ("WebP", "RGB")]
)
def test_an_image_stands_upright(kind, mode):
    picture = PIL.Image.fromarray(pixels(3, 5)).convert(mode)
    tags = [exif(orientation, endian) for orientation in range(10) for endian in "<>"]
    files = [saved(picture, kind, exif=own, lossless=True) for own in tags]
    if kind != "PNG":
        for xmp in (b'<a tiff:Orientation="6"/>', b"<tiff:Orientation>3</tiff:Orientation>"):
            files += [
                saved(picture, kind, xmp=xmp, exif=own, lossless=True) for own in (b"", exif(8))
            ]
    expected = list(map(as_datasets_has_it, files))
    assert decoded(*files) == expected and len(set(map(str, expected))) == 8


def test_a_wide_image_stands_upright_in_its_declared_shape():
    depths = np.arange(6, dtype=np.uint16).reshape(2, 3) * 9999
    file = saved(PIL.Image.fromarray(depths), "PNG", exif=exif(6))
    column = tfe.Column("image", shape=[3, 2, 1], dtype=tf.uint16)
    assert outcomes(tfe.from_huggingface(encoded_images(file), column)) == [
        as_datasets_has_it(file)
    ]


def test_cut_exif_leaves_an_image_as_it_is_stored():
    picture, tags = PIL.Image.fromarray(pixels(3, 5)), exif(6)
    *cut, whole = decoded(*(saved(picture, "JPEG", exif=tags[:n]) for n in range(6, len(tags) + 1)))
    stored = by_pillow(saved(picture, "JPEG"))
    assert cut[0] == stored != whole and all(own in (stored, whole) for own in cut)


def test_an_absent_file_and_a_sound_are_named():
    (absent, sound) = decoded(None, b"RIFF\0\0\0\0WAVEfmt ")
    assert isinstance(absent, tf.errors.NotFoundError)
    assert "row 0 cat.img: Column `image` has the path of an image" in absent.message
    assert "row 1 cat.img: Column `image` has an image that is no JPEG" in sound.message


def test_decoded_images_are_checkpointed():
    data = images(pixels(1), pixels(2))
    check_checkpoints(lambda: tfe.from_huggingface(data, "image"))


def test_decoded_images_can_be_sought():
    dataset = tfe.from_huggingface(images(pixels(1), pixels(2)), "image")
    whole = outcomes(dataset)
    dataset.seek(batch=1)
    assert outcomes(dataset) == whole[1:] != []
