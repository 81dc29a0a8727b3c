"""The scanner against a slow, obvious reader. The test runs this file in a process with bounds checks on."""

import os
import random
import re
import subprocess
import sys

import numpy as np

NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")


def slow_line(line, separator, decimal, width):
    """The values of a line, or None unless each is plainly a number or a gap."""
    cells, quoted = [""], False
    for character in line:
        quoted ^= character == '"'
        if character == separator and not quoted:
            cells.append("")
        else:
            cells[-1] += character
    if quoted or len(cells) != width + 1:
        return None
    values = []
    for cell in cells[1:]:
        cell = (cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell).strip(" ")
        cell = cell.translate({ord("."): decimal, ord(decimal): "."})
        if cell.lower() in ("", "na", "nan", "null"):
            values.append(np.nan)
        elif NUMBER.fullmatch(cell) and abs(float(cell)) <= 1e38:
            values.append(float(cell))
        else:
            return None
    return values


def random_cell(rng, decimal):
    value = rng.choice([1, -1, 1e-4, 1e-13, 100]) * rng.random()
    cell = rng.choice(
        ["", "NA", "nan", "0", "-1", ".5", f"{value!r}", f"{value:e}", f"{value:.{rng.randrange(45)}f}"]
    )
    return rng.choice(["{}"] * 8 + [" {} ", '"{}"']).format(cell.replace(".", decimal))


def short_cell(rng, decimal):
    rare = ["-0.1", "1e-5", "10", "NA0", "0.1234567", "na"]
    cell = rng.choice(rare if rng.random() < 0.02 else ["", "NA", f"{9 * rng.random():.{rng.randrange(7)}f}"])
    return cell.replace(".", decimal)


def damaged(rng, line):
    at = rng.randrange(len(line) + 1)
    return line[:at] + rng.choice(["", *',;\t".-+eE 09nNx/:\x00\x0e\xb0\xff']) + line[at + rng.randrange(2) :]


def fuzz(rounds):
    from cohortkit.clock._data._scan_kernels import PADDING, index_lines, scan_lines

    rng, outcomes = random.Random(0), [0, 0]
    for _ in range(rounds):
        (separator, decimal), width = rng.choice([",.", ";,", "\t."]), rng.choice([1, 2, 7, 40, 150])
        cell = rng.choice([random_cell, short_cell])
        lines = [separator.join(["cg01", *(cell(rng, decimal) for _ in range(width))]) for _ in range(8)]
        lines = [damaged(rng, line) if rng.random() < 0.6 else line for line in lines]
        content = rng.choice(["\n", "\r\n"]).join(lines).encode("latin-1")
        # What lies beyond the text must never matter.
        text = np.frombuffer(bytearray(content + bytes(rng.choices(b'19.,"\n-', k=PADDING))), np.uint8)
        spans, values = np.empty((8, 3), np.int64), np.empty((8, width), np.float32)
        kept = index_lines(
            text, len(content), ord(separator), 0, spans, np.empty(len(content) + 1, np.uint8)
        )[0]
        assert kept == 8
        fields, widths = np.arange(1, width + 1), np.array([width + 1] * 2)
        understood = scan_lines(text, spans, ord(separator), ord(decimal), fields, fields[:0], widths, values)
        for line, sound, row in zip(lines, understood, values, strict=True):
            expected = slow_line(line, separator, decimal, width)
            outcomes[int(sound)] += 1
            if sound:
                assert expected is not None, line
                np.testing.assert_allclose(row, np.float32(expected), rtol=1.2e-7, atol=1e-44, err_msg=line)
            else:  # Extreme exponents are left to Python.
                assert expected is None or re.search(r"[eE][-+]?\d{3}", line), line
    assert min(outcomes) > rounds
    try:
        index_lines(text[:10], 10, 44, 0, spans, np.empty(11, np.uint8))
    except IndexError:
        return
    raise AssertionError("Bounds checks are off.")


def test_the_scanner_agrees_with_a_slow_reader_and_stays_in_bounds():
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    run = subprocess.run([sys.executable, __file__, "600"], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


if __name__ == "__main__":
    fuzz(int(sys.argv[1]))
