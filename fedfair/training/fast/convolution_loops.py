"""The loops of a convolution with 2×2 max pooling. In memory, channels come last.

Forwards, the unpooled maps never leave the registers. Backwards, only the patch that won each window has a gradient,
which is a quarter of the arithmetic that torch spends. A winner is kept as its distance from the window's start.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from fedfair.training.fast.vector_code import LANES, REGISTERS, Code, Place

_SUMS = REGISTERS * 7 // 8
"""How many vectors may stay in registers throughout a loop."""
_WINDOWS_IN_CACHE = 32


class Sizes(NamedTuple):
    """Of one example's maps, and of the kernels."""

    channels: int
    height: int
    width: int
    kernels: int
    kernel_height: int
    kernel_width: int

    @property
    def windows(self) -> tuple[int, int]:
        """The pooled rows and columns."""
        return (self.height - self.kernel_height + 1) // 2, (self.width - self.kernel_width + 1) // 2

    @property
    def line(self) -> int:
        """How many numbers a row of the maps has."""
        return self.width * self.channels

    @property
    def run(self) -> int:
        """How many a row of a patch has. They lie side by side."""
        return self.kernel_width * self.channels

    def window(self, example: Place, row: Place, column: Place) -> tuple[Place, Place]:
        """Where its first patch begins in the maps, and where it lies in the pooled maps."""
        rows, columns = self.windows
        in_maps = (example * self.height + row * 2) * self.line + column * (2 * self.channels)
        return in_maps, ((example * rows + row) * columns + column) * self.kernels


def forwards(
    sizes: Sizes, code: Code, count: Place, maps: Place, kernels: Place, bias: Place, pooled: Place, winners: Place
) -> None:
    """Each lane is a kernel, so they come in blocks of `LANES`, with the kernel as the last axis."""
    (rows, columns), line, run = sizes.windows, sizes.line, sizes.run
    corners = [0, sizes.channels, line, line + sizes.channels]
    for example in code.range(count):
        for kernel, lanes in code.pieces(sizes.kernels, LANES):
            block, first = kernels + kernel * (sizes.kernel_height * run), code.load(bias + kernel, lanes)
            for row in code.range(rows):
                for column, side_by_side in code.pieces(columns, _SUMS // len(corners)):
                    origin, place = sizes.window(example, row, column)
                    sums = [{corner: code.variable(first) for corner in corners} for _ in range(side_by_side)]
                    for down in code.range(sizes.kernel_height):
                        for along in code.range(run):
                            weights = code.load(block + (down * run + along) * lanes, lanes)
                            pixel = maps + origin + down * line + along
                            for window, corner in product(range(side_by_side), corners):
                                value = code.repeated(pixel + (2 * window * sizes.channels + corner), lanes)
                                code.add_product(sums[window][corner], value, weights)
                    for window, own in enumerate(sums):
                        best, winner = code.largest({corner: code.read(total) for corner, total in own.items()})
                        code.store(pooled + place + kernel + window * sizes.kernels, lanes, best)
                        code.store(winners + place + kernel + window * sizes.kernels, lanes, winner)


def by_kernels(
    sizes: Sizes, code: Code, count: Place, maps: Place, gradient: Place, errors: Place, winners: Place
) -> None:
    """Add each error × its winning patch to its kernel's gradient."""
    for home, vectors, wins in _parts_of_kernels(sizes, code, count, errors, winners):
        sums = [code.variable(code.load(gradient + home + each.in_kernel, each.lanes)) for each in vectors]
        for error, patch in wins:
            for each, total in zip(vectors, sums, strict=True):
                pixels = code.load(maps + patch + each.in_maps, each.lanes)
                code.add_product(total, code.repeated(error, each.lanes), pixels)
        for each, total in zip(vectors, sums, strict=True):
            code.store(gradient + home + each.in_kernel, each.lanes, code.read(total))


def by_maps(
    sizes: Sizes, code: Code, count: Place, gradient: Place, kernels: Place, errors: Place, winners: Place
) -> None:
    """Add each error × its kernel to the winning patch's gradient."""
    for home, vectors, wins in _parts_of_kernels(sizes, code, count, errors, winners):
        weights = [code.load(kernels + home + each.in_kernel, each.lanes) for each in vectors]
        for error, patch in wins:
            # Read before any store, which might change it for all that LLVM knows.
            factors = [code.repeated(error, each.lanes) for each in vectors]
            for each, factor, own in zip(vectors, factors, weights, strict=True):
                pixels = gradient + patch + each.in_maps
                code.store(pixels, each.lanes, code.multiply_add(factor, own, code.load(pixels, each.lanes)))


class _Vector(NamedTuple):
    in_kernel: int
    in_maps: int
    lanes: int


def _parts_of_kernels(
    sizes: Sizes, code: Code, count: Place, errors: Place, winners: Place
) -> Iterator[tuple[Place, list[_Vector], Iterator[tuple[Place, Place]]]]:
    """Each part that fits the registers: where it begins, its vectors, and a loop over errors and their patches."""
    (rows, columns), line, run = sizes.windows, sizes.line, sizes.run

    def wins(example: Place, top: Place, strip: int, kernel: Place, start: Place) -> Iterator[tuple[Place, Place]]:
        for row in code.range(strip):
            for column in code.range(columns):
                origin, place = sizes.window(example, top + row, column)
                yield errors + place + kernel, origin + start + code.index(winners + place + kernel)

    for example in code.range(count):
        for top, strip in code.pieces(rows, -(-_WINDOWS_IN_CACHE // columns)):
            for down, depth in code.pieces(sizes.kernel_height, max(1, _SUMS // -(-run // LANES))):
                for along, length in code.pieces(run, _SUMS * LANES):
                    starts = product(range(depth), range(0, length, LANES))
                    vectors = [_Vector(y * run + x, y * line + x, min(LANES, length - x)) for y, x in starts]
                    for kernel in code.range(sizes.kernels):
                        home = (kernel * sizes.kernel_height + down) * run + along
                        yield home, vectors, wins(example, top, strip, kernel, down * line + along)
