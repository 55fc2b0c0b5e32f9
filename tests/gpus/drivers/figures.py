"""What is counted of a model on a chip, alike for gemcut and llama.cpp."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from chips import Shader

PREFILL_ROWS = 512


class Use(NamedTuple):
    shader: Shader
    products: float  # Its weight in a mean.
    matrix_passes: int = 1


@dataclass
class Figures:
    """Instructions are for 1,024 multiply-adds in prefill, and for 32 weights in decode. Some drivers give none."""

    spills: int  # The most in any shader.
    product_occupancy: float | None
    product_instructions: float | None
    attention_occupancy: list[float | None]  # For each size of head, from the least.
    attention_instructions: list[float | None]
    decode_instructions: float | None
    dispatches: int | None = None  # For a token.


def mean(weighted: Iterable[tuple[float | None, float]], scale: int = 1) -> float | None:
    total = weights = 0.0
    for value, weight in weighted:
        if value is None:
            return None
        total, weights = total + value * weight, weights + weight
    return round(scale * total / weights, 1)


def occupancy(uses: list[Use]) -> float | None:
    return mean((use.shader.occupancy, use.products) for use in uses)


def instructions(uses: list[Use], products: int) -> float | None:
    return mean(((use.shader.instructions_per_product(use.matrix_passes), use.products) for use in uses), products)


def count(
    shaders: Iterable[Shader], products: list[Use], attention: dict[int, list[Use]], decode: list[Use]
) -> Figures:
    """`attention` is by the size of a head."""
    heads = [attention[size] for size in sorted(attention)]
    return Figures(
        spills=max(shader.spills for shader in shaders),
        product_occupancy=occupancy(products),
        product_instructions=instructions(products, 1024),
        attention_occupancy=[occupancy(uses) for uses in heads],
        attention_instructions=[instructions(uses, 1024) for uses in heads],
        decode_instructions=instructions(decode, 32),
    )
