"""Make a network deeper, wider or larger in its input, with EfficientNet's rounding."""

from math import ceil
from typing import Annotated

from pydantic import Field

from search_engine.architecture.spec import Architecture, round8
from search_engine.schema import Spec

Factor = Annotated[float, Field(ge=0.01, le=100)]


class Scale(Spec):
    """Factors for each stage's layers, for the widths, and for each side of the input."""

    depth: Factor = 1
    width: Factor = 1
    resolution: Factor = 1

    def __str__(self) -> str:
        return ", ".join(f"{name} ×{factor:.3g}" for name, factor in self if factor != 1) or "unscaled"

    def power(self, phi: float) -> "Scale":
        """Compound scaling, with these factors as alpha, beta and gamma."""
        return Scale.parse({name: factor**phi for name, factor in self})

    @property
    def growth(self) -> float:
        """About how many times the MACs it gives, before rounding."""
        return self.depth * self.width**2 * self.resolution**2

    def apply(self, network: Architecture, keep_head: bool = False) -> Architecture:
        """MnasNet's width multiplier leaves the head as it is, and EfficientNet's does not."""

        def wider(width: int) -> int:
            return width if self.width == 1 else round8(width * self.width)

        head = network.head
        stages = [
            # Rounded first, or 10 layers at 1.1 would be 12.
            {**dict(stage), "width": wider(stage.width), "layers": ceil(round(stage.layers * self.depth, 6))}
            for stage in network.stages
        ]
        return network.replace(
            resolution=[round(side * self.resolution) for side in network.resolution],
            stem={**dict(network.stem), "width": wider(network.stem.width)},
            stages=stages,
            head=head if keep_head or not head.width else {**dict(head), "width": wider(head.width)},
        )


# The bases that EfficientNet's grid search found for B0.
PAPER_BASES = Scale(depth=1.2, width=1.1, resolution=1.15)
