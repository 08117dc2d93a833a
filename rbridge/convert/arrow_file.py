"""Reading Arrow files that may be damaged, or made to exhaust memory."""

import struct

import pyarrow as pa

_MAGIC = b"ARROW1"
# Positions in Arrow's Message.fbs.
_HEADER_FIELD, _DICTIONARY_DATA_FIELD, _COMPRESSION_FIELD = 2, 1, 3


def read_table(content: bytes) -> pa.Table:
    """The table, which takes no more memory than `content` and has valid offsets."""
    if not (content.startswith(_MAGIC) and content.endswith(_MAGIC)):
        raise ValueError("an Arrow file is cut short")
    # Read as a stream, so that the batches that are checked are the ones that are used.
    stream = pa.py_buffer(content)[8:]
    if any(map(_is_compressed, pa.ipc.MessageReader.open_stream(stream))):
        raise ValueError("an Arrow file is compressed, which rbridge's never are")
    table = pa.ipc.open_stream(stream).read_all()
    table.validate(full=True)
    return table


def _is_compressed(message: pa.ipc.Message) -> bool:
    """pyarrow does not tell before it has unpacked the batch, so look in the flatbuffer."""
    metadata = message.metadata.to_pybytes()

    def number(code: str, position: int) -> int:
        return int(struct.unpack_from(code, metadata, position)[0])

    def child(table: int, field: int) -> int:
        layout, slot = table - number("<i", table), 4 + 2 * field
        offset = number("<H", layout + slot) if slot < number("<H", layout) else 0
        return offset and table + offset + number("<I", table + offset)

    if message.type == "schema":
        return False
    batch = child(number("<I", 0), _HEADER_FIELD)
    if message.type == "dictionary":
        batch = child(batch, _DICTIONARY_DATA_FIELD)
    return bool(child(batch, _COMPRESSION_FIELD))
